"""The optional part of an evaluator: access to single steps, which only a simulator has."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from evolve.core.arrays import BoolArray, FloatArray
from evolve.evaluation.evaluator import Baseline


class Trace(NamedTuple):
    """Consecutive steps of one policy.

    Attributes:
        events: Array of shape (step_count, event_count).
        senses: Array of shape (step_count, sense_count).
        is_first_step: Boolean array of shape (step_count,), true where an episode starts.
    """

    events: FloatArray
    senses: FloatArray
    is_first_step: BoolArray


class Observer(Protocol):
    """Records steps, and runs the policies that need no learning."""

    @property
    def constant_action_names(self) -> Sequence[str]:
        """The names of the actions, in order; or none, if `measure_constant_action` would take too long."""

    @property
    def random_policy(self) -> Baseline:
        """The policy that takes uniformly random actions."""

    def record_trace(self, seed: int, rewards: FloatArray, step_count: int) -> Trace:
        """Return the first `step_count` test steps of the policy that `rewards` learns in the trial for `seed`."""

    def measure_constant_action(self, seed: int, action: int) -> FloatArray:
        """Return the event rates, with shape (event_count,), of a short test in which `action` is always taken."""


@runtime_checkable
class _Observable(Protocol):
    def create_observer(self) -> Observer: ...


def find_observer(evaluator: object) -> Observer | None:
    return evaluator.create_observer() if isinstance(evaluator, _Observable) else None
