"""What a fitness function pays for. It is probed with counterfactual rates, so it need not be a table of points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evolve.core.arrays import FloatArray
from fitness import Fitness, FitnessError, Points

MAX_PROBES = 32


def replace_rates(rates: FloatArray, events: Sequence[int], source: FloatArray) -> FloatArray:
    """Return `rates` with the columns `events` taken from `source`. The two arrays are broadcast."""
    return np.where(np.isin(np.arange(rates.shape[-1]), events), source, rates)


@dataclass(frozen=True)
class Scorer:
    """A fitness function, with the (policies, events) rates that were observed."""

    fitness: Fitness
    event_names: Sequence[str]
    observed: FloatArray

    def __call__(self, rates: FloatArray) -> FloatArray:
        """Score (..., events) rates. A counterfactual that the function cannot score gets NaN."""
        try:
            return self.fitness(self.event_names, rates)
        except FitnessError:
            return np.array(np.nan) if rates.ndim == 1 else np.array([self(row) for row in rates])

    @cached_property
    def _scorable(self) -> FloatArray:
        """A function need not be defined for a policy that no search returns, as when it divides by a rate of 0."""
        is_scorable = ~np.isnan(self(self.observed))
        return self.observed[is_scorable] if is_scorable.any() else self.observed

    @cached_property
    def minima(self) -> FloatArray:
        """Rates at which no event is paid. A Python function need not be defined below the observed ones."""
        lowest = self._scorable.min(axis=0)
        return np.asarray(np.minimum(lowest, 0) if isinstance(self.fitness, Points) else lowest)

    @cached_property
    def _mean_changes(self) -> FloatArray:
        probes = self._scorable[:: math.ceil(len(self._scorable) / MAX_PROBES)]
        maxima = self._scorable.max(axis=0)
        changes = [
            self(replace_rates(probes, [event], maxima)) - self(replace_rates(probes, [event], self.minima))
            for event in range(len(self.event_names))
        ]
        return np.asarray(np.nansum(changes, axis=1) / len(probes))

    @cached_property
    def directions(self) -> FloatArray:
        """For each event: 1 if more of it raises the score, -1 if it lowers the score, 0 if it has no weight."""
        return np.asarray(np.sign(self._mean_changes))

    @cached_property
    def weights(self) -> FloatArray:
        """A table's points. For a Python function, its mean slope across the observed range of each event."""
        if isinstance(self.fitness, Points):
            return np.array([float(self.fitness.points.get(name, 0)) for name in self.event_names])
        spreads = self._scorable.max(axis=0) - self.minima
        return np.asarray(self._mean_changes / np.where(spreads > 0, spreads, 1))

    @property
    def rewarded(self) -> list[int]:
        return list(map(int, np.flatnonzero(self.directions > 0)))

    @property
    def penalized(self) -> list[int]:
        return list(map(int, np.flatnonzero(self.directions < 0)))

    def compute_gain(self, rates: FloatArray, events: Sequence[int], source: FloatArray) -> FloatArray:
        """Return the score that `rates` would lose if `events` had the rates of `source`."""
        return self(rates) - self(replace_rates(rates, events, source))

    def compute_contribution(self, rates: FloatArray, events: Sequence[int] | None = None) -> FloatArray:
        """Return the score that comes from `events`; by default, from all rewarded events."""
        return self.compute_gain(rates, self.rewarded if events is None else events, self.minima)
