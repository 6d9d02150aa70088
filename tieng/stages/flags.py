"""The flags that an experiment remembers from one run to the next."""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tieng.atomic import write_json
from tieng.errors import TiengError

FORMAT = 2  # which adds `gpus`, `unlabelled` and `teacher`
FLAGS_FILE = "flags.json"
# Corpora may also be Hugging Face datasets; the others must be on disk.
CORPUS_FLAGS, FILE_FLAGS = ("train", "dev", "emotion_train", "unlabelled"), ("lm_text", "noise", "rir")
FILE_SETTINGS = ("decode.rescore_lm", "decode.hotwords", "emotion.vectors")


@dataclass(frozen=True)
class Flags:
    recipe: str
    train: list[str] = field(default_factory=list)
    dev: list[str] = field(default_factory=list)
    emotion_train: list[str] = field(default_factory=list)
    lm_text: list[str] = field(default_factory=list)
    noise: list[str] = field(default_factory=list)
    rir: list[str] = field(default_factory=list)
    tests: dict[str, list[str]] = field(default_factory=dict)
    init: str | None = None
    changes: dict[str, str] = field(default_factory=dict)
    gpus: int = 1
    unlabelled: list[str] = field(default_factory=list)
    teacher: list[str] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        write_json(folder / FLAGS_FILE, {"format": FORMAT, **asdict(self)})


def read_flags(folder: Path) -> Flags | None:
    path = folder / FLAGS_FILE
    if not path.exists():
        return None
    try:
        values = json.loads(path.read_text(encoding="utf-8"))
        if (version := values.pop("format")) not in range(1, FORMAT + 1):
            raise TiengError(
                f"{path} has format {version}, and this tieng reads up to format {FORMAT}; upgrade tieng"
            )
        return Flags(**values)
    except (ValueError, KeyError, TypeError) as error:
        raise TiengError(f"{path} is damaged ({error!r}); delete it and give all the flags again") from None


def require_files(flag: str, paths: Sequence[str | None]) -> None:
    """For paths that an experiment remembers, which may have gone since they were given."""
    for path in filter(None, paths):
        _locate(flag, path, False)


def update_flags(
    flags: Flags,
    data: Mapping[str, Sequence[str]],
    tests: Sequence[str],
    init: str | None,
    teachers: Sequence[str],
    changes: Sequence[str],
) -> tuple[Flags, list[str]]:
    """The flags with this run's on top, and the names of the test sets that it gave.

    A flag replaces its earlier values, and an empty one forgets them; test sets and settings add up.
    """
    for flag, paths in data.items():
        if paths:
            located = [
                _locate(f"--{flag}".replace("_", "-"), path, flag in CORPUS_FLAGS) for path in paths if path
            ]
            flags = replace(flags, **{flag: located})  # type: ignore[arg-type]
    if init is not None:
        flags = replace(flags, init=_model(init) if init else None)
    if teachers:
        flags = replace(flags, teacher=[_model(name) for name in teachers if name])
    settings = dict(flags.changes)
    for change in changes:
        name, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise TiengError(f"--set takes NAME=VALUE, such as train.minutes=30, not '{change}'")
        settings.pop(name, None)  # to the end: a later change wins
        settings[name] = _locate(name, value, False) if name in FILE_SETTINGS and value else value
    earlier = {} if "" in tests else flags.tests
    named = _name_tests([test for test in tests if test], earlier)
    return replace(flags, tests=earlier | named, changes=settings), list(named)


def _name_tests(tests: Sequence[str], earlier: Mapping[str, list[str]]) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    unnamed = []
    for test in tests:
        name, equals, path = test.partition("=")
        if not equals or Path(test).exists():
            unnamed.append(Path(_locate("--test", test, True)))
        elif re.fullmatch(r"\w[\w .-]*", name):
            named.setdefault(name, []).append(_locate("--test", path, True))
        else:
            raise TiengError(f"--test {test}: a set's name may hold only letters, digits, spaces and . - _")
    stems = {path: (path.name if path.is_dir() else path.stem).lstrip(".") for path in unnamed}
    counts = Counter(stems.values())
    for corpus, stem in stems.items():
        clashes = counts[stem] > 1 or stem in named or earlier.get(stem, [str(corpus)]) != [str(corpus)]
        name = f"{corpus.parent.name}_{stem}" if clashes else stem
        if name in named:
            raise TiengError(f"two test sets would be called {name}; name them, as in --test NAME={corpus}")
        named[name] = [str(corpus)]
    return named


def _locate(flag: str, path: str, may_be_dataset: bool) -> str:
    expanded = Path(path).expanduser()
    if path and expanded.exists():
        if expanded.is_fifo():
            raise TiengError(
                f"{flag}: '{path}' is a pipe, and an experiment reads its inputs again; give a file"
            )
        if not os.access(expanded, os.R_OK):
            raise TiengError(f"{flag}: there is no permission to read '{path}'")
        return _absolute(expanded)
    if may_be_dataset and re.fullmatch(r"\w[\w.-]*/[\w.-]+", path) and not expanded.parent.is_dir():
        return path
    raise TiengError(f"{flag}: there is no file or folder '{path}'")


def _model(name: str) -> str:
    return _absolute(name) if Path(name).exists() else name


def _absolute(path: str | Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (a link keeps its name, which may become a set's)
