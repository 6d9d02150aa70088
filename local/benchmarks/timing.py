"""Every stage, command and the Python API, on a small input and on one ten times as large.

A row's `growth` is the large input's time over the small one's; above 10, something scales badly.
"""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from tieng.home import HOME
from tieng.recognize.recognizer import Recognizer
from tieng.text.lines import read_lines

from .harness import Row, alternate, corpus, row
from .material import join_clips, read_clips, run, run_recipe, write_wavs

STAGES = re.findall(r"^  (\w+) +# +\d+ ", (HOME / "run.sh").read_text(encoding="utf-8"), re.MULTILINE)
CLIPS, EMOTION_CLIPS, TEXT_LINES = 18, 50, 2000  # in the small input


def rows(work: Path) -> list[Row]:
    small, large = (_measure(work / str(scale), scale) for scale in (1, 10))
    return [
        row(case, seconds, None, ten_times=large[case], growth=large[case] / seconds)
        for case, seconds in small.items()
    ]


def _measure(work: Path, scale: int) -> dict[str, float]:
    train, test, exp = work / "train", work / "test", work / "exp"
    clips = read_clips("vi/test")[: CLIPS * scale]
    files = write_wavs(clips, test)
    write_wavs(read_clips("vi/dev")[: CLIPS * scale], train)
    [long] = write_wavs([join_clips(clips, 0.5)], work / "long")
    text, emotions, acted = work / "text.txt", work / "emotions.tsv", corpus("ravdess/train").absolute()
    text.write_text(
        "\n".join(islice(read_lines(corpus("text/wikipedia.txt.xz")), TEXT_LINES * scale)), "utf-8"
    )
    header, *labels = islice(read_lines(acted / "labels.tsv"), EMOTION_CLIPS * scale + 1)
    emotions.write_text("\n".join([header, *(f"{acted}/{line}" for line in labels)]), "utf-8")

    data = ("--train", train, "--test", test, "--lm-text", text, "--emotion-train", emotions)
    settings = ("--set", "model=tiny", "--set", "train.epochs=2", "--set", "train.batch_seconds=20")
    ctm, transcribe = work / "hyp.ctm", ("tieng", "transcribe", "--model", "starter")
    label = ("tieng", "label", "--model", "starter", "--data")
    recognizer = Recognizer.load("starter")
    jobs: dict[str, Callable[[], object]] = {
        **{
            f"run.sh {stage}": partial(
                run_recipe, exp, *data, *settings, "--stage", stage, "--stop-stage", stage
            )
            for stage in STAGES
        },
        "run.sh with nothing to do": partial(run_recipe, exp),
        "tieng --help": partial(run, "tieng", "--help"),
        "tieng transcribe, clips": partial(run, *transcribe, "--format", "ctm", "--output", ctm, test),
        "tieng transcribe, one recording": partial(run, *transcribe, long),
        "tieng label, clips": partial(run, *label, test, "--output", work / "checked"),
        "tieng label, one recording": partial(run, *label, long.parent, "--output", work / "aligned"),
        "tieng label, audio alone": partial(run, *label, long, "--output", work / "transcribed"),
        "tieng combine": partial(
            run, "tieng", "combine", ctm, test / "labels.tsv", exp / "decode/test/transcripts.jsonl"
        ),
        "tieng score": partial(run, "tieng", "score", test / "labels.tsv", ctm),
        "tieng score --report": partial(
            run, "tieng", "score", test / "labels.tsv", ctm, "--report", work / "r.html"
        ),
        "tieng pack": partial(run, "tieng", "pack", "--primary", ctm, "--output", work / "runs.tgz"),
        "tieng validate": partial(run, "tieng", "validate", work / "runs.tgz", "--audio", test),
        "tieng normalize": partial(run, "tieng", "normalize", text),
        "tieng lm-train": partial(run, "tieng", "lm-train", text, "--output", work / "lm.bin"),
        "tieng emotion-train": partial(
            run,
            "tieng",
            "emotion-train",
            "--model",
            "starter",
            "--data",
            emotions,
            "--output",
            work / "model",
        ),
        "tieng init": partial(run, "tieng", "init", work / "workspace"),
        "Recognizer.load": partial(Recognizer.load, "starter"),
        "Recognizer.transcribe, in a loop": lambda: [recognizer.transcribe(file) for file in files],
        "Recognizer.transcribe_many": lambda: list(recognizer.transcribe_many(files)),
    }
    return {case: alternate(job, rounds=1)[0] for case, job in jobs.items()}
