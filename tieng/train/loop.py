"""The training loop: spends a budget, and can be stopped at any moment and resumed."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np
import safetensors.torch
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from tieng.atomic import atomic_file, write_json
from tieng.audio.fbank import MEL_BINS
from tieng.corpus.manifest import read_cuts
from tieng.model.geometry import encoder_frames
from tieng.text.units import Units
from tieng.train import checkpoint, loss
from tieng.train.augment import Augmenter
from tieng.train.batches import MAX_JOINED_FRAMES, Position, Stream, collate, plain_batches
from tieng.train.cleaning import find_suspects, own_batches
from tieng.train.evaluate import error_rate
from tieng.train.hardware import choose_hardware
from tieng.train.objective import Objective
from tieng.train.options import Architecture, Augmentation, TrainOptions
from tieng.train.step import Stepper
from tieng.train.zipformer.model import build_model, initialise

log = logging.getLogger(__name__)

CURVE_FILE, SUSPECTS_FILE = "curve.json", "suspects.tsv"
CURVE_POINTS, DEV_POINTS = 200, 10
MAX_DEV_TIME_SHARE = 0.05  # of a short run, that drawing the curve of dev error may take
STEPS_A_READING = 20  # the losses are fetched from the device at least this often
# A new model first hears only short, unaugmented utterances, in small batches. It learns to align them in
# a few hundred steps; on long and noisy ones that takes thousands.
PRIMER_STEPS, PRIMER_SHARE = 800, 0.12
# Transcripts are checked once this share of the budget is spent, if the model has heard them often enough.
CLEAN_SHARE, CLEAN_EPOCHS = 0.25, 4
REHEARSAL_TOKENS_PER_SECOND = 14
SAMPLED_FEATURES, SAMPLED_TEXTS = 12, 3000  # utterances that a new model is set up on


@dataclass(frozen=True)
class Job:
    train: Path  # folders of features
    dev: Path
    output: Path
    corpus_seconds: float
    longest_seconds: float
    units: Units
    architecture: Architecture
    options: TrainOptions  # with batch_seconds and lr decided
    augmentation: Augmentation
    noises: Sequence[Path] = ()
    rooms: Sequence[Path] = ()
    start: Path | None = None  # the weights to fine-tune
    adapting: bool = False  # with little data: the encoder is held near its start
    repeats: Mapping[str, float] = field(default_factory=dict)  # of each corpus in an epoch


class Trainer:
    def __init__(self, job: Job) -> None:
        options = job.options
        assert options.batch_seconds and options.lr
        self.job, self.options, self.hardware = job, options, choose_hardware(options)
        torch.manual_seed(options.seed)
        self.model = build_model(job.architecture, len(job.units))
        if job.start:
            self.model.load_state_dict(safetensors.torch.load_file(job.start))
        else:
            initialise(self.model, *_sample(job))
        self.objective = Objective(self.model, options, self.hardware.bf16).to(self.hardware.device)
        if job.adapting:
            self.objective.hold_to_present_weights(options.batch_seconds)
        self.stepper = Stepper(self.objective, self.hardware, options.lr, bool(job.start))
        self.progress = checkpoint.resume(job.output, self.model, self.stepper.optimizer)
        self.progress.primed |= bool(job.start)
        self.stream = Stream(
            job.train,
            job.units,
            Augmenter(job.augmentation, job.noises, job.rooms),
            options.batch_seconds,
            options.seed,
            rank=self.hardware.rank,
            world=self.hardware.world,
            repeats=job.repeats,
        )
        self.leader = self.hardware.rank == 0
        for cut_short in job.output.glob(".partial-*") if self.leader else ():  # left by a kill
            cut_short.unlink()
        self.losses: list[float] = []
        self.batches = self.stream.load(0)
        self.next_dev_time = 0.0

    def run(self) -> None:
        """Train to the end of the budget. After Ctrl-C or SIGTERM, save and raise KeyboardInterrupt."""
        progress = self.progress
        size = sum(parameter.numel() for parameter in self.model.parameters()) / 1e6
        log.info("training %.1fM parameters on %s, with %s loss", size, self.hardware, loss.implementation())
        if progress.step:
            log.info("resuming at step %d, %.0f%% through the budget", progress.step, 100 * progress.share)
        else:
            self._rehearse()
            if self.job.start and self.options.clean is not False:
                progress.excluded = self._clean()
        bar_format = "train {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
        with (
            tqdm(
                total=1,
                initial=progress.share,
                bar_format=bar_format,
                smoothing=0,
                mininterval=1 if sys.stderr.isatty() else 60,
                disable=not self.leader,
            ) as bar,
            _deferred_signals() as signals,
        ):
            try:
                self._spend_budget(bar, signals)
            finally:
                self.batches.close()
        if self.leader:
            write_json(self.job.output / CURVE_FILE, progress.curve)

    def _spend_budget(self, bar: tqdm, signals: list[int]) -> None:
        progress, options = self.progress, self.options
        self._restart_batches()
        board = (
            SummaryWriter(self.job.output / "tensorboard", purge_step=progress.step) if self.leader else None
        )
        began, saved = time.monotonic() - progress.wall_seconds, progress.wall_seconds
        while progress.share < 1:
            batch, before = next(self.batches), progress.share
            self.stepper(batch, before)
            reports = self.hardware.gather(
                [*batch.position, batch.seconds, time.monotonic() - began, len(signals)]
            )
            epochs, numbers, seconds, clocks, stops = zip(*reports, strict=True)
            progress.step += 1
            progress.position = (int(epochs[-1]), int(numbers[-1]) + 1)
            progress.audio_seconds += sum(seconds)
            progress.wall_seconds = clocks[0]
            heard = progress.audio_seconds / self.job.corpus_seconds
            progress.share = min(
                1, clocks[0] / 60 / options.minutes if options.minutes else heard / (options.epochs or 1)
            )
            if not progress.primed and (progress.step >= PRIMER_STEPS or progress.share >= PRIMER_SHARE):
                progress.primed, progress.position = True, (0, 0)
                self._restart_batches()
            if options.clean and progress.excluded is None and progress.share >= CLEAN_SHARE:
                progress.excluded = self._clean() if heard >= CLEAN_EPOCHS else []
                self._restart_batches()
            is_point = int(CURVE_POINTS * before) < int(CURVE_POINTS * progress.share)
            if progress.step % STEPS_A_READING == 0 or is_point:
                self.losses += self.stepper.losses()
            if board:
                if self.losses:
                    bar.set_postfix_str(f"epoch {heard:.1f}, loss {self.losses[-1]:.2f}", refresh=False)
                self._record(board, before)
                bar.update(progress.share - bar.n)
                if any(stops) or progress.share == 1 or clocks[0] - saved >= 60 * options.checkpoint_minutes:
                    checkpoint.save_checkpoint(self.job.output, self.model, self.stepper.optimizer, progress)
                    board.flush()
                    saved = clocks[0]
            if any(stops):
                log.info("saved at step %d; the same command goes on from there", progress.step)
                raise KeyboardInterrupt

    def _restart_batches(self) -> None:
        start, excluded = Position(*self.progress.position), frozenset(self.progress.excluded or ())
        stream = replace(self.stream, start=start, excluded=excluded)
        if not self.progress.primed:
            plain, seconds = Augmenter(Augmentation()), stream.batch_seconds / 2
            stream = replace(stream, short_only=True, augmenter=plain, batch_seconds=seconds)
        self.batches.close()
        self.batches = stream.load(self.hardware.loaders)

    def _record(self, board: SummaryWriter, before: float) -> None:
        """Keep whatever falls due between `before` and the present share of the budget."""
        progress, job = self.progress, self.job
        if marks := [mark for mark in checkpoint.SNAPSHOT_MARKS if before < mark <= progress.share]:
            checkpoint.save_snapshot(job.output, self.model, marks[-1])
        if int(CURVE_POINTS * before) == int(CURVE_POINTS * progress.share) or not self.losses:
            return
        mean, dev_error, self.losses = fmean(self.losses), None, []
        board.add_scalar("train/loss", mean, progress.step)
        board.add_scalar("train/lr", self.stepper.rate(before), progress.step)
        is_due = int(DEV_POINTS * before) < int(DEV_POINTS * progress.share)
        if is_due and (progress.share == 1 or time.monotonic() > self.next_dev_time):
            began = time.monotonic()
            batches = plain_batches(job.dev, job.units, self.stream.batch_seconds)
            dev_error = error_rate(self.objective, batches, job.units)
            self.next_dev_time = began + (time.monotonic() - began) / MAX_DEV_TIME_SHARE
            board.add_scalar("dev/syer", dev_error, progress.step)
            epoch, speed = (
                progress.audio_seconds / job.corpus_seconds,
                progress.audio_seconds / progress.wall_seconds,
            )
            message = "step %d, epoch %.1f, %.0fx real time: loss %.3f, dev SyER %.1f%% (greedy)"
            log.info(message, progress.step, epoch, speed, mean, 100 * dev_error)
        progress.curve.append({"step": progress.step, "loss": mean, "dev_error": dev_error})

    def _clean(self) -> list[str]:
        job, hardware = self.job, self.hardware
        batches = own_batches(job.train, job.units, self.stream.batch_seconds, hardware)
        suspects = find_suspects(self.objective, batches, hardware)
        if self.leader:
            said = {cut.id: cut.supervisions[0] for cut in read_cuts(job.train) if cut.id in suspects}
            rows = (f"{said[id_].name}\t{value:.2f}\t{said[id_].text}\n" for id_, value in suspects.items())
            with atomic_file(job.output / SUSPECTS_FILE) as scratch:
                scratch.write_text("name\tloss\ttext\n" + "".join(rows), encoding="utf-8")
            message = "%d transcripts do not seem to match their audio and are left out from now on: see %s"
            log.info(message, len(suspects), job.output / SUSPECTS_FILE)
        return list(suspects)

    def _rehearse(self) -> None:
        """Try the batch that needs the most memory: the longest utterances, at the slowest tempo."""
        augmentation, longest = self.job.augmentation, self.job.longest_seconds
        seconds = max(longest, min(2 * longest, 2 * MAX_JOINED_FRAMES / 100) if augmentation.join else 0)
        rows = max(1, int(self.stream.batch_seconds / seconds))
        features = np.zeros((int(100 * seconds * np.exp(augmentation.tempo)) + 16, MEL_BINS), np.float32)
        tokens = [1] * int(REHEARSAL_TOKENS_PER_SECOND * seconds)
        self.stepper.rehearse(collate([features] * rows, [tokens] * rows))


def _sample(job: Job) -> tuple[torch.Tensor, torch.Tensor]:
    """Some features end to end, and how many frames each unit and the blank take."""
    cuts = list(islice(read_cuts(job.train), SAMPLED_TEXTS))
    tokens = [token for cut in cuts for token in job.units.encode(cut.supervisions[0].text)]
    counts = torch.tensor(tokens, dtype=torch.int64).bincount(minlength=len(job.units))
    counts[0] = sum(encoder_frames(cut.num_frames) for cut in cuts) - len(tokens)
    return torch.as_tensor(np.concatenate([cut.load_features() for cut in cuts[:SAMPLED_FEATURES]]))[
        None
    ], counts


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM instead of acting on them, so that the step can end and be saved."""
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda caught, _: received.append(caught))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
