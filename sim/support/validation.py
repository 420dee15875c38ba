"""Checks of names and numbers. Each error names the parameter, the value received and what is expected."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Real
from typing import Any

from sim.support.errors import InputError

MAX_MAGNITUDE = 10**15
RESERVED_COLUMN_NAMES = ("generation", "score", "sd", "ci95_low", "ci95_high", "trial", "trials", "failed_trials")


def require_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise InputError for the first of `names` that is not in `known`, suggesting the closest match."""
    for name in names:
        if name not in known:
            matches = get_close_matches(str(name).lower(), known, n=1, cutoff=0.5)
            hint = f" (did you mean {matches[0]!r}?)" if matches else ""
            raise InputError(f"unknown {kind} {name!r}{hint}; allowed: {', '.join(known) or 'none'}")


def require_integer(name: str, value: Any, low: float, high: float, *, high_name: str | None = None) -> int:
    """Return `value` as an int, or raise InputError unless it is a whole number in [low, high].

    `high_name` is the parameter that `high` comes from, if any.
    """
    if _is_in_range(value, low, high) and value == int(value):
        return int(value)
    raise InputError(_format_range_error(name, value, "a whole number", low, high, high_name))


def require_number(
    name: str, value: Any, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE, *, high_name: str | None = None
) -> float:
    """Return `value` as a float, or raise InputError unless it is a number in [low, high].

    `high_name` is the parameter that `high` comes from, if any.
    """
    if _is_in_range(value, low, high):
        return float(value)
    raise InputError(_format_range_error(name, value, "a number", low, high, high_name))


def _is_in_range(value: Any, low: float, high: float) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and bool(low <= value <= high)


def _format_bound(bound: float) -> str:
    if abs(bound) == MAX_MAGNITUDE:
        return "1e15" if bound > 0 else "-1e15"
    return f"{bound:,}"


def _format_range_error(name: str, value: object, expected: str, low: float, high: float, high_name: str | None) -> str:
    bounds = f"from {_format_bound(low)} to {_format_bound(high)}"
    if high_name:
        bounds += f" (the {high_name})"
    hint = ": write it without commas" if isinstance(value, str) and "," in value else ""
    return f"{name} must be {expected} {bounds}, not {value!r}{hint}"
