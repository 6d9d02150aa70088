"""A quicker start for a process that only transcribes."""

import importlib
import sys
import threading

# LightGBM imports these when they are installed. That takes ten times as long as LightGBM itself.
OPTIONAL = ("sklearn", "pandas", "dask")


def start_imports() -> None:
    """For commands only. librosa's pitch tracker takes seconds to load, so a thread does that."""
    _import_bare_lightgbm()
    import librosa

    threading.Thread(target=getattr, args=(librosa, "yin")).start()


def _import_bare_lightgbm() -> None:
    """From then on, LightGBM lacks its scikit-learn and pandas interfaces."""
    hidden = [name for name in OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        importlib.import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]
