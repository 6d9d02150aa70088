"""`tieng combine` beside NIST's rover and the best single system: on vi/test, tuned on 60 clips of vi/dev.

$MODELS names three systems or more, of which the last is much the weakest. $RESULTS is a folder that keeps
their transcripts from one run to the next.
"""

import os
from itertools import product
from pathlib import Path

from tieng.audio.names import utterance_key
from tieng.decode.combine import mixed_words
from tieng.formats.hypotheses import read_answers
from tieng.formats.labels import Label, read_labels
from tieng.formats.nist import read_ctm
from tieng.formats.writers import read_jsonl, write_ctm, write_txt
from tieng.score.align import count_errors
from tieng.text.syllable import restyle

from .harness import Row, corpus, row
from .material import folded_words, run

MODELS = "starter openai/whisper-small openai/whisper-base"
DEV_CLIPS = 60
ROVER_METHODS, ROVER_ALPHAS, ROVER_NULLS = ("avgconf", "maxconf"), (0.0, 0.3, 0.6, 1.0), (0.3, 0.5, 0.7)


def rows(work: Path) -> list[Row]:
    models, kept = os.environ.get("MODELS", MODELS).split(), Path(os.environ.get("RESULTS", work))
    (work / "dev.tsv").write_text("".join(f"{item.name}\t{item.text}\n" for item in _labels("dev")), "utf-8")
    for (number, model), name in product(enumerate(models), ("dev", "test")):
        if not (result := kept / f"{name}-{model.strip('/').replace('/', '_')}.json").exists():
            run(
                "tieng",
                "transcribe",
                "--model",
                model,
                "--format",
                "json",
                "--output",
                result,
                *(corpus(f"vi/{name}") / label.name for label in _labels(name)),
            )
        for form, write in (("ctm", write_ctm), ("txt", write_txt)):
            with (work / f"{name}{number}.{form}").open("w", encoding="utf-8") as stream:
                write(read_jsonl(result), stream)
    alone = [_syer(work / f"test{number}.txt", "test") for number in range(len(models))]
    results = [row(model, rate, None, "% SyER") for model, rate in zip(models, alone, strict=True)]
    ranked = sorted(range(len(models)), key=lambda number: _syer(work / f"dev{number}.txt", "dev"))
    setting = min(
        product(ROVER_METHODS, ROVER_ALPHAS, ROVER_NULLS), key=lambda s: _rover(work, "dev", ranked, s)
    )
    rover = _rover(work, "test", ranked, setting)
    best = alone.index(min(alone))
    groups = {"all": list(range(len(models))), "the weakest and the best": [len(models) - 1, best]}
    for (case, systems), form, fitted in product(groups.items(), ("ctm", "txt"), (True, False)):
        dev = ["--dev", work / "dev.tsv", *(work / f"dev{number}.{form}" for number in systems)]
        tests = [work / f"test{number}.{form}" for number in systems]
        (work / "out.txt").write_text(run("tieng", "combine", *tests, *dev * fitted), encoding="utf-8")
        case = f"{case}, from {form}" + ", with --dev" * fitted
        results.append(row(case, _syer(work / "out.txt", "test"), min(alone), "% SyER"))
    return [*results, row(f"rover on all, at its best setting on dev {setting}", rover, min(alone), "% SyER")]


def _labels(name: str) -> list[Label]:
    labels = sorted(read_labels(corpus(f"vi/{name}/labels.tsv")), key=lambda label: label.name)
    return labels[:DEV_CLIPS] if name == "dev" else labels


def _rover(work: Path, name: str, systems: list[int], setting: tuple[str, float, float]) -> float:
    """rover needs every file in every CTM and one spelling for each word, so it is given both."""
    flags: list[object] = []
    for number in systems:
        lines = []
        for file, words in read_ctm(work / f"{name}{number}.ctm").items():
            lines += [
                f"{file} 1 {w.start} {w.duration} {restyle(w.text, 'hoà')} {w.confidence}\n" for w in words
            ]
            lines += [f"{file} 1 0 0.01 <unk> 0.01\n"] * (not words)
        (path := work / f"rover{number}.ctm").write_text("".join(lines), encoding="utf-8")
        flags += ["-h", path, "ctm"]
    method, alpha, null = setting
    run(
        "sctk",
        "rover",
        *flags,
        "-o",
        work / "rover.ctm",
        "-m",
        method,
        "-a",
        alpha,
        "-c",
        null,
        "-s",
        "-f",
        0,
    )
    return _syer(work / "rover.ctm", name)


def _syer(hypothesis: Path, name: str) -> float:
    """With tone placement folded."""
    heard = {
        utterance_key(answer.name): mixed_words([answer])[0] or () for answer in read_answers(hypothesis)
    }
    labels = _labels(name)
    texts = (" ".join(word.text for word in heard.get(utterance_key(label.name), ())) for label in labels)
    return (
        100
        * count_errors((folded_words(label.text or "") for label in labels), map(folded_words, texts)).rate
    )
