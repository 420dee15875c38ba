"""The optional part of an evaluator: access to single steps, which only a simulator has."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from evolve.core.arrays import BoolArray, FloatArray
from evolve.evaluation.evaluator import Baseline
from evolve.storage.audit_records import PlanObjective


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


def collect_trace(snapshots: Iterable[Any], step_count: int) -> Trace:
    """Return the first `step_count` steps of a simulator's snapshots, without the starts of episodes."""
    steps = islice((snapshot for snapshot in snapshots if snapshot.episode_step), step_count)
    rows = ((step.game.arrays.events.tolist(), step.senses, step.episode_step == 1) for step in steps)
    events, senses, is_first_step = zip(*rows, strict=True)
    return Trace(events=np.array(events, float), senses=np.array(senses), is_first_step=np.array(is_first_step))


class Planning(Protocol):
    """Optimal policies in a model of a world. A vector of totals has the events, the unit rewards and the steps."""

    state_count: int
    is_exact: bool  # False if the model's probabilities were sampled
    time_limit: int
    gamma: float  # the learner's
    max_amounts: FloatArray  # the largest magnitude of each total's increase in one step
    reward_columns: slice  # the totals that a reward vector weights

    def compute_totals(self, objective: PlanObjective, gamma: float) -> FloatArray:
        """Return the expected totals of an episode of the optimal policy, discounted by `gamma`."""

    def compute_rates(self, objective: PlanObjective) -> FloatArray:
        """Return the optimal policy's expected event rates in the model."""

    def compute_stalled_fraction(self, objective: PlanObjective, weights: FloatArray) -> float:
        """Return the part of the time limit in which the policy could still gain under `weights`, and never will."""

    def match_reward_events(self) -> FloatArray:
        """Return a (reward_count, event_count) array: 1 or -1 where a unit reward is a multiple of an event."""

    def measure_rates(self, objective: PlanObjective, seed: int) -> FloatArray:
        """Return the optimal policy's event rates in a test in the real world."""

    def record_trace(self, objective: PlanObjective, seed: int, step_count: int) -> Trace: ...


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

    def create_planning(self) -> Planning | str:
        """Return a planner, or a clause that says why the world has none."""

    def measure_term_totals(self, seed: int, rewards: FloatArray) -> FloatArray:
        """Return the rate of each term that `rewards` weights, in a short test of the policy that it learns."""

    def record_constant_trace(self, seed: int, action: int, step_count: int) -> Trace: ...

    def measure_constant_action(self, seed: int, action: int) -> FloatArray:
        """Return the event rates, with shape (event_count,), of a short test in which `action` is always taken."""


@runtime_checkable
class _Observable(Protocol):
    def create_observer(self) -> Observer: ...


def find_observer(evaluator: object) -> Observer | None:
    return evaluator.create_observer() if isinstance(evaluator, _Observable) else None
