"""A world as a finite Markov decision process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_STATE_COUNT = 250_000
MAX_PLAN_BYTES = 1_000_000_000  # a plan can have an action for each state at each step


class PlanningLimitError(Exception):
    """A world cannot be planned in. The message gives the reason as a clause."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Pair `state * action_count + action` has the transitions from `offsets[pair]` up to `offsets[pair + 1]`.

    The probability that they lack is that of termination.

    Attributes:
        amounts: Shape (pair_count, event_count + agent_count + 1). A step's expected events, its expected unit
            rewards, and 1, which counts steps.
        max_amounts: The largest magnitude of each column of `amounts` in any one step.
        start_probabilities: Shape (state_count,).
        action_aliases: Shape (state_count, action_count): the action whose outcomes each pair has, if some pairs
            were never sampled.
        is_exact: False if any probability was estimated from samples.
    """

    action_count: int
    time_limit: int
    offsets: NDArray[np.int64]
    next_states: NDArray[np.int32]
    probabilities: NDArray[np.float64]
    amounts: NDArray[np.float64]
    max_amounts: NDArray[np.float64]
    start_probabilities: NDArray[np.float64]
    action_aliases: NDArray[np.int64] | None = None
    is_exact: bool

    def __post_init__(self) -> None:
        if self.state_count * self.time_limit > MAX_PLAN_BYTES:
            raise PlanningLimitError(
                f"{self.state_count:,} states times a time_limit of {self.time_limit:,} exceed the planner's limit "
                f"of {MAX_PLAN_BYTES:,}"
            )

    @property
    def state_count(self) -> int:
        return len(self.start_probabilities)

    @cached_property
    def can_terminate(self) -> bool:
        return bool(self.probabilities[self.offsets[0] :].sum() < len(self.amounts) * (1 - 1e-13))
