"""Runs the stages that run.sh lists. tieng.stages.output says what a stage is."""

import importlib
import logging
import os
import time
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from filelock import FileLock, Timeout

from tieng.atomic import restore_folder
from tieng.errors import TiengError, unknown_name
from tieng.stages.builder import Builder
from tieng.stages.experiment import Experiment
from tieng.stages.flags import Flags, read_flags
from tieng.stages.opening import open_experiment, refuse_inputs_in_outputs

log = logging.getLogger(__name__)

# An OpenMP thread that waits for another spins this often before it sleeps. With the default of 300,000, it
# holds on to a core that the other needs whenever the machine is shared.
OPENMP_SPINS = 3000


def run_recipe(names: Sequence[str], given: Namespace) -> None:
    os.environ.setdefault("GOMP_SPINCOUNT", str(OPENMP_SPINS))  # read when PyTorch is imported
    first, last = _number(names, given.stage, 0), _number(names, given.stop_stage, len(names) - 1)
    if first > last:
        raise TiengError(f"--stage {names[first]} comes after --stop-stage {names[last]}")
    trains = first <= names.index("train") <= last
    if given.retrain and not trains:
        raise TiengError("--retrain needs the train stage, which --stage and --stop-stage leave out")
    exp = open_experiment(given)
    stages = {name: importlib.import_module(f"tieng.stages.{name}") for name in names[: last + 1]}
    to_run = {name: stages[name] for name in names[first : last + 1]}
    refuse_inputs_in_outputs(exp, [output for stage in to_run.values() for output in stage.outputs(exp)])
    _check(exp, to_run, "check")
    with _lock(exp.folder), exp.executor:
        memory = _FlagMemory(exp)
        builder = Builder(exp, memory.keep)
        for stage in stages.values():
            for output in stage.outputs(exp):
                restore_folder((exp.folder / output.name).resolve())
        for number, (name, stage) in enumerate(stages.items()):
            if number < first:
                with memory.forgetting_on_error():
                    for output in stage.outputs(exp):
                        builder.verify(output, name)
                continue
            with stage_log(exp.folder, name):
                log.info("stage %d: %s", number, name)
                began = time.monotonic()
                with memory.forgetting_on_error():
                    if number == max(first, 1):
                        _check(exp, to_run, "check_data")
                    for output in stage.outputs(exp):
                        builder.update(output, redo=number == first and given.stage is not None)
                log.debug("stage %d took %.1f s", number, time.monotonic() - began)
                if hasattr(stage, "announce"):
                    stage.announce(exp)
        if trains:
            builder.finish()


def _check(exp: Experiment, stages: Mapping[str, ModuleType], hook: str) -> None:
    for stage in stages.values():
        if check := getattr(stage, hook, None):
            check(exp)


class _FlagMemory:
    """A run's flags are saved at once, so that a kill keeps them. An error puts the earlier ones back."""

    def __init__(self, exp: Experiment) -> None:
        self._exp, self._earlier = exp, read_flags(exp.folder) or Flags(exp.flags.recipe)
        exp.flags.save(exp.folder)

    def keep(self) -> None:
        """From now on the experiment needs these flags."""
        self._earlier = self._exp.flags

    @contextmanager
    def forgetting_on_error(self) -> Iterator[None]:
        try:
            yield
        except TiengError:
            self._earlier.save(self._exp.folder)
            raise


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


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=2)
    except Timeout:
        raise TiengError(f"another run is using {folder}; wait for it, or choose another --exp") from None
    with held:
        yield
