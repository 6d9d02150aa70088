import io
import re
import shutil
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from tieng.audio.load import find_audio
from tieng.cli import main
from tieng.corpus.synthetic import synthesize_corpus
from tieng.recognize.recognizer import Recognizer
from tieng.transcript import Segment, Transcript, Word

ROOT = Path(__file__).parents[1]
# Small enough to train in seconds; it learns nothing.
MICRO_RECIPE = """
lang: {size: 200}
lm: {order: 2}
model: {front_channels: [2, 4, 8], downsampling: [1, 2], layers: [1, 1], dim: [16, 24], feedforward: [32, 32],
  heads: [2, 2], kernel: [3, 3], query_dim: 4, value_dim: 4, decoder_dim: 16, joiner_dim: 16}
augment: {tempo: 0.1, gain_db: 5, time_mask: 0.1, join: 0.3}
train: {epochs: 2, batch_seconds: 9, checkpoint_minutes: 0, device: cpu}
decode: {beam: 2}
emotion: {copies: 0, folds: 2}
"""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def speech(tmp_path_factory):
    """Synthetic train, dev and test folders, and recipe.yaml, under an awkward name."""
    folder = tmp_path_factory.mktemp("speech") / "tiếng nói"
    synthesize_corpus(folder, train=44, dev=4, test=8, seed=1, jobs=1)
    (folder / "recipe.yaml").write_text(MICRO_RECIPE)
    return folder


@pytest.fixture(scope="session")
def clips(speech):
    return find_audio(speech / "test")


@pytest.fixture(scope="session")
def starter():
    return Recognizer.load("starter")


@pytest.fixture(scope="session")
def run_sh(speech):
    """Runs the recipe from another folder. With `wait=False`, starts run.sh itself and gives its process.

    Otherwise it runs in this process, which spares every call the import of PyTorch.
    """
    stages = " ".join(re.findall(r"^  (\w+) +# +\d", (ROOT / "run.sh").read_text(), re.MULTILINE))

    def run(exp, *flags, wait=True, status=0):
        arguments = ["--exp", str(exp), "--nj", "1", *map(str, flags)]
        if not wait:
            pipes = {"text": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.Popen(
                [ROOT / "run.sh", *arguments], cwd=speech, start_new_session=True, **pipes
            )
        with chdir(speech), redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
            try:
                found = main(["run", stages, *arguments])
            except SystemExit as stop:
                found = stop.code
        assert found == status, output.getvalue()
        return output.getvalue()

    run.data = ("--recipe", "recipe.yaml", "--train", "train", "--dev", "dev", "--test", "test")
    return run


@pytest.fixture(scope="session")
def experiment(run_sh, tmp_path_factory):
    """One unbroken run through all the stages. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("exp") / "thí nghiệm"
    run_sh(folder, *run_sh.data)
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write


@pytest.fixture
def sctk():
    if not shutil.which("sctk"):
        pytest.skip("needs NIST's sctk")
    return lambda *arguments: (
        subprocess.run(["sctk", *arguments], check=True, capture_output=True, encoding="utf-8").stdout
    )


@pytest.fixture
def sclite(sctk):
    """sclite's [S, D, I] for each utterance. The files' suffixes name their formats."""

    def sclite(reference, hypothesis):
        files = "-r", reference, reference.suffix[1:], "-h", hypothesis, hypothesis.suffix[1:]
        ids = ["-i", "spu_id"] if reference.suffix == ".trn" else []
        output = sctk("sclite", *files, *ids, "-e", "utf-8", "babel_vietnamese", "-o", "pra", "stdout")
        return [list(map(int, row.split()))[1:] for row in re.findall(r"\(#C #S #D #I\) (.*)", output)]

    return sclite


@pytest.fixture
def spoken():
    """A transcript with half a second to each word."""

    def spoken(name, text, emotion="neutral"):
        words = tuple(Word(word, at / 2, at / 2 + 0.4, 0.9) for at, word in enumerate(text.split()))
        segments = (Segment(1, 0.0, len(words) / 2, words, emotion),) if words else ()
        return Transcript(name, len(words) / 2, segments, emotion)

    return spoken
