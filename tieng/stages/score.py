"""Stage 9: results.json and report.html, for the test sets that have labels."""

import json
import logging
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tieng.atomic import write_json
from tieng.audio.names import utterance_key
from tieng.corpus.manifest import LABELS, read_utterances
from tieng.formats.labels import read_labels
from tieng.stages.decode import FOLDERS, HYPOTHESIS, decoded_sets
from tieng.stages.experiment import Experiment
from tieng.stages.output import Output
from tieng.stages.records import Summary
from tieng.stages.sets import all_tests, prepared_test
from tieng.stages.start import START, find_start
from tieng.text.lines import read_lines

if TYPE_CHECKING:
    from tieng.score.metrics import Scores

log = logging.getLogger(__name__)

RESULTS, REPORT, SUMMARY = "results.json", "report.html", "summary.txt"
SYNTHETIC_NOTE = (
    "The demo trains and tests on synthetic speech (eSpeak NG). Its figures say nothing of real voices."
)


def outputs(exp: Experiment) -> Iterator[Output]:
    def reads() -> dict[str, str]:
        decoded = (f"{FOLDERS[model]}/{name}" for model in FOLDERS for name in _labelled_sets(exp, model))
        return {name: exp.need(name).id for name in decoded}

    writes = [SUMMARY, *(f"{folder}{name}.tsv" for name in all_tests(exp) for folder in ("", "start/"))]
    yield Output("score", partial(_make, exp), writes, reads, ["report"], publishes=[RESULTS, REPORT])


def announce(exp: Experiment) -> None:
    print((exp.folder / "score" / SUMMARY).read_text(encoding="utf-8"))
    if (exp.folder / REPORT).exists():
        print(f"Results: {exp.folder / RESULTS}\nReport: {exp.folder / REPORT}")


def _labelled_sets(exp: Experiment, model: str) -> list[str]:
    if model == START and not (exp.trains and find_start(exp)):
        return []
    return [name for name in decoded_sets(exp, model) if _labels(exp, name).exists()]


def _labels(exp: Experiment, name: str) -> Path:
    return exp.folder / prepared_test(exp, name) / LABELS


def _make(exp: Experiment, output: Path) -> Summary:
    scores, before = _score(exp, "model", output), _score(exp, START, output / "start")
    results = {name: result.to_json() for name, result in scores.items()}
    for name in before.keys() & scores.keys():
        results[name]["start"] = before[name].figures
    write_json(exp.folder / RESULTS, results)
    notes = [SYNTHETIC_NOTE] if exp.is_synthetic else []
    tuned = exp.need("tune").summary
    if (start := tuned.get("start_syer")) is not None:
        notes.insert(0, f"dev: SyER {tuned['syer']:.2%}; the starting model has {start:.2%}.")
    lines = [
        f"{name}: {_headline(result.figures)}"
        + (f"; the starting model has {_headline(before[name].figures)}" if name in before else "")
        for name, result in scores.items()
    ] or ["No test set has labels, so there is nothing to score."]
    (output / SUMMARY).write_text("\n".join([*lines, *notes]), encoding="utf-8")
    if scores:
        _report(exp, scores, before, " ".join(notes))
    return {}


def _score(exp: Experiment, model: str, output: Path) -> dict[str, "Scores"]:
    """Files that a set's table has no labels for are submitted, but not scored."""
    from tieng.score.metrics import score_files

    scores = {}
    for name in _labelled_sets(exp, model):
        labelled = {utterance_key(label.name) for label in read_labels(_labels(exp, name))}
        lines = list(read_lines(exp.folder / FOLDERS[model] / name / HYPOTHESIS))
        kept = [line + "\n" for line in lines if utterance_key(line.partition("\t")[0]) in labelled]
        if len(kept) < len(lines) and model != START:
            log.warning("%s: %d files have no labels, and are not scored", name, len(lines) - len(kept))
        output.mkdir(exist_ok=True)
        (output / f"{name}.tsv").write_text("".join(kept), encoding="utf-8")
        scores[name] = score_files(_labels(exp, name), output / f"{name}.tsv")
    return scores


def _report(
    exp: Experiment, scores: Mapping[str, "Scores"], before: Mapping[str, "Scores"], note: str
) -> None:
    from tieng.score.report import AudioSpan, write_report

    spans = {
        (name, item.name): AudioSpan(
            item.audio, item.start, None if item.whole else item.start + item.duration
        )
        for name in scores
        for item in read_utterances(_labels(exp, name).parent)
    }
    curve = exp.folder / "train/curve.json"
    write_report(
        exp.folder / REPORT,
        scores,
        curve=json.loads(curve.read_text(encoding="utf-8")) if curve.exists() else (),
        importances=exp.need("emotion").summary.get("importances"),
        note=note or None,
        audio=lambda name, file: spans.get((name, file)),
        embed=exp.settings.report.embed_audio,
        before=before,
    )


def _headline(figures: Mapping[str, float | None]) -> str:
    titles = {
        "syer": "SyER",
        "syer_folded": "SyER with spelling folded",
        "acc_ser": "ACC_SER",
        "score": "score",
    }
    shown = (f"{title} {value:.2%}" for key, title in titles.items() if (value := figures[key]) is not None)
    return ", ".join(shown) or "its labels allow no figure"
