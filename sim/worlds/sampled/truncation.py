"""Interpretation of `truncated`, which can mean a time limit or any other end of an episode."""

import math
from collections import Counter
from typing import NamedTuple

from sim.model.world import MAX_TIME_LIMIT

MIN_DEFAULT_TIME_LIMIT = 1000  # of the model only, if the environment has none
MAX_COINCIDENCE_PROBABILITY = 1e-6


class SampledTransition(NamedTuple):
    state: int
    action: int
    next_state: int
    terminal: bool
    values: tuple[float, ...]

    @property
    def edge(self) -> tuple[int, int, int]:
        return self.state, self.action, self.next_state


class Truncation(NamedTuple):
    """The last step of a truncated episode. `transition.terminal` is the environment's `terminated`."""

    transition: SampledTransition
    episode_length: int


def _count_edges(transitions: Counter[SampledTransition], terminal: bool) -> Counter[tuple[int, int, int]]:
    counts: Counter[tuple[int, int, int]] = Counter()
    for transition, count in transitions.items():
        if transition.terminal == terminal:
            counts[transition.edge] += count
    return counts


def infer_time_limit(
    transitions: Counter[SampledTransition], truncations: list[Truncation], max_length: int, declared_limit: int | None
) -> int:
    """Return the model's time limit, given the untruncated `transitions` and the longest episode's length.

    `max_length` is a time limit if the truncations at that length are too improbable at their edges' overall rates.
    """
    continued = _count_edges(transitions, terminal=False)
    truncated = Counter(truncation.transition.edge for truncation in truncations)
    last_edges = [transition.edge for transition, length in truncations if length == max_length]
    probability = math.prod(truncated[edge] / (truncated[edge] + continued[edge]) for edge in last_edges)
    if probability < MAX_COINCIDENCE_PROBABILITY:
        return max_length
    if declared_limit is not None and declared_limit >= max_length:
        return min(declared_limit, MAX_TIME_LIMIT)
    return min(max(MIN_DEFAULT_TIME_LIMIT, 2 * max_length), MAX_TIME_LIMIT)


def resolve_truncations(
    transitions: Counter[SampledTransition], truncations: list[Truncation], time_limit: int
) -> list[SampledTransition]:
    """Return the truncated steps as transitions of the model.

    Before the time limit, a truncation ends the score as a terminal state does. At the limit, some environments set
    `terminated` too: it is ignored for an edge that always continued at other times.
    """
    nonterminal_edges = _count_edges(transitions, terminal=False).keys() - _count_edges(transitions, terminal=True)
    return [
        transition._replace(
            terminal=length < time_limit or (transition.terminal and transition.edge not in nonterminal_edges)
        )
        for transition, length in truncations
    ]
