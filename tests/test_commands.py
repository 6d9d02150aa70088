"""Commands in this process: what they read, what they refuse to overwrite, and how a batch goes on."""

import gzip
import io
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from tieng.cli import main
from tieng.recognize.recognizer import Recognizer

CTM = "a 1 0.0 0.5 ba 0.9\n"
TRANSCRIBE = "transcribe --model starter"
WRITERS = [
    f"{TRANSCRIBE} a.wav --output",
    "score labels.tsv run.ctm --report",
    "pack --primary run.ctm --output",
    "lm-train text.txt --output",
]


@pytest.fixture
def tieng(tmp_path, clips, monkeypatch, capsys):
    """Runs a command line in a folder with a few files, and gives its output and messages."""
    monkeypatch.chdir(tmp_path)
    for name, clip in zip("abc", clips, strict=False):
        shutil.copy(clip, f"{name}.wav")
    Path("labels.tsv").write_text("a.wav\tba\n")
    Path("run.ctm").write_text(CTM)
    Path("text.txt").write_text("Xin chào các bạn.\n")

    def tieng(line, status=0):
        assert main(line.split()) == status, capsys.readouterr()
        return capsys.readouterr()

    return tieng


@pytest.fixture
def pipe():
    readers = []

    def pipe(content):
        reader, writer = os.pipe()
        os.write(writer, content.encode() if isinstance(content, str) else content)
        os.close(writer)
        readers.append(reader)
        return f"/dev/fd/{reader}"

    yield pipe
    for reader in readers:
        os.close(reader)


@pytest.mark.parametrize("command", WRITERS)
def test_no_command_writes_over_an_input_or_a_strangers_file(tieng, command):
    Path("page.html").write_text("<!doctype html><title>Mine</title>")
    Path("table.tsv").write_text("path\ttext\na.wav\tba\n")
    Path("link.txt").symlink_to("a.wav")
    with tarfile.open("corpus.tar.gz", "w:gz") as archive:
        archive.add("b.wav")
    files = {path: path.read_bytes() for path in Path().iterdir()}
    if command.startswith("transcribe"):
        del files[Path("run.ctm")]  # an earlier result of its own
    for path, content in files.items():
        done = tieng(f"{command} {path}", status=1)
        assert path.name in done.err and not done.out and path.read_bytes() == content


@pytest.mark.parametrize(
    "command", [*WRITERS, *(f"{TRANSCRIBE} a.wav --format {f} --output" for f in ("ctm", "json", "srt"))]
)
def test_a_command_replaces_its_own_output(tieng, command):
    before = set(Path().iterdir())
    tieng(f"{command} new/out")
    os.utime("new/out", (0, 0))
    tieng(f"{command} new/out")
    assert Path("new/out").stat().st_mtime and [*Path("new").iterdir()] == [Path("new/out")]
    assert set(Path().iterdir()) == {*before, Path("new")}


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("output", [".", "a.wav/out", "/proc/out", "new.wav", "x" * 300])
def test_an_output_that_cannot_be_written_fails_before_the_work(tieng, monkeypatch, command, output):
    for slow in ("recognize.recognizer.Recognizer.load", "score.metrics.score_files", "lm.build.build_lm"):
        monkeypatch.setattr(f"tieng.{slow}", lambda *_, **__: pytest.fail("the work began"))
    assert output in tieng(f"{command} {output}", status=1).err


@pytest.mark.parametrize("path", ["absent", "folder", "run.ctm/below", "loop"])
@pytest.mark.parametrize(
    "command",
    [
        TRANSCRIBE + " {}",
        "transcribe a.wav --model ./{}",
        *(f"{TRANSCRIBE} a.wav {flag} {{}}" for flag in ("--lm", "--rescore-lm", "--hotwords")),
        "score {} run.ctm",
        "score labels.tsv run.ctm {}",
        "emotion-train --model starter --output m --data {}",
        "lm-train {} --output lm.bin",
        "pack --primary run.ctm --contrastive {} --output a.tgz",
        "validate {}",
        "validate run.ctm --audio {}",
        "normalize {}",
    ],
)
def test_a_wrong_path_is_named(tieng, command, path):
    Path("folder").mkdir()
    Path("loop").symlink_to("loop")
    assert path in tieng(command.format(path), status=1).err


