"""Optimal policies of a model, and the expected totals of any policy."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from sim.jit.kernel import get_kernel
from sim.planning.model import Model

type Vector = NDArray[np.float64]
type Actions = NDArray[np.uint8]
"""Shape (row_count, state_count). Row i applies when i + 1 steps remain, and the last row before that."""

TIE_TOLERANCE = 1e-9  # of an action's value
CONVERGENCE_TOLERANCE = 1e-10  # of the largest reward
HORIZON_COUNT = 25  # of 1 / (1 - gamma) steps, after which the discount is below the tolerance
MAX_EXTRA_STEPS = 10_000
MAX_EXTRA_BACKUPS = 500_000_000  # transitions read, in iterations beyond the time limit


class _Transitions(NamedTuple):
    offsets: NDArray[np.int64]
    next_states: NDArray[np.int32]
    probabilities: Vector


def _iterate_values(
    transitions: _Transitions,
    rewards: Vector,
    values: Vector,
    actions: Actions,
    gamma: float,
    iteration_count: int,
    can_terminate: bool,
) -> int:
    """Run value iteration, and return the number of iterations until the policy could no longer change.

    `rewards` is (pair_count, 2), and `values` is (2, state_count, 2). The second objective decides among the actions
    that tie under the first. Later iterations overwrite the last row of `actions`.
    """
    state_count = values.shape[1]
    action_count = len(rewards) // state_count
    for iteration in range(iteration_count):
        previous, current = iteration & 1, 1 - (iteration & 1)
        row = min(iteration, len(actions) - 1)
        # A change that is the same in every state alters no choice. A terminal state's value never changes.
        low = tie_low = 0.0 if can_terminate else math.inf
        high = tie_high = -low
        for state in range(state_count):
            best = tie_best = 0.0
            for action in range(action_count):
                pair = state * action_count + action
                value = tie_value = 0.0
                for index in range(np.uint64(transitions.offsets[pair]), np.uint64(transitions.offsets[pair + 1])):
                    next_state = np.uint32(transitions.next_states[index])
                    value += transitions.probabilities[index] * values[previous, next_state, 0]
                    tie_value += transitions.probabilities[index] * values[previous, next_state, 1]
                value = rewards[pair, 0] + gamma * value
                tie_value = rewards[pair, 1] + gamma * tie_value
                tolerance = TIE_TOLERANCE * abs(best)
                if action == 0 or value > best + tolerance or (value >= best - tolerance and tie_value > tie_best):
                    best, tie_best = value, tie_value
                    actions[row, state] = action
            values[current, state, 0], values[current, state, 1] = best, tie_best
            change, tie_change = best - values[previous, state, 0], tie_best - values[previous, state, 1]
            low, high = min(low, change), max(high, change)
            tie_low, tie_high = min(tie_low, tie_change), max(tie_high, tie_change)
        if max(high - low, tie_high - tie_low) < CONVERGENCE_TOLERANCE:
            return iteration + 1
    return iteration_count


def _propagate(
    transitions: _Transitions, actions: Actions, masses: Vector, visits: Vector, gamma: float, time_limit: int
) -> None:
    """Add each pair's discounted expected visits to `visits`. `masses[0]` holds the start probabilities."""
    state_count = masses.shape[1]
    action_count = len(visits) // state_count
    for step in range(time_limit):
        current, following = step & 1, 1 - (step & 1)
        row = min(time_limit - step, len(actions)) - 1
        total = 0.0
        for state in range(state_count):
            mass = masses[current, state]
            if mass > 0:
                masses[current, state] = 0
                if mass > 1e-30:  # subnormal numbers are slow
                    total += mass
                    pair = state * action_count + actions[row, state]
                    visits[pair] += mass
                    for index in range(transitions.offsets[pair], transitions.offsets[pair + 1]):
                        next_state = np.uint32(transitions.next_states[index])
                        masses[following, next_state] += gamma * mass * transitions.probabilities[index]
        if total < 1e-15:
            return


def _get_transitions(model: Model) -> _Transitions:
    return _Transitions(model.offsets, model.next_states, model.probabilities)


def _get_horizon(model: Model, gamma: float) -> int:
    """Return the number of steps that count. A learner's discounted return continues past the time limit."""
    if gamma == 1:
        return model.time_limit
    affordable_count = max(model.time_limit, MAX_EXTRA_BACKUPS // (len(model.next_states) + len(model.amounts)))
    return min(affordable_count, min(MAX_EXTRA_STEPS, math.ceil(HORIZON_COUNT / (1 - gamma))) + model.time_limit)


def solve_model(model: Model, weights: Vector, tie_weights: Vector, gamma: float) -> Actions:
    """Return a policy that maximises `weights` and, among such policies, `tie_weights`.

    At a `gamma` of 1 it maximises an episode's total, and may depend on the step. Below 1 it maximises the
    discounted return without a time limit, as a learner does, and is stationary.
    """
    rewards = model.amounts @ np.column_stack([weights, tie_weights])
    scales = np.abs(rewards).max(axis=0)
    rewards /= np.where(scales > 0, scales, 1)
    iteration_count = _get_horizon(model, gamma)
    actions = np.zeros((iteration_count if gamma == 1 else 1, model.state_count), np.uint8)
    values = np.zeros((2, model.state_count, 2))
    used_count = get_kernel(_iterate_values)(
        _get_transitions(model), rewards, values, actions, float(gamma), iteration_count, model.can_terminate
    )
    return actions[:used_count]


def count_visits(model: Model, actions: Actions, gamma: float = 1.0) -> Vector:
    """Return the discounted expected number of times that the policy takes each pair."""
    masses = np.stack([model.start_probabilities, np.zeros(model.state_count)])
    visits = np.zeros(len(model.amounts))
    get_kernel(_propagate)(_get_transitions(model), actions, masses, visits, float(gamma), _get_horizon(model, gamma))
    return visits


def _find_ancestors(model: Model, is_allowed: NDArray[np.bool_], is_target: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return a mask of the states from which the allowed pairs can lead to an allowed target pair."""
    targets = np.unique(np.flatnonzero(is_allowed & is_target) // model.action_count)
    pairs = np.repeat(np.arange(len(is_allowed)), np.diff(model.offsets))
    edges = model.next_states[model.offsets[0] :][is_allowed[pairs]], pairs[is_allowed[pairs]] // model.action_count
    graph = csr_array((np.ones(len(edges[0])), edges), shape=(model.state_count, model.state_count))
    if not len(targets):
        return np.zeros(model.state_count, bool)
    return np.asarray(np.isfinite(dijkstra(graph, indices=targets, unweighted=True, min_only=True)))


def compute_stalled_fraction(model: Model, actions: Actions, weights: Vector) -> float:
    """Return the part of the time limit that a stationary policy spends where it could gain again, and never will."""
    has_gain = model.amounts @ weights > 0
    is_chosen = (np.arange(model.action_count) == actions[-1][:, None]).ravel()
    is_stalled = _find_ancestors(model, np.ones_like(is_chosen), has_gain) & ~_find_ancestors(
        model, is_chosen, has_gain
    )
    visits = count_visits(model, actions).reshape(model.state_count, -1)
    return float(visits[is_stalled].sum()) / model.time_limit
