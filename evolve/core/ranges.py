"""The values that one reward can take. In arrays every value is a float: a choice is its index."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

type Scale = Literal["log", "linear"]
type Value = bool | int | float | str | None


def format_value(value: Value) -> str:
    """Return the text of `value` in a command or a table, which parses to the same value."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def describe_value(value: Value) -> str:
    """Return the short text of `value` in a summary."""
    return f"{value:g}" if isinstance(value, float) else format_value(value)


@dataclass(frozen=True)
class Range:
    """Bounds, and the scale on which values between them are sampled. Equal bounds fix the reward."""

    low: float
    high: float
    requested_scale: Scale | None = None

    @property
    def has_one_sign(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def scale(self) -> Scale:
        return self.requested_scale or ("log" if self.has_one_sign else "linear")

    def to_value(self, number: float) -> Value:
        """Return the value that the array element `number` stands for."""
        return number

    def with_bounds(self, bounds: Range) -> Range:
        """Return a range of the same type with the bounds and the scale of `bounds`."""
        return bounds

    def widen(self, values: Sequence[float], margin: float) -> Self:
        """Return a range that also holds `values`. A bound that moves goes past them by the factor `margin`."""
        low = self.low
        high = self.high
        for value in values:
            if value < self.low:
                low = min(low, value / margin, value * margin)
            elif value > self.high:
                high = max(high, value / margin, value * margin)
        return replace(self, low=low, high=high, requested_scale="linear" if self.requested_scale == "linear" else None)


class Integer(Range):
    """A whole number from `low` to `high`, both included, for the `rewards` of a `Problem`.

    Args:
        low: The smallest value.
        high: The largest value.
        scale: "log" or "linear". By default it is "log" if the bounds have one sign, and "linear" otherwise.

    Example:
        >>> Integer(1, 4, "linear").scale
        'linear'
    """

    def __init__(self, low: float, high: float, scale: Scale | None = None) -> None:
        super().__init__(low, high, scale)

    def to_value(self, number: float) -> int:
        return round(number)

    def with_bounds(self, bounds: Range) -> Integer:
        return Integer(bounds.low, bounds.high, bounds.requested_scale)


@dataclass(frozen=True, init=False)
class Categorical(Range):
    """One of several choices that have no order, for the `rewards` of a `Problem`.

    Args:
        *choices: Strings, numbers, booleans or None; or one list of them.

    Example:
        >>> Categorical(["adam", "sgd"]).choices
        ('adam', 'sgd')
    """

    choices: tuple[Value, ...] = ()

    def __init__(self, *choices: Value | Sequence[Value]) -> None:
        values = choices[0] if len(choices) == 1 and isinstance(choices[0], list | tuple | range) else choices
        super().__init__(0, len(values) - 1, "linear")
        object.__setattr__(self, "choices", tuple(values))

    def to_value(self, number: float) -> Value:
        return self.choices[round(number)]

    def with_bounds(self, bounds: Range) -> Range:
        return bounds if bounds.low == bounds.high else self

    def find_index(self, value: object) -> int | None:
        """Return the index of the choice that `value` is, or spells in any case. True and 1 are different choices."""
        text = format_value(value) if value is None or isinstance(value, bool) else str(value).strip()
        texts = [format_value(choice) for choice in self.choices]
        if text in texts:
            return texts.index(text)
        for index, choice in enumerate(self.choices):
            spellings = {texts[index].lower(), str(choice).lower()}
            if isinstance(choice, int | float) and not isinstance(choice, bool):
                spellings |= {str(float(choice)), f"{choice:.15g}"}
            if text.lower() in spellings:
                return index
        return None