@pytest.mark.parametrize("flag", ["--lm text.txt", "--model shut", "--model shut/inner"])
def test_a_path_without_permission_is_called_that(tieng, monkeypatch, flag):
    Path("shut").mkdir()
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name not in ("text.txt", "shut"))
    assert "Permission denied" in tieng(f"{TRANSCRIBE} a.wav {flag}", status=1).err


def test_scoring_reads_all_of_each_pipe(tieng, pipe):
    names = [f"u{number}" for number in range(900)]
    reference = "path\ttext\n" + "".join(f"{name}.wav\tba mẹ\n" for name in names)
    text, ctm = ("".join(line.format(name) for name in names) for line in ("{}.wav\tba\n", "{} 1 0 1 mẹ\n"))
    result = json.loads(tieng(f"score {pipe(reference)} {pipe(text)} {pipe(ctm)} --json").out)
    assert (result["syllables"], result["syer"]) == (1800, 0.5)
    assert json.loads(tieng(f"score {pipe('a 1 s 0 1 ba')} {pipe(CTM)} --json").out)["syer"] == 0


def test_the_other_readers_take_pipes(tieng, pipe):
    tieng(f"pack --primary {pipe(CTM)} --output a.tgz")
    assert CTM.encode() in gzip.decompress(Path("a.tgz").read_bytes())
    for content in (CTM, "a.wav\tneutral\tba\n", Path("a.tgz").read_bytes()):
        assert tieng(f"validate {pipe(content)}").out.endswith("\nvalid\n")
    assert tieng(f"normalize {pipe('Có 2 con.')}").out == "có hai con\n"
    assert "of 3 syllables" in tieng(f"lm-train {pipe('Có 2 con.')} --output lm.bin").err
    assert "hotword '☃'" in tieng(f"{TRANSCRIBE} a.wav --hotwords {pipe('☃')}").err


def test_standard_input_gives_what_the_file_gives(tieng, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("a.wav").read_bytes())))
    piped, named = (line.split("\t") for line in tieng(f"{TRANSCRIBE} - a.wav").out.splitlines())
    assert piped == ["stdin", named[1]] and named[1]


def test_files_of_one_name_in_two_folders_stay_apart(tieng):
    for day, clip in (("mon", "a.wav"), ("tue", "b.wav")):
        Path("calls", day).mkdir(parents=True)
        shutil.copy(clip, f"calls/{day}/1.wav")
    lines = tieng(f"{TRANSCRIBE} calls c.wav {Path('c.wav').absolute()}").out.splitlines()
    assert [line.split("\t")[0] for line in lines] == ["calls/mon/1.wav", "calls/tue/1.wav", "c.wav"]
    assert "rename one" in tieng(f"{TRANSCRIBE} calls --format ctm", status=1).err


@pytest.mark.parametrize(
    ("format", "change", "redone"),
    [
        ("txt", "", ["c.wav"]),
        ("ctm", "", ["c.wav"]),
        ("json", "audio", ["a.wav", "c.wav"]),
        ("txt", "--beam 2", ["a.wav", "b.wav", "c.wav"]),
    ],
)
def test_a_batch_writes_as_it_goes_and_goes_on_after_a_stop(tieng, monkeypatch, format, change, redone):
    command, transcribe_named = (
        f"{TRANSCRIBE} a.wav b.wav c.wav --format {format}",
        Recognizer.transcribe_named,
    )
    heard, so_far = [], []

    def watched(self, recordings, **options):
        for result in transcribe_named(self, recordings, **options):
            if result.name == "c.wav" and not so_far:
                so_far.append(Path("out").read_text())
                raise KeyboardInterrupt
            heard.append(result.name)
            yield result

    monkeypatch.setattr(Recognizer, "transcribe_named", watched)
    tieng(f"{command} --output out", status=130)
    assert len(so_far[0].splitlines()) >= 2
    with Path(".out.journal").open("a") as journal:
        journal.write('0123 {"name": "c.w')
    if change == "audio":
        shutil.copy("b.wav", "a.wav")
    else:
        command += f" {change}"
    heard.clear()
    tieng(f"{command} --output out")
    assert heard == redone and not Path(".out.journal").exists()
    assert Path("out").read_text() == tieng(command).out
