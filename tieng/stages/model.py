"""model/: the outputs of the stages, put together as one folder that can be moved."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tieng.model.folder import (
    EMOTION,
    LM,
    MODEL_FILES,
    copy_classifier,
    copy_lms,
    copy_networks,
    lm_files,
    read_description,
)
from tieng.model.options import TUNED, SearchOptions
from tieng.stages.experiment import Experiment
from tieng.stages.flags import CORPUS_FLAGS, FILE_FLAGS
from tieng.stages.lm import builds_lm
from tieng.stages.output import Output
from tieng.stages.records import Summary
from tieng.stages.start import find_start


def model_folder(exp: Experiment) -> Output:
    parts = ["export", "tune", "emotion", *["lm"] * builds_lm(exp)]
    return Output(
        "model",
        partial(_make, exp),
        writes=MODEL_FILES,
        reads=lambda: {name: exp.need(name).id for name in parts},
        settings=["decode.method", "decode.beam"],
        on_demand=True,
    )


def write_recognizer(exp: Experiment, output: Path, verbatim: bool = False) -> None:
    """All of the model but its classifier."""
    tuned, decode = exp.need("tune").summary, exp.settings.decode
    copy_networks(exp.folder / "export", output)
    lms = (
        lm_files(exp.folder / "tune", tuned["lm_shares"])
        if "lm_shares" in tuned
        else {exp.folder / "lm" / LM: 1.0}
    )
    description = read_description(exp.folder / "export")
    styles = (
        record.summary["tone_style"] for name in ("dev", "train") if (record := exp.find(f"data/{name}"))
    )
    replace(
        description,
        tone_style=next(filter(None, styles), description.tone_style),
        search=SearchOptions(
            decode.method, decode.beam, **{name: tuned[name] for name in TUNED if name in tuned}
        ),
        lm_shares=copy_lms(lms, output),
        confidence=tuned["confidence"],
        verbatim=verbatim,
        built_from=_provenance(exp) if exp.trains else description.built_from,
    ).save(output)


def _make(exp: Experiment, output: Path) -> Summary:
    start, emotion = find_start(exp), exp.need("emotion")
    if emotion.summary:
        write_recognizer(exp, output, verbatim=emotion.files is None)  # as in format 1, which lists no files
        copy_classifier(exp.folder / "emotion", output)
    elif start and (start / EMOTION).is_dir() and not exp.need("export").summary.get("tuned_share"):
        write_recognizer(exp, output, read_description(start).verbatim)
        copy_classifier(start / EMOTION, output)
    else:
        write_recognizer(exp, output)
    return {}


def source_names(paths: Sequence[str]) -> list[str]:
    """The last two parts of each path, since a model folder may be published."""
    return ["/".join(Path(path).parts[-2:]) for path in paths]


def _provenance(exp: Experiment) -> dict[str, Any]:
    sources = {
        flag: source_names(getattr(exp.flags, flag)) for flag in (*CORPUS_FLAGS, *FILE_FLAGS, "teacher")
    }
    train = exp.need("data/train").summary
    return {
        "recipe": Path(exp.flags.recipe).stem,
        "closed_track": exp.settings.closed_track,
        **sources,
        **({"train": ["synthetic speech (eSpeak NG)"]} if exp.is_synthetic else {}),
        "train_utterances": train["with_text"],
        "train_hours": round(train["hours"], 2),
        "train_digest": train["content"],
        "init": exp.need("train").summary["init"],
    }
