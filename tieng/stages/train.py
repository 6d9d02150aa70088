"""Stage 4: the transducer, under train/. torchrun starts this module as `-m tieng.stages.train EXP`."""

import logging
import os
import sys
import uuid
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from tieng.audio.load import find_audio
from tieng.console import run_command
from tieng.corpus.manifest import read_utterances
from tieng.corpus.weights import corpus_repeats
from tieng.errors import TiengError
from tieng.model.folder import WEIGHTS, read_description
from tieng.stages.experiment import Experiment
from tieng.stages.flags import read_flags, require_files
from tieng.stages.model import source_names
from tieng.stages.output import IfRecorded, Output, Outside, Resumable
from tieng.stages.records import Summary
from tieng.stages.runner import stage_log
from tieng.stages.settings import architecture_of, load_settings, named_architecture
from tieng.stages.start import START, find_start
from tieng.text.units import Units

log = logging.getLogger(__name__)

# These may change in the middle of a run, as when it moves to another machine.
FREE_SETTINGS = ("checkpoint_minutes", "device", "precision")
PLANNED_SETTINGS = ("epochs", "batch_seconds", "lr")  # chosen for the job, unless they are set
FILES = ("checkpoint.pt", "snapshot-[0-9][0-9][0-9].pt", "curve.json", "suspects.tsv", "tensorboard/events.*")
# On a GPU, the model for corpora of up to so many hours.
SIZES = ((50, "cpu"), (500, "small"), (5000, "medium"), (float("inf"), "large"))
# With less, the larger model would hear the corpus too few times, and large batches would give too few steps.
SHORT_CPU_MINUTES = 120
SMALL_BATCH_SECONDS, CPU_BATCH_SECONDS, GPU_BATCH_SECONDS_PER_GB, MAX_GPU_BATCH_SECONDS = 50, 150, 15, 600
FRESH_EPOCHS, FRESH_LR = 30.0, 0.06
ADAPTATION_HOURS, ADAPTATION_LR = 10, 0.01  # with less speech, the encoder is held near its start
FINE_TUNING_EPOCHS = (4, 12)  # the fewest, from an hour of speech up, and the most
ICEFALL_LR, ICEFALL_STEP_SECONDS = 0.0045, 2000  # its recipe for fine-tuning


def outputs(exp: Experiment) -> Iterator[Output]:
    def reads() -> Summary:
        data, start = exp.need("data/train").summary, exp.find(START) if exp.flags.init else None
        return {
            "the training data": data["content"],
            "the training audio": IfRecorded(data.get("audio")),
            "the set of token units": exp.need("lang").summary["content"],
            "--init": exp.flags.init,
            "the starting weights": IfRecorded(start and start.summary["weights"]),
            **{
                f"the audio of --{flag}": Outside(getattr(exp.flags, flag), partial(_audio_names, exp, flag))
                for flag in ("noise", "rir")
            },
        }

    options = asdict(exp.settings.train)
    ignored = [*FREE_SETTINGS, *(name for name in PLANNED_SETTINGS if options[name] is None)]
    ignored += ["clean"] if options["clean"] is None else []
    ignored += ["epochs"] if options["minutes"] else []
    settings = ["augment", "data.weights", *(f"train.{name}" for name in options if name not in ignored)]
    settings += [] if exp.flags.init else ["model"]
    if exp.trains:
        work = Resumable(partial(_plan, exp), precious="checkpoint.pt", adjustable=["train.batch_seconds"])
        yield Output("train", partial(_make, exp), FILES, reads, settings, resumable=work)


def check(exp: Experiment) -> None:
    if exp.trains and not ((record := exp.find("train")) and record.finished and not exp.retrain):
        for flag in ("noise", "rir"):
            require_files(f"--{flag}", getattr(exp.flags, flag))
            _audio(exp, flag)


def check_data(exp: Experiment) -> None:
    if exp.trains and exp.settings.data.weights:
        _repeats(exp)


def _repeats(exp: Experiment) -> dict[str, float]:
    return corpus_repeats(read_utterances(exp.folder / "data/train"), exp.settings.data.weights)


