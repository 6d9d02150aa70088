"""An experiment folder, and the records that tell whether a stage's output is still current."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tieng.atomic import atomic_folder, write_json
from tieng.corpus.layouts import file_stamp, fingerprint
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.stages.flags import Flags
from tieng.stages.settings import Settings

log = logging.getLogger(__name__)

RECORD_FILE = ".stage.json"
# The value of an input that was not looked at, and so has not changed.
UNCHECKED = "unchecked"


class NotBuilt(TiengError):
    """An output is needed before its stage has run."""


@dataclass(frozen=True)
class Record:
    inputs: dict[str, Any]
    summary: dict[str, Any]

    @property
    def id(self) -> str:
        return digest([self.inputs, self.summary])

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD_FILE, asdict(self))

    def changes(self, inputs: Mapping[str, Any]) -> list[str]:
        """In words, how `inputs` differ from the recorded ones."""
        now, changes = json.loads(json.dumps(inputs)), []
        for name in sorted(self.inputs.keys() | now.keys()):
            before, after = self.inputs.get(name), now.get(name)
            if after not in (before, UNCHECKED):
                # Settings have dotted names, and values worth showing; the rest are digests.
                changes.append(f"{name} changed" + (f" from {before} to {after}" if "." in name else ""))
        return changes


@dataclass
class Experiment:
    folder: Path
    flags: Flags
    settings: Settings
    executor: Executor = field(default_factory=Executor)
    earlier_flags: Flags | None = None
    given_tests: Sequence[str] = ()
    retrain: bool = False
    processes: int = 1  # for training
    # Set for each stage in turn: whether to redo it, or only to check that it is current.
    stage: str = ""
    redo: bool = False
    checking: bool = False

    def section(self, name: str) -> dict[str, Any]:
        """A section of the settings, by dotted names."""
        values = getattr(self.settings, name)
        return {f"{name}.{key}": value for key, value in asdict(values).items()} if values else {}

    def stamp(self, paths: Sequence[str | Path | None], corpus: bool = False) -> str:
        """A digest of outside files. Before the first stage to run, they may be gone, as on test day."""
        if self.checking:
            return UNCHECKED
        if corpus:
            return digest([fingerprint(path) for path in paths if path])
        files = (file for path in paths if path for file in (Path(path), *sorted(Path(path).rglob("*"))))
        return digest([file_stamp(file) for file in files if file.is_file()])

    def find(self, name: str) -> Record | None:
        path = self.folder / name / RECORD_FILE
        return Record(**json.loads(path.read_text(encoding="utf-8"))) if path.exists() else None

    def need(self, name: str) -> Record:
        if (record := self.find(name)) is None:
            raise NotBuilt(f"{self.folder / name} has not been built yet; run again without --stage")
        return record

    def is_current(self, name: str, inputs: Mapping[str, Any], redo: bool) -> bool:
        record = self.need(name) if self.checking else self.find(name)
        changes = record.changes(inputs) if record else []
        if changes and self.checking:
            with self.tentative():
                raise TiengError(
                    f"{name}/ is out of date: {'; '.join(changes)}. Run with --stage {self.stage}"
                )
        if changes:
            log.info("redoing %s: %s", name, "; ".join(changes))
        return record is not None and not changes and not redo

    def build(
        self,
        name: str,
        inputs: Mapping[str, Any],
        make: Callable[[Path], dict[str, Any]],
        redo: bool | None = None,
    ) -> Record:
        """Unless the folder `name` is current, have `make` fill it anew and return its summary."""
        if not self.is_current(name, inputs, self.redo if redo is None else redo):
            with atomic_folder(self.folder / name) as scratch:
                Record(dict(inputs), make(scratch)).save(scratch)
        return self.need(name)

    @contextmanager
    def tentative(self) -> Iterator[None]:
        """If the block refuses this run's flags, the experiment goes back to those it had."""
        try:
            yield
        except TiengError:
            if self.earlier_flags:
                self.earlier_flags.save(self.folder)
            elif not self.find("data/train"):
                Flags(self.flags.recipe).save(self.folder)
            raise


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
