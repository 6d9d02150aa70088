"""The record that each output keeps of how it was made."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tieng.atomic import write_json
from tieng.errors import TiengError

RECORD_FILE = ".stage.json"
type Summary = dict[str, Any]


@dataclass(frozen=True)
class Record:
    inputs: dict[str, Any]  # with the settings, which have dotted names
    summary: Summary
    id: str  # what later outputs record of this one
    # The digest of each file as it was written, which shows a user's edit. None if they were not taken.
    files: dict[str, str] | None = None

    @property
    def finished(self) -> bool:
        return self.summary.get("finished", True)

    def save(self, folder: Path) -> None:
        write_json(folder / RECORD_FILE, asdict(self))

    def changes(self, inputs: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, str]:
        """The inputs that differ from the recorded ones, each with the difference in words.

        A setting that was not recorded is taken to have had its default.
        """
        now, assumed = json.loads(json.dumps([inputs, defaults]))
        changes = {}
        for name in sorted(now.keys() | {name for name in self.inputs if not is_setting(name)}):
            before, after = self.inputs.get(name, assumed.get(name)), now.get(name)
            if before != after:  # other inputs are digests, which are not worth showing
                changes[name] = f"{name} changed" + (f" from {before} to {after}" if is_setting(name) else "")
        return changes


def is_setting(name: str) -> bool:
    return bool(re.fullmatch(r"\w+\.\w+", name))


def read_record(folder: Path) -> Record | None:
    path = folder / RECORD_FILE
    if not path.exists():
        return None
    try:
        values = json.loads(path.read_text(encoding="utf-8"))
        return Record(**{"id": digest([values["inputs"], values["summary"]])} | values)
    except (ValueError, KeyError, TypeError) as error:
        raise TiengError(f"{path} is damaged ({error!r}); move {folder} away to have it made again") from None


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
