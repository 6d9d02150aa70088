"""What a corpus is given for, and which of its published splits serves that purpose."""

import re
from pathlib import Path
from typing import Literal

from tieng.errors import TiengError

type Role = Literal["train", "dev", "test", "emotion", "label"]

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "val", "valid", "validation"), "dev"
)


def split_of(name: str | Path) -> str | None:
    words = re.findall("[a-z]+", (name.name if isinstance(name, Path) else name).lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def pick_split[Named: (str, Path)](names: list[Named], role: Role | None, where: object) -> list[Named]:
    """Keeps a corpus's test split out of training, and the other way round."""
    splits = {split_of(name) for name in names} - {None}
    if role is None or len(splits) < 2:
        return names
    wanted = "train" if role in ("emotion", "label") else role
    if wanted not in splits:
        raise TiengError(f"{where} has several splits and none is called {wanted}; give the path of one")
    return [name for name in names if split_of(name) == wanted or (wanted == "train" and not split_of(name))]
