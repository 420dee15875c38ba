"""Parsing a reward, and a range of rewards."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from evolve.core.ranges import Range
from evolve.inputs.config import parse_number
from sim.support.errors import InputError
from sim.support.validation import require_known

MAX_REWARD_MAGNITUDE = 1e300


def parse_reward(value: object, description: str, allows_negative: bool) -> float:
    number = parse_number(value)
    if not isinstance(number, Real) or isinstance(number, bool) or not abs(float(number)) < MAX_REWARD_MAGNITUDE:
        raise InputError(
            f"{description} must be a finite number, not {'an empty cell' if value == '' else repr(value)}"
        )
    if float(number) < 0 and not allows_negative:
        raise InputError(
            f"{description} must be 0 or above under this arbiter, not {value!r}: put the sign in the agent's pay"
        )
    return float(number) + 0.0  # not -0.0


def parse_range(name: str, value: Any, allows_negative: bool) -> Range:
    """Parse LOW:HIGH or LOW:HIGH:SCALE, as text or as a sequence."""
    parts = value.replace(",", ":").split(":") if isinstance(value, str) else value
    if not isinstance(parts, Sequence) or len(parts) not in (2, 3):
        raise InputError(f"the bounds of {name} must be LOW:HIGH or LOW:HIGH:SCALE, not {value!r}")
    low, high = (parse_reward(bound, f"each bound of {name}", allows_negative) for bound in parts[:2])
    if low > high:
        raise InputError(f"the bounds of {name} must be LOW:HIGH, but {low} is above {high}")
    require_known(f"scale of {name}:", parts[2:], ["log", "linear"])
    limits = Range(low, high, *parts[2:])
    if limits.scale == "log" and not limits.has_one_sign:
        raise InputError(f"the bounds of {name} must have one sign for a log scale, not {low:g}:{high:g}")
    return limits
