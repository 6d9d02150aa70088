"""Stage 4: the transducer, under train/. torchrun starts this module as `-m tieng.stages.train EXP`."""

import logging
import os
import sys
import uuid
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tieng.audio.load import find_audio
from tieng.console import run_command
from tieng.errors import TiengError
from tieng.model.folder import find_weights, read_description
from tieng.model.hub import locate_model
from tieng.stages.experiment import UNCHECKED, Experiment, NotBuilt, Record
from tieng.stages.flags import read_flags
from tieng.stages.model import source_names
from tieng.stages.runner import stage_log
from tieng.stages.settings import architecture_of, load_settings, named_architecture
from tieng.text.units import Units
from tieng.train.options import Architecture

log = logging.getLogger(__name__)

# These may change in the middle of a run, as when it moves to another machine.
FREE_SETTINGS = ("train.checkpoint_minutes", "train.device", "train.precision")
# On a GPU, the model for corpora of up to so many hours.
SIZES = ((50, "cpu"), (500, "small"), (5000, "medium"), (float("inf"), "large"))
# With less, the larger model would hear the corpus too few times, and large batches would give too few steps.
SHORT_CPU_MINUTES = 120
SMALL_BATCH_SECONDS, CPU_BATCH_SECONDS, GPU_BATCH_SECONDS_PER_GB, MAX_GPU_BATCH_SECONDS = 50, 150, 15, 600
FRESH_LR, FINE_TUNING_LR = 0.06, 0.0045


def run(exp: Experiment) -> None:
    record, inputs = exp.find("train"), _inputs(exp)
    if record and exp.retrain and not exp.checking:
        log.info("discarding the earlier training")
        record = None
    if record and (changes := record.changes(inputs)):
        with exp.tentative():
            raise TiengError(
                f"{'; '.join(changes)}, and that would discard the training in {exp.folder / 'train'}. "
                "Add --retrain to do so, or use another --exp to keep it"
            )
    if exp.checking or (record and record.summary["finished"]):
        return
    exp.need("features/train")
    if record is None:
        with exp.tentative():
            record = Record(inputs, _plan(exp))
        # One step, so that a kill cannot leave an old checkpoint under the new record.
        exp.build("train", inputs, lambda _: record.summary, redo=True)
    if exp.processes > 1 or "PET_NNODES" in os.environ:
        from tieng.train.launch import launch

        launch(__name__, [str(exp.folder)], exp.processes)
    else:
        _train(exp)
    replace(record, summary=record.summary | {"finished": True}).save(exp.folder / "train")


def finished(exp: Experiment) -> Record:
    record = exp.need("train")
    if not record.summary["finished"]:
        raise NotBuilt("training is not finished; run with --stage train to go on with it")
    return record


def _inputs(exp: Experiment) -> dict[str, Any]:
    settings = (
        exp.section("train") | exp.section("augment") | ({} if exp.flags.init else exp.section("model"))
    )
    if exp.settings.train.minutes:
        del settings["train.epochs"]
    return {
        "the training data": exp.need("data/train").summary["content"],
        "the set of token units": exp.need("lang").summary["content"],
        "--init": exp.flags.init,
        **{
            f"the audio of --{flag}": UNCHECKED if exp.checking else [path.name for path in _audio(exp, flag)]
            for flag in ("noise", "rir")
        },
        **{name: value for name, value in settings.items() if name not in FREE_SETTINGS},
    }


def _audio(exp: Experiment, flag: str) -> list[Path]:
    paths = [Path(path) for path in getattr(exp.flags, flag)]
    files = [file for path in paths for file in (find_audio(path) if path.is_dir() else [path])]
    if paths and not files:
        raise TiengError(f"--{flag}: there is no audio in {', '.join(map(str, paths))}")
    return files


def _plan(exp: Experiment) -> dict[str, Any]:
    """What was left to the data and the hardware, decided once so that a resumed run keeps to it."""
    from tieng.train.hardware import gpu_gigabytes

    options, hours = exp.settings.train, exp.need("features/train").summary["hours"]
    gigabytes, start = gpu_gigabytes(options), None
    short = not gigabytes and options.minutes is not None and options.minutes < SHORT_CPU_MINUTES
    if exp.flags.init:
        architecture, _ = _pretrained(exp)
        built_from = read_description(locate_model(exp.flags.init, "train")).built_from
        start = {"name": source_names([exp.flags.init])[0], "built_from": built_from or None}
        log.info("fine-tuning %s", exp.flags.init)
    else:
        on_cpu = "mini" if short else "cpu"
        size = next(name for limit, name in SIZES if hours <= limit) if gigabytes else on_cpu
        architecture = exp.settings.model or named_architecture(size)
        log.info("starting from random weights" + ("" if exp.settings.model else f", at the size '{size}'"))
        if not exp.settings.closed_track and exp.flags.train:
            log.info("where the rules allow a pretrained model, --init gipformer is far better than this")
    largest = min(GPU_BATCH_SECONDS_PER_GB * gigabytes, MAX_GPU_BATCH_SECONDS) or CPU_BATCH_SECONDS
    # A small corpus needs small batches, or it gets too few steps.
    batch_seconds = min(largest, max(0 if short else 30 * hours, SMALL_BATCH_SECONDS))
    return {
        "architecture": asdict(architecture),
        "batch_seconds": options.batch_seconds or round(batch_seconds),
        "lr": options.lr or (FINE_TUNING_LR if exp.flags.init else FRESH_LR),
        "init": start,
        "run": uuid.uuid4().hex,
        "finished": False,
    }


def _pretrained(exp: Experiment) -> tuple[Architecture, dict[str, Any]]:
    from tieng.train.zipformer.pretrained import load_pretrained

    folder = locate_model(str(exp.flags.init), "train")
    described = read_description(folder).architecture
    units = len(Units.load(exp.folder / "lang"))
    return load_pretrained(find_weights(folder), units, architecture_of(described) if described else None)


def _train(exp: Experiment) -> None:
    from tieng.train.checkpoint import CHECKPOINT
    from tieng.train.loop import Job, Trainer

    plan, output = exp.need("train").summary, exp.folder / "train"
    job = Job(
        train=exp.folder / "features/train",
        dev=exp.folder / "features/dev",
        output=output,
        corpus_seconds=3600 * exp.need("features/train").summary["hours"],
        longest_seconds=exp.need("data/train").summary["longest_seconds"],
        units=Units.load(exp.folder / "lang"),
        architecture=architecture_of(plan["architecture"]),
        options=replace(exp.settings.train, batch_seconds=plan["batch_seconds"], lr=plan["lr"]),
        augmentation=exp.settings.augment,
        noises=_audio(exp, "noise"),
        rooms=_audio(exp, "rir"),
        fine_tuning=bool(exp.flags.init),
    )
    Trainer(job, _pretrained(exp)[1] if exp.flags.init and not (output / CHECKPOINT).exists() else None).run()


def _worker() -> None:
    from tieng.train.launch import follow_launcher

    follow_launcher()
    folder = Path(sys.argv[1])
    if (flags := read_flags(folder)) is None:
        raise TiengError(f"{folder} is not an experiment; every machine must see it at the same path")
    with stage_log(folder, "train"):
        if os.environ.get("RANK", "0") != "0":
            logging.getLogger("tieng").setLevel(logging.WARNING)
        _train(Experiment(folder, flags, load_settings(flags.recipe, flags.changes)))


if __name__ == "__main__":
    sys.exit(run_command(_worker))
