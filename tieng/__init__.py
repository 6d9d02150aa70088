"""Vietnamese speech recognition and speech emotion."""

from typing import TYPE_CHECKING, Any

from tieng.errors import TiengError

if TYPE_CHECKING:
    from tieng.recognize.recognizer import Recognizer

__version__ = "0.1.0"
__all__ = ["Recognizer", "TiengError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that scoring and `--help` do not wait for ONNX Runtime.
    if name == "Recognizer":
        from tieng.recognize.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module 'tieng' has no attribute {name!r}")
