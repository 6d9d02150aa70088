"""The user's own vectors, such as emotion2vec's: an .npz file, or a folder of .npy files."""

import threading
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tieng.audio.names import utterance_key
from tieng.errors import TiengError

UNREADABLE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)


class Vectors:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        if not (path.is_dir() or zipfile.is_zipfile(path)):
            raise TiengError(f"{path}: expected emotion vectors as an .npz file or a folder of .npy files")
        self._archive = None if path.is_dir() else np.load(path, allow_pickle=False)
        entries = map(str, path.rglob("[!.]*.npy")) if self._archive is None else self._archive.files
        self._entries: dict[str, str] = {}
        for entry in entries:
            other = self._entries.setdefault(utterance_key(entry.removesuffix(".npy")), entry)
            if other != entry:
                raise TiengError(f"{path}: '{other}' and '{entry}' name the same utterance; remove one")

    def entry(self, name: str) -> str:
        if (entry := self._entries.get(utterance_key(name))) is None:
            raise TiengError(f"{self.path}: no vector for '{name}'; the classifier needs one for every clip")
        return entry

    def read(self, name: str) -> np.ndarray:
        """An utterance's vector. An array with one row a frame is averaged."""
        entry = self.entry(name)
        try:
            with self._lock:
                stored = np.load(entry, allow_pickle=False) if self._archive is None else self._archive[entry]
            vector = np.asarray(stored, np.float32)
        except UNREADABLE as error:
            raise TiengError(f"{self.path}: the vector for '{name}' cannot be read ({error})") from None
        if not (vector.ndim and vector.size and np.isfinite(vector).all()):
            raise TiengError(f"{self.path}: the vector for '{name}' must be an array of finite numbers")
        return vector.reshape(-1, vector.shape[-1]).mean(0)