def _make(exp: Experiment, _output: Path) -> Summary:
    if exp.flags.gpus > 1 or "PET_NNODES" in os.environ:
        from tieng.train.launch import launch

        launch(__name__, [str(exp.folder)], max(exp.flags.gpus, 1))
    else:
        _train(exp)
    return {"batch_seconds": seconds} if (seconds := exp.settings.train.batch_seconds) else {}


def _audio_names(exp: Experiment, flag: str, _paths: list[str]) -> list[str]:
    return [path.name for path in _audio(exp, flag)]


def _audio(exp: Experiment, flag: str) -> list[Path]:
    paths = [Path(path) for path in getattr(exp.flags, flag)]
    files = [file for path in paths for file in (find_audio(path) if path.is_dir() else [path])]
    if paths and not files:
        raise TiengError(f"--{flag}: there is no audio in {', '.join(map(str, paths))}")
    return files


def _plan(exp: Experiment) -> Summary:
    """What was left to the data and the hardware, decided once so that a resumed run keeps to it."""
    from tieng.train.hardware import gpu_gigabytes

    options, hours = exp.settings.train, exp.need("features/train").summary["hours"]
    gigabytes, start = gpu_gigabytes(options), None
    short = not gigabytes and options.minutes is not None and options.minutes < SHORT_CPU_MINUTES
    if exp.flags.init:
        exp.need(START)
        described = read_description(exp.folder / START)
        architecture = architecture_of(described.architecture)
        start = {"name": source_names([exp.flags.init])[0], "built_from": described.built_from or None}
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
    batch_seconds = options.batch_seconds or round(batch_seconds)
    # The demo's speech is the very kind on which adaptation holds the encoder still.
    adapting = bool(start) and hours < ADAPTATION_HOURS and not exp.is_synthetic
    epochs, lr = (
        _fine_tuning(hours, batch_seconds * max(exp.flags.gpus, 1)) if start else (FRESH_EPOCHS, FRESH_LR)
    )
    if len(repeats := _repeats(exp)) > 1:
        log.info(
            "an epoch holds %s", ", ".join(f"{name} {count:.2f} times" for name, count in repeats.items())
        )
    return {
        "repeats": repeats,
        "architecture": asdict(architecture),
        "batch_seconds": batch_seconds,
        "epochs": options.epochs or epochs,
        "lr": options.lr or lr,
        "init": start,
        "adapting": adapting,
        "run": uuid.uuid4().hex,
    }


def _fine_tuning(hours: float, step_seconds: float) -> tuple[float, float]:
    """The epochs and the rate. On a large corpus, the rate follows the root of the batch."""
    epochs = round(min(max(FINE_TUNING_EPOCHS[0] / hours**0.5, FINE_TUNING_EPOCHS[0]), FINE_TUNING_EPOCHS[1]))
    scaled = ICEFALL_LR * min(step_seconds / ICEFALL_STEP_SECONDS, 1) ** 0.5
    return epochs, ADAPTATION_LR if hours < ADAPTATION_HOURS else round(scaled, 5)


def _train(exp: Experiment) -> None:
    from tieng.train.loop import Job, Trainer

    record, options, start = exp.find("train"), exp.settings.train, find_start(exp)
    if record is None:
        raise TiengError(f"{exp.folder} has not reached the train stage; start run.sh there first")
    plan: Summary = {
        "epochs": FRESH_EPOCHS,
        "adapting": False,
        "repeats": {},
    } | record.summary  # as in format 1
    planned = {name: plan[name] for name in PLANNED_SETTINGS if getattr(options, name) is None}
    job = Job(
        train=exp.folder / "features/train",
        dev=exp.folder / "features/dev",
        output=exp.folder / "train",
        corpus_seconds=3600 * exp.need("features/train").summary["hours"],
        longest_seconds=exp.need("data/train").summary["longest_seconds"],
        units=Units.load(exp.folder / "lang"),
        architecture=architecture_of(plan["architecture"]),
        options=replace(options, **planned),
        augmentation=exp.settings.augment,
        noises=_audio(exp, "noise"),
        rooms=_audio(exp, "rir"),
        start=start and start / WEIGHTS,
        adapting=plan["adapting"],
        repeats=plan["repeats"],
    )
    Trainer(job).run()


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
