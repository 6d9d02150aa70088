"""The allowed range of a setting, stated beside its default."""

from dataclasses import field, fields
from typing import Any

from tieng.errors import TiengError


def within(default: Any, low: float, high: float) -> Any:
    """A dataclass field whose value, or each of whose values, `check_ranges` holds to a range."""
    return field(default=default, metadata={"range": (low, high)})


def check_ranges(settings: Any, prefix: str = "") -> None:
    for item in fields(settings):
        value = getattr(settings, item.name)
        if value is not None and "range" in item.metadata:
            low, high = item.metadata["range"]
            if not all(low <= number <= high for number in (value if isinstance(value, tuple) else [value])):
                raise TiengError(f"{prefix}{item.name} must be from {low:g} to {high:g}, not {value}")
