"""An experiment: its folder, its flags and settings, and the records of what it has made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.stages.flags import Flags
from tieng.stages.records import Record, read_record
from tieng.stages.settings import Settings


class NotBuilt(TiengError):
    """An output is needed before its stage has run."""


@dataclass(frozen=True)
class Experiment:
    folder: Path
    flags: Flags
    settings: Settings
    executor: Executor = field(default_factory=Executor)
    given_tests: Sequence[str] = ()  # the test sets that this run names
    retrain: bool = False

    @property
    def has_speech(self) -> bool:
        """Of the user's, to train on."""
        return bool(self.flags.train or self.flags.unlabelled)

    @property
    def is_synthetic(self) -> bool:
        return not self.has_speech and bool(self.settings.data.synthesize)

    @property
    def trains(self) -> bool:
        """Otherwise it evaluates the model of --init."""
        return self.has_speech or self.is_synthetic

    @property
    def has_dev(self) -> bool:
        return self.trains or bool(self.flags.dev)

    def find(self, name: str) -> Record | None:
        return read_record(self.folder / name)

    def need(self, name: str) -> Record:
        if (record := self.find(name)) is None:
            raise NotBuilt(f"{self.folder / name} has not been built yet; run again without --stage")
        if not record.finished:
            stage = name.partition("/")[0]
            raise TiengError(f"{name}/ is not finished; run with --stage {stage} to go on with it")
        return record
