"""model/: the outputs of the stages, put together as one folder that can be moved."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tieng.model.folder import EMOTION, LM, read_description
from tieng.model.options import SearchOptions
from tieng.stages.experiment import RECORD_FILE, Experiment, Record
from tieng.stages.flags import CORPUS_FLAGS, FILE_FLAGS
from tieng.stages.prepare import is_synthetic


def assemble(exp: Experiment) -> Record:
    inputs = {name: exp.need(name).id for name in ("export", "lm", "tune", "emotion")}
    inputs |= {f"decode.{name}": getattr(exp.settings.decode, name) for name in ("method", "beam")}
    return exp.build("model", inputs, lambda output: _make(exp, output), redo=False)


def write_recognizer(exp: Experiment, output: Path) -> None:
    """All of the model but its classifier."""
    shutil.copytree(
        exp.folder / "export", output, ignore=shutil.ignore_patterns(RECORD_FILE), dirs_exist_ok=True
    )
    shutil.copy(exp.folder / "lm" / LM, output)
    tuned, decode = exp.need("tune").summary, exp.settings.decode
    styles = (exp.need(f"data/{name}").summary["tone_style"] for name in ("dev", "train"))
    replace(
        read_description(output),
        tone_style=next(filter(None, styles), "hoà"),
        search=SearchOptions(decode.method, decode.beam, tuned["lm_weight"], tuned["word_bonus"]),
        confidence=tuned["confidence"],
        built_from=_provenance(exp),
    ).save(output)


def _make(exp: Experiment, output: Path) -> dict[str, Any]:
    write_recognizer(exp, output)
    if exp.need("emotion").summary:
        shutil.copytree(exp.folder / "emotion", output / EMOTION, ignore=shutil.ignore_patterns(RECORD_FILE))
    return {}


def source_names(paths: Sequence[str]) -> list[str]:
    """The last two parts of each path, since a model folder may be published."""
    return ["/".join(Path(path).parts[-2:]) for path in paths]


def _provenance(exp: Experiment) -> dict[str, Any]:
    sources = {flag: source_names(getattr(exp.flags, flag)) for flag in (*CORPUS_FLAGS, *FILE_FLAGS)}
    train = exp.need("data/train").summary
    return {
        "recipe": Path(exp.flags.recipe).stem,
        "closed_track": exp.settings.closed_track,
        **sources,
        **({"train": ["synthetic speech (eSpeak NG)"]} if is_synthetic(exp) else {}),
        "train_utterances": train["with_text"],
        "train_hours": round(train["hours"], 2),
        "train_digest": train["content"],
        "init": exp.need("train").summary["init"],
    }
