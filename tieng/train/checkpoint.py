"""What a run keeps on disk: one checkpoint to resume from, and late snapshots of the weights to average."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from tieng.atomic import atomic_file
from tieng.errors import TiengError

CHECKPOINT = "checkpoint.pt"
# Shares of the budget at which the weights are kept for averaging.
SNAPSHOT_MARKS = (0.8, 0.85, 0.9, 0.94, 0.97, 1.0)


@dataclass
class Progress:
    step: int = 0
    position: tuple[int, int] = (0, 0)  # the epoch and number of the next batch
    audio_seconds: float = 0.0
    wall_seconds: float = 0.0
    share: float = 0.0  # of the budget
    primed: bool = False
    excluded: list[str] | None = None  # None until the corpus has been checked
    curve: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(folder: Path, model: torch.nn.Module, optimizer: Any, progress: Progress) -> None:
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "progress": asdict(progress)}
    _save(folder / CHECKPOINT, state)


def resume(folder: Path, model: torch.nn.Module, optimizer: Any) -> Progress:
    """Load the checkpoint, if there is one, into `model` and `optimizer`."""
    if not (folder / CHECKPOINT).exists():
        return Progress()
    state = torch.load(folder / CHECKPOINT, "cpu", weights_only=True)
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    return Progress(**state["progress"])


def save_snapshot(folder: Path, model: torch.nn.Module, mark: float) -> None:
    _save(folder / f"snapshot-{round(100 * mark):03}.pt", model.state_dict())


def snapshots(folder: Path) -> list[Path]:
    return sorted(folder.glob("snapshot-*.pt"))


def average(paths: Sequence[Path]) -> dict[str, torch.Tensor]:
    mean: dict[str, torch.Tensor] = {}
    for path in paths:
        for name, weight in torch.load(path, "cpu", weights_only=True).items():
            mean[name] = mean.get(name, 0) + weight / len(paths)
    return mean


def _save(path: Path, state: dict[str, Any]) -> None:
    # Through memory, since torch.save reports a full disk as an unexplained RuntimeError.
    buffer = io.BytesIO()
    torch.save(state, buffer)
    try:
        with atomic_file(path) as scratch:
            scratch.write_bytes(buffer.getbuffer())
    except OSError as error:
        raise TiengError(
            f"cannot write {path}: {error.strerror}. The last checkpoint is intact; "
            "make room and run the same command to go on from it"
        ) from None
