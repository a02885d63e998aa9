"""Formats figures. One that was not measured is an empty string."""

import math


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{_digits(seconds)} s" if seconds >= 1 else f"{_digits(seconds * 1000)} ms"


def size(count: float | None) -> str:
    if count is None:
        return ""
    return f"{_digits(count / 1e3)} kB" if abs(count) < 1e6 else f"{_digits(count / 1e6)} MB"


def times(factor: float | None) -> str:
    return "" if factor is None else f"{_digits(factor)}x"


def share(fraction: float | None) -> str:
    return "" if fraction is None else f"{math.floor(fraction * 1000) / 10:g}%"


def _digits(value: float) -> str:
    """Three significant digits, or all those before the point."""
    places = 0 if value == 0 or abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{places}f}"
