"""How a stage says what it makes.

A stage is a module of this package that run.sh lists. It defines `outputs(exp)`, which yields an `Output`
for each folder that it writes and does no work itself. It may also define:

- `check(exp)`, which raises TiengError for a mistake that can be seen before any work;
- `check_data(exp)`, the same for a mistake that shows once the data is prepared;
- `announce(exp)`, which prints the stage's result, whether it was made now or earlier.

The runner compares each Output with its record, and skips it, makes it or refuses.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieng.audio.names import file_stamp
from tieng.corpus.layouts import fingerprint
from tieng.stages.records import Summary, digest


@dataclass(frozen=True)
class Output:
    name: str  # the folder, relative to the experiment
    # Fills an empty folder, which then takes the old one's place. What it returns is kept in the record.
    make: Callable[[Path], Summary]
    # Patterns of every file that `make` may write. No other file in the folder is ever touched.
    writes: Sequence[str]
    # The inputs by name: plain values, other outputs' ids, or the user's files as `Outside`.
    reads: Callable[[], Mapping[str, Any]]
    # Sections or dotted names of the settings that matter.
    settings: Sequence[str] = ()
    # Files that `make` writes at the top of the experiment.
    publishes: Sequence[str] = ()
    # It is quick to make, so it is brought up to date even when the run starts at a later stage.
    on_demand: bool = False
    # If given: when these files and the summary come out as they were, later outputs stay current.
    content: Sequence[str] | None = None
    resumable: "Resumable | None" = None


@dataclass(frozen=True)
class Resumable:
    """Long work, which `make` does in the output's own folder, going on from what it finds there."""

    # Decisions that are taken once, before the work. `make` finds them in the record's summary.
    plan: Callable[[], Summary] = dict
    # Once this file exists or the work is finished, only --retrain discards it.
    precious: str | None = None
    # Settings that may change until the work is finished.
    adjustable: Collection[str] = ()


@dataclass(frozen=True)
class Outside:
    """Files of the user's, and a function that gives a value which changes when they do."""

    paths: Sequence[str | None]
    stamp: Callable[[list[str]], Any]
    may_be_gone: bool = False  # the output is a copy, so it stands without them

    @classmethod
    def corpus(cls, paths: Sequence[str]) -> "Outside":
        return cls(paths, lambda found: digest([fingerprint(path) for path in found]))

    @classmethod
    def files(cls, paths: Sequence[str | None], may_be_gone: bool = False) -> "Outside":
        return cls(paths, _stamp_files, may_be_gone)

    @property
    def is_missing(self) -> bool:
        """A relative path is a name on Hugging Face."""
        return any(Path(path).is_absolute() and not Path(path).exists() for path in self.paths if path)

    def value(self) -> Any:
        return self.stamp([path for path in self.paths if path])


@dataclass(frozen=True)
class IfRecorded:
    """An input that records of format 1 lack. Its absence there is no change."""

    value: Any


def _stamp_files(paths: list[str]) -> str:
    files = (file for path in map(Path, paths) for file in (path, *sorted(path.rglob("*"))))
    return digest([file_stamp(file) for file in files if file.is_file()])
