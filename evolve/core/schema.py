"""What the search needs to know about a problem."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from evolve.core.ranges import Range
from sim.support.validation import require_known


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The names that give a problem its search space, columns, labels and error messages.

    Attributes:
        name: The problem's name, for messages.
        reward_names: The dimensions of a reward vector, in order.
        event_names: The measured rates, in order. It is empty until a `Problem`'s first calls have named them.
        default_points: The default fitness: points by event, or the name of a built-in fitness function.
        default_ranges: The range in which each reward is searched.
        allows_negative_rewards: Whether a reward may be below zero.
        is_scale_invariant: Whether only the ratios between rewards matter.
        reward_symbols: For each reward, its letter in the paper's notation.
        named_rewards: The reward vectors that can be selected by name.
        rewards_weight_events: Whether reward i is paid for event i, which makes a table of points a reward vector.
    """

    name: str
    reward_names: tuple[str, ...]
    event_names: tuple[str, ...]
    default_points: Mapping[str, float] | str
    default_ranges: Mapping[str, Range] = field(default_factory=dict)
    allows_negative_rewards: bool = False
    is_scale_invariant: bool = True
    reward_symbols: Mapping[str, str] = field(default_factory=dict)
    named_rewards: Mapping[str, Sequence[float]] = field(default_factory=dict)
    rewards_weight_events: bool = False

    def require_events(self, names: Iterable[str]) -> None:
        """Refuse the first of `names` that is not an event, provided that the events are known."""
        if self.event_names:
            require_known("event", names, self.event_names)
