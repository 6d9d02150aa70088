"""Stage 9: results.json and report.html, for the test sets that have labels."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tieng.atomic import write_json
from tieng.audio.names import utterance_key
from tieng.corpus.manifest import LABELS, read_utterances
from tieng.formats.labels import read_labels
from tieng.stages.decode import HYPOTHESIS, decoded_sets
from tieng.stages.experiment import Experiment
from tieng.stages.prepare import is_synthetic
from tieng.text.lines import read_lines

log = logging.getLogger(__name__)

RESULTS, REPORT, SUMMARY = "results.json", "report.html", "summary.txt"
SYNTHETIC_NOTE = (
    "The demo trains and tests on synthetic speech (eSpeak NG). Its figures say nothing of real voices."
)


def run(exp: Experiment) -> None:
    if exp.checking:
        return
    sets = [name for name in decoded_sets(exp) if (exp.folder / "data/test" / name / LABELS).exists()]
    inputs = {f"decode/{name}": exp.need(f"decode/{name}").id for name in sets}
    exp.build(
        "score", inputs, lambda out: _make(exp, sets, out), exp.redo or not (exp.folder / RESULTS).exists()
    )
    print((exp.folder / "score" / SUMMARY).read_text(encoding="utf-8"))
    if sets:
        print(f"Results: {exp.folder / RESULTS}\nReport: {exp.folder / REPORT}")


def _make(exp: Experiment, sets: list[str], output: Path) -> dict[str, Any]:
    from tieng.score.metrics import score_files
    from tieng.score.report import AudioSpan, write_report

    tests, note = exp.folder / "data/test", SYNTHETIC_NOTE if is_synthetic(exp) else None
    scores = {name: score_files(tests / name / LABELS, _labelled_lines(exp, name, output)) for name in sets}
    write_json(exp.folder / RESULTS, {name: result.to_json() for name, result in scores.items()})
    lines = [_headline(name, result.figures) for name, result in scores.items()]
    lines = [*lines, *filter(None, [note])] or ["No test set has labels, so there is nothing to score."]
    (output / SUMMARY).write_text("\n".join(lines), encoding="utf-8")
    (exp.folder / REPORT).unlink(missing_ok=True)
    if scores:
        utterances = {(name, item.name): item for name in sets for item in read_utterances(tests / name)}

        def audio(name: str, file: str) -> AudioSpan | None:
            if not (item := utterances.get((name, file))):
                return None
            return AudioSpan(item.audio, item.start, None if item.whole else item.start + item.duration)

        curve = exp.folder / "train/curve.json"
        write_report(
            exp.folder / REPORT,
            scores,
            curve=json.loads(curve.read_text(encoding="utf-8")) if curve.exists() else (),
            importances=exp.need("emotion").summary.get("importances"),
            note=note,
            audio=audio,
        )
    return {}


def _headline(name: str, figures: Mapping[str, float | None]) -> str:
    titles = {
        "syer": "SyER",
        "syer_folded": "SyER with spelling folded",
        "acc_ser": "ACC_SER",
        "score": "score",
    }
    shown = (f"{title} {value:.2%}" for key, title in titles.items() if (value := figures[key]) is not None)
    return f"{name}: {', '.join(shown) or 'its labels allow no figure'}"


def _labelled_lines(exp: Experiment, name: str, output: Path) -> Path:
    """The hypothesis without the files that the set's table has no labels for, which are still submitted."""
    labelled = {utterance_key(label.name) for label in read_labels(exp.folder / "data/test" / name / LABELS)}
    lines = list(read_lines(exp.folder / "decode" / name / HYPOTHESIS))
    kept = [line + "\n" for line in lines if utterance_key(line.partition("\t")[0]) in labelled]
    if len(kept) < len(lines):
        log.warning("%s: %d files have no labels, and are not scored", name, len(lines) - len(kept))
    (output / f"{name}.tsv").write_text("".join(kept), encoding="utf-8")
    return output / f"{name}.tsv"
