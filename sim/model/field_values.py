"""The values that a field of each dtype can hold. Compiled code and the interpreter apply the same rule."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sim.support.errors import WorldError


class ValueRange(NamedTuple):
    """The half-open interval [low, limit). Integer bounds are powers of two, which a float holds exactly."""

    low: float
    limit: float
    is_integer: bool


class FieldValueError(WorldError):
    """Raised with a message template and a value, because compiled code cannot format a number."""

    def __str__(self) -> str:
        template, value = self.args
        return str(template).replace("{value}", f"{value:.15g}")


@cache
def get_value_range(dtype: np.dtype[Any]) -> ValueRange | None:
    """Return the range of `dtype`, or None if it holds every number."""
    if dtype.kind == "b":
        return ValueRange(low=0.0, limit=2.0, is_integer=True)
    if dtype.kind in "iu":
        return ValueRange(low=float(np.iinfo(dtype).min), limit=float(np.iinfo(dtype).max + 1), is_integer=True)
    if dtype == np.float32:
        max_value = float(np.finfo(dtype).max)
        return ValueRange(low=-max_value, limit=math.nextafter(max_value, math.inf), is_integer=False)
    return None


def is_in_range(value: float, low: float, limit: float, is_integer: bool) -> bool:
    """Return whether storing `value` changes it by no more than floating-point rounding."""
    if is_integer:
        return bool(low <= value < limit and value == np.floor(value))
    return low <= value < limit or not math.isfinite(value)


def format_store_error(target: str, dtype: np.dtype[Any]) -> str:
    """Return the FieldValueError template for a value that `target` cannot hold."""
    if dtype.kind == "b":
        expected = "True, False, 0 or 1"
    elif dtype.kind == "f":
        expected = f"a magnitude of at most {np.finfo(dtype).max:.2g}"
    else:
        expected = f"a whole number from {np.iinfo(dtype).min:,} to {np.iinfo(dtype).max:,}"
    return f"{target} has type {dtype} and cannot hold {{value}}: expected {expected}"
