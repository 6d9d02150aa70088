"""Runs the stages that run.sh lists."""

import importlib
import logging
import os
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from tieng.errors import TiengError, unknown_name
from tieng.executor import Executor
from tieng.home import HOME
from tieng.stages.experiment import RECORD_FILE, Experiment, NotBuilt
from tieng.stages.flags import CORPUS_FLAGS, FILE_FLAGS, Flags, read_flags, update_flags
from tieng.stages.settings import Settings, find_recipe, load_settings

log = logging.getLogger(__name__)


def run_recipe(stages: Sequence[str], given: Namespace) -> None:
    first, last = _number(stages, given.stage, 0), _number(stages, given.stop_stage, len(stages) - 1)
    if first > last:
        raise TiengError(f"--stage {stages[first]} comes after --stop-stage {stages[last]}")
    if given.retrain and not first <= stages.index("train") <= last:
        raise TiengError("--retrain needs the train stage, which --stage and --stop-stage leave out")
    exp = _open_experiment(given)
    with _lock(exp.folder), exp.executor:
        exp.flags.save(exp.folder)
        for number, name in enumerate(stages[: last + 1]):
            exp.stage, exp.checking, exp.redo = (
                name,
                number < first,
                number == first and given.stage is not None,
            )
            stage = importlib.import_module(f"tieng.stages.{name}")
            if exp.checking:
                with suppress(NotBuilt):  # whichever stage needs the output will say so
                    stage.run(exp)
                continue
            with stage_log(exp.folder, name):
                log.info("stage %d: %s", number, name)
                began = time.monotonic()
                stage.run(exp)
                log.debug("stage %d took %.1f s", number, time.monotonic() - began)


@contextmanager
def stage_log(folder: Path, name: str) -> Iterator[None]:
    """Copy every message, the libraries' too, to log/NAME.log."""
    (folder / "log").mkdir(exist_ok=True)
    handler = logging.FileHandler(folder / "log" / f"{name}.log", encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.root.addHandler(handler)
    try:
        yield
    except TiengError as error:
        logging.root.error("%s", error)
        raise
    finally:
        logging.root.removeHandler(handler)
        handler.close()


def _number(stages: Sequence[str], stage: str | None, default: int) -> int:
    numbers = {key: number for number, name in enumerate(stages) for key in (name, str(number))}
    if stage is not None and stage not in numbers:
        raise unknown_name("stage", stage, numbers)
    return default if stage is None else numbers[stage]


def _open_experiment(given: Namespace) -> Experiment:
    default = "vlsp2025" if given.train else "demo"
    folder = (given.exp or HOME / "exp" / find_recipe(given.recipe or default).stem).absolute()
    earlier = read_flags(folder)
    # Stages replace folders such as data/ and lang/ whole, so they must be the experiment's own.
    taken = [path.name for path in folder.glob("[!.]*") if path.is_dir() and path.name != "log"]
    if taken and not earlier and not any(folder.glob(f"data/*/{RECORD_FILE}")):
        raise TiengError(
            f"{folder} is not an experiment and holds {min(taken)}; give --exp a new or empty folder"
        )
    flags = earlier or Flags(default)
    if given.recipe:
        is_file = given.recipe.endswith((".yaml", ".yml"))
        flags = replace(flags, recipe=str(Path(given.recipe).absolute()) if is_file else given.recipe)
    data = {flag: getattr(given, flag) for flag in (*CORPUS_FLAGS, *FILE_FLAGS)}
    flags, tests = update_flags(flags, data, given.test, given.init, given.set)
    settings = load_settings(flags.recipe, flags.changes)
    if settings.closed_track:
        _refuse_outside_resources(flags, settings)
    if not flags.train and not settings.data.synthesize:
        raise TiengError(f"the recipe {flags.recipe} needs --train, a corpus of transcribed speech")
    if given.gpus < 1:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    executor = Executor(given.nj, given.scheduler)
    return Experiment(folder, flags, settings, executor, earlier, tests, given.retrain, given.gpus)


def _refuse_outside_resources(flags: Flags, settings: Settings) -> None:
    outside = {
        "--init (a pretrained model)": flags.init,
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


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=2)
    except Timeout:
        raise TiengError(f"another run is using {folder}; wait for it, or choose another --exp") from None
    with held:
        yield
