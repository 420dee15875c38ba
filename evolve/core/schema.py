"""What the search needs to know about a world or a problem."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical, Range, Value
from sim.support.errors import InputError
from sim.support.validation import RESERVED_COLUMN_NAMES, require_known

METRIC_PREFIX = "metric_"


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The names that give the search space, the columns, the labels and the error messages.

    Attributes:
        name: The name of the world, or "problem".
        reward_names: The dimensions of a reward vector, in order.
        event_names: The rates that a world measures, in order. A problem declares none: each call names its metrics.
        default_points: The default fitness: points by event, or the name of a built-in fitness function.
        default_ranges: The range in which each reward is searched, which also gives the type of its values.
        rate_unit: What a rate is measured over.
        allows_negative_rewards: Whether a reward may be below zero.
        is_scale_invariant: Whether only the ratios between rewards matter.
        reward_symbols: For each reward, its letter in the paper's notation.
        named_rewards: The reward vectors that can be selected by name.
        rewards_weight_events: Whether reward i is paid for event i, which makes a table of points a reward vector.
        terms: For each reward that weights a term of a problem's training reward, the metric of the term's total.
    """

    name: str
    reward_names: tuple[str, ...]
    event_names: tuple[str, ...] = ()
    default_points: Mapping[str, float] | str = field(default_factory=dict)
    default_ranges: Mapping[str, Range] = field(default_factory=dict)
    rate_unit: str = "per 100 steps"
    allows_negative_rewards: bool = False
    is_scale_invariant: bool = True
    reward_symbols: Mapping[str, str] = field(default_factory=dict)
    named_rewards: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    rewards_weight_events: bool = False
    terms: Mapping[str, str] = field(default_factory=dict)

    @property
    def rate_label(self) -> str:
        return f"Events {self.rate_unit}" if self.event_names else "Metrics"

    @property
    def share_columns(self) -> list[str]:
        return [f"share_{name}" for name in self.reward_names] if self.event_names else []

    def _is_taken_column(self, name: str) -> bool:
        is_prefixed = name.startswith(METRIC_PREFIX) and self._is_taken_column(name.removeprefix(METRIC_PREFIX))
        return is_prefixed or name in self.reward_names or name in RESERVED_COLUMN_NAMES

    @property
    def _has_prefixed_columns(self) -> bool:
        return not self.event_names or not set(self.event_names).isdisjoint(self.reward_names)

    def to_event_column(self, name: str) -> str:
        """Return the heading of an event's column. It may have the name of a reward, or of another column."""
        return METRIC_PREFIX + name if self._has_prefixed_columns and self._is_taken_column(name) else name

    def to_event_name(self, column: str) -> str:
        """Invert `to_event_column`."""
        return (
            column.removeprefix(METRIC_PREFIX)
            if self._has_prefixed_columns and self._is_taken_column(column)
            else column
        )

    def require_events(self, names: Iterable[str]) -> None:
        """Refuse the first of `names` that is not an event, provided that the events are declared."""
        if self.event_names:
            require_known("event", names, self.event_names)

    def to_values(self, vector: FloatArray) -> dict[str, Value]:
        """Return the rewards by name, each in its own type. `vector` is empty if the evaluator takes no rewards."""
        ranges = self.default_ranges
        return {
            name: ranges[name].to_value(number) if name in ranges else number
            for name, number in zip(self.reward_names, vector.tolist(), strict=False)
        }

    def to_number(self, name: str, value: Value) -> float:
        """Return the array element for a value of the reward `name`."""
        reward_range = self.default_ranges.get(name)
        if not isinstance(reward_range, Categorical):
            return float(str(value))
        index = reward_range.find_index(value)
        if index is None:
            raise InputError(f"{name} must be one of {list(reward_range.choices)}, not {value!r}")
        return float(index)

    def to_vector(self, values: Mapping[str, Value]) -> FloatArray:
        """Invert `to_values`."""
        return np.array([self.to_number(name, value) for name, value in values.items()])
