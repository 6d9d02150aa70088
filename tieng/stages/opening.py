"""From run.sh's arguments to an experiment, with every refusal that needs no work."""

import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.home import HOME
from tieng.model.folder import read_description
from tieng.stages.experiment import Experiment
from tieng.stages.flags import CORPUS_FLAGS, FILE_FLAGS, FILE_SETTINGS, Flags, read_flags, update_flags
from tieng.stages.output import Output
from tieng.stages.ownership import matching
from tieng.stages.records import RECORD_FILE
from tieng.stages.settings import Settings, find_recipe, load_settings, setting_values


def open_experiment(given: Namespace) -> Experiment:
    has_speech = given.train or given.unlabelled
    evaluates = given.init and not has_speech and (given.test or given.dev)
    default = "vlsp2025" if has_speech or evaluates else "demo"
    name = "evaluate" if evaluates and not given.recipe else find_recipe(given.recipe or default).stem
    folder = (given.exp or HOME / "exp" / name).absolute()
    _check_writable(folder)
    earlier = read_flags(folder)
    # Someone who names no recipe is not known to be entering the 2025 evaluation, which needs emotions.
    flags = earlier or Flags(default, changes={} if given.recipe else {"submit.format": "auto"})
    if given.recipe:
        is_file = given.recipe.endswith((".yaml", ".yml"))
        flags = replace(flags, recipe=str(Path(given.recipe).absolute()) if is_file else given.recipe)
    if given.gpus is not None:
        flags = replace(flags, gpus=given.gpus)
    data = {flag: getattr(given, flag) for flag in (*CORPUS_FLAGS, *FILE_FLAGS)}
    flags, tests = update_flags(flags, data, given.test, given.init, given.teacher, given.set)
    settings = load_settings(flags.recipe, flags.changes)
    exp = Experiment(folder, flags, settings, Executor(given.nj, given.scheduler), tests, given.retrain)
    if not earlier:
        _refuse_other_folder(exp)
    if settings.closed_track:
        _refuse_outside_resources(flags, settings)
    if not exp.trains and not flags.init:
        raise TiengError(
            f"the recipe {flags.recipe} needs --train, a corpus of transcribed speech, "
            "or --init, a model to evaluate"
        )
    if flags.unlabelled and not (flags.teacher or flags.init):
        raise TiengError("--unlabelled needs a model to label it; give --teacher MODEL, or --init MODEL")
    if flags.unlabelled and not (flags.train or flags.dev):
        raise TiengError("--unlabelled needs some transcribed speech to choose the weights on; give --dev")
    if flags.gpus < 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    return exp


def refuse_inputs_in_outputs(exp: Experiment, outputs: Sequence[Output]) -> None:
    """An input may lie in a stage's folder, unless it is that folder or a file that the stage writes."""
    inputs = {path.resolve() for path in _inputs(exp)}
    for output in outputs:
        folder = (exp.folder / output.name).resolve()
        inside = {path for path in inputs if path.is_relative_to(folder)}
        if inside and (clashes := inside & {folder, *matching(folder, output.writes)}):
            raise TiengError(
                f"{min(clashes)} is an input, and this run would write there; "
                "copy it out of the experiment, or use another --exp"
            )


def _inputs(exp: Experiment) -> list[Path]:
    flags = exp.flags
    paths = [path for flag in (*CORPUS_FLAGS, *FILE_FLAGS) for path in getattr(flags, flag)]
    paths += [path for paths in flags.tests.values() for path in paths]
    paths += [flags.init, *flags.teacher, *setting_values(exp.settings, FILE_SETTINGS).values()]
    return [Path(path) for path in paths if path and Path(path).exists()]


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise TiengError(f"{nearest} is not a folder; give --exp a new or empty folder")
    for path in (nearest, *(path for path in folder.glob("[!.]*") if (path / RECORD_FILE).exists())):
        if not os.access(path, os.W_OK | os.X_OK):
            raise TiengError(f"{path} cannot be written; change its permissions, or use another --exp")


def _refuse_other_folder(exp: Experiment) -> None:
    """A new experiment may share its folder with its own inputs, but not with other things."""
    folder, inputs = exp.folder, _inputs(exp)
    taken = [
        path.name
        for path in folder.glob("[!.]*")
        if path.is_dir() and path.name != "log" and not any(item.is_relative_to(path) for item in inputs)
    ]
    if taken and not any(folder.glob(f"data/*/{RECORD_FILE}")):
        raise TiengError(
            f"{folder} is not an experiment and holds {min(taken)}; give --exp a new or empty folder"
        )


def _is_outside(model: str) -> bool:
    return not (Path(model).is_absolute() and read_description(Path(model)).built_from.get("closed_track"))


def _refuse_outside_resources(flags: Flags, settings: Settings) -> None:
    outside = {
        "--init (a pretrained model)": flags.init,
        "--teacher (a model from outside a closed track)": any(map(_is_outside, flags.teacher)),
        "--unlabelled (outside audio)": flags.unlabelled,
        "--lm-text (outside text)": flags.lm_text,
        "--noise (outside audio)": flags.noise,
        "--rir (outside audio)": flags.rir,
        "decode.rescore_lm (an outside language model)": settings.decode.rescore_lm,
        "decode.hotwords (outside text)": settings.decode.hotwords,
        "emotion.encoder (a pretrained model)": settings.emotion.encoder,
        "emotion.vectors (a pretrained model's output)": settings.emotion.vectors,
    }
    if used := [name for name, value in outside.items() if value]:
        raise TiengError(
            f"{Path(flags.recipe).stem} is a closed track: the acoustic and language models may learn from "
            f"the organisers' data alone. Leave out {' and '.join(used)}, or use --recipe vlsp2020_t2"
        )
