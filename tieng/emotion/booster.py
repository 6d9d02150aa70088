"""Prediction through LightGBM's C interface.

Its Python package imports scikit-learn and pandas, which takes longer than transcribing minutes of speech.
"""

import ctypes
import sys
import threading
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

FLOAT64, ROW_MAJOR, RAW_SCORE, ALL_TREES = 1, 1, 1, -1
LIBRARY_SUFFIX = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")


@cache
def _library() -> ctypes.CDLL:
    spec = find_spec("lightgbm")
    shipped = spec and spec.origin and next(Path(spec.origin).parent.glob(f"*/lib_*.{LIBRARY_SUFFIX}"), None)
    if shipped:
        return ctypes.CDLL(str(shipped))
    from lightgbm.basic import _LIB  # conda keeps the library elsewhere

    return _LIB


class Booster:
    def __init__(self, model: str) -> None:
        self._handle, self._lock = ctypes.c_void_p(), threading.Lock()
        rounds = ctypes.c_int()
        if _library().LGBM_BoosterLoadModelFromString(
            model.encode(), ctypes.byref(rounds), ctypes.byref(self._handle)
        ):
            raise ValueError("LightGBM cannot read the trees")
        weakref.finalize(self, _library().LGBM_BoosterFree, self._handle)

    def raw_scores(self, rows: np.ndarray) -> np.ndarray:
        rows, scores = np.ascontiguousarray(rows, np.float64), np.empty(len(rows))
        data = (rows.ctypes.data_as(ctypes.c_void_p), FLOAT64, *rows.shape, ROW_MAJOR)
        result = (ctypes.byref(ctypes.c_int64()), scores.ctypes.data_as(ctypes.c_void_p))
        with self._lock:
            if _library().LGBM_BoosterPredictForMat(
                self._handle, *data, RAW_SCORE, 0, ALL_TREES, b"num_threads=1", *result
            ):
                raise ValueError("the features do not fit the trees")
        return scores
