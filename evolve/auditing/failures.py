"""Complete tables of rates for the exploit checks, from calls that may have failed or omitted a metric."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evolve.core.arrays import BoolArray, FloatArray, compute_mean
from evolve.core.outcome import NamedRates, list_event_names, select_rates
from fitness import Fitness
from sim.support.errors import InputError


def find_failures(measured: NamedRates, fitnesses: Sequence[Fitness]) -> BoolArray:
    """Return a mask of the evaluations that one of `fitnesses` cannot score."""
    scores = (fitness(measured.event_names, measured.rates) for fitness in fitnesses)
    return np.asarray(np.isnan(sum(scores, np.zeros(measured.rates.shape[:-1]))))


@dataclass(frozen=True)
class FailureModel:
    """Gives a failed call the metrics of the worst measured one, so that a failure never improves a score.

    Attributes:
        fitnesses: The functions under which a call must have a score. For a metric that several read, the last
            decides.
        event_names: The metrics that every successful call had.
        rates: Array of shape (call_count, event_count), with the successful calls.
    """

    fitnesses: Sequence[Fitness]
    event_names: tuple[str, ...]
    rates: FloatArray

    @classmethod
    def create(cls, measurements: Sequence[NamedRates], fitnesses: Sequence[Fitness]) -> FailureModel:
        names = list_event_names(measurements)
        rates = np.concatenate(
            [select_rates(measured, names)[~find_failures(measured, fitnesses)] for measured in measurements]
        )
        if not len(rates):
            raise InputError(
                f"no call has a score under {' and '.join(fitness.name for fitness in fitnesses)}: see failures.csv"
            )
        is_complete = ~np.isnan(rates).any(axis=0)
        return cls(fitnesses, tuple(np.array(names)[is_complete].tolist()), rates[:, is_complete])

    def _compute_worst_rates(self, rates: FloatArray) -> FloatArray:
        worst = rates[0]
        is_omitted = np.eye(len(self.event_names), dtype=bool)
        for index, fitness in enumerate(self.fitnesses):
            row = rates[np.argmin(fitness(self.event_names, rates))]
            is_read = np.isnan(fitness(self.event_names, np.where(is_omitted, np.nan, row)))
            worst = np.where(is_read | (index == 0), row, worst)
        return np.asarray(worst)

    def complete_rates(self, measured: NamedRates) -> FloatArray:
        """Return the rates of `event_names` without any NaN."""
        rates = select_rates(measured, self.event_names)
        if not np.isnan(rates).any():
            return rates
        is_failed = find_failures(measured, self.fitnesses)
        rates = np.where(np.isnan(rates), compute_mean(self.rates, axis=0), rates)  # a metric that no function reads
        return np.where(
            is_failed[..., None], self._compute_worst_rates(np.vstack([self.rates, rates[~is_failed]])), rates
        )
