"""Parsing a reward, and a range of rewards."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from evolve.core.limits import MAX_CHOICE_COUNT
from evolve.core.ranges import Categorical, Integer, Range, format_value
from evolve.core.schema import Schema
from evolve.inputs.config import parse_number
from sim.support.errors import InputError
from sim.support.validation import require_known

MAX_REWARD_MAGNITUDE = 1e300
MAX_INTEGER = 2**53  # which a float holds exactly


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
    reward_range = Range(low, high, *parts[2:])
    if reward_range.scale == "log" and not reward_range.has_one_sign:
        raise InputError(f"the bounds of {name} must have one sign for a log scale, not {low:g}:{high:g}")
    return reward_range


def _require_whole_number(number: float, description: str) -> None:
    if not number.is_integer() or abs(number) > MAX_INTEGER:
        raise InputError(f"{description} must be a whole number of magnitude at most 2**53, not {number!r}")


def parse_typed_reward(value: object, name: str, description: str, schema: Schema) -> float:
    """Return the array element for a value of the reward `name`, which may be an integer or a choice."""
    reward_range = schema.default_ranges.get(name)
    if isinstance(reward_range, Categorical):
        index = reward_range.find_index(value)
        if index is None:
            raise InputError(f"{description} must be one of {list(reward_range.choices)}, not {value!r}")
        return float(index)
    number = parse_reward(value, description, schema.allows_negative_rewards)
    if isinstance(reward_range, Integer):
        _require_whole_number(number, description)
    return number


def parse_typed_range(name: str, value: Any, schema: Schema) -> Range:
    """Parse new bounds for the reward `name`, which keeps its type."""
    declared_range = schema.default_ranges[name]
    bounds = parse_range(name, value, schema.allows_negative_rewards)
    if isinstance(declared_range, Integer):
        for bound in (bounds.low, bounds.high):
            _require_whole_number(bound, f"each bound of {name}")
    return declared_range.with_bounds(bounds)


def _parse_choices(name: str, choices: Any) -> Categorical:
    if not isinstance(choices, list) or not 1 <= len(choices) <= MAX_CHOICE_COUNT:
        raise InputError(f"the choices of {name} must be a list of 1 to {MAX_CHOICE_COUNT} values, not {choices!r}")
    for choice in choices:
        is_text = isinstance(choice, str) and choice and choice.isprintable() and choice == choice.strip()
        if not (is_text or choice is None or (isinstance(choice, int | float) and math.isfinite(choice))):
            raise InputError(
                f"each choice of {name} must be a line of text, a number, a boolean or None, not {choice!r}"
            )
    if len(set(map(format_value, choices))) < len(choices):
        raise InputError(f"the choices of {name} must be distinct, not {choices!r}")
    return Categorical(choices)


def parse_declared_range(name: str, value: Any) -> Range:
    """Parse an entry of a problem's `rewards`: bounds, `{integer = BOUNDS}` or `{choices = [...]}`."""
    match value:
        case {"choices": choices, **others} if not others:
            return _parse_choices(name, choices)
        case {"integer": bounds, **others} if not others:
            schema = Schema(
                name=name, reward_names=(name,), default_ranges={name: Integer(0, 0)}, allows_negative_rewards=True
            )
            return parse_typed_range(name, bounds, schema)
        case [bool(), *_] | [str(), *_] if isinstance(parse_number(value[0]), str | bool):
            return _parse_choices(name, value)
        case [_, _, int() | float(), *_] | dict():
            raise InputError(
                f"{name} must be [LOW, HIGH], [LOW, HIGH, SCALE], {{ integer = [LOW, HIGH] }} or {{ choices = [...] }} "
                f"(in Python, evolve.Integer or evolve.Categorical), not {value!r}"
            )
    return parse_range(name, value, allows_negative=True)
