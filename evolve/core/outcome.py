"""What evaluations measured."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from evolve.core.arrays import FloatArray


class NamedRates(Protocol):
    """`rates` has shape (..., len(event_names))."""

    @property
    def event_names(self) -> tuple[str, ...]: ...

    @property
    def rates(self) -> FloatArray: ...


class Outcome(NamedTuple):
    """The results of any number of evaluations.

    Attributes:
        rates: Array of shape (..., event_count). NaN marks a metric that a call did not measure.
        shares: Array of shape (..., agent_count): the fraction of steps that each agent led.
        event_names: A world's events, or the metrics that these calls returned.
        model_rates: If `rates` are from a real environment, those of the same policies in its model.
    """

    rates: FloatArray
    shares: FloatArray
    event_names: tuple[str, ...]
    model_rates: FloatArray | None = None

    def map_arrays(self, function: Callable[[FloatArray], FloatArray]) -> Outcome:
        model_rates = None if self.model_rates is None else function(self.model_rates)
        return Outcome(function(self.rates), function(self.shares), self.event_names, model_rates)

    def select_vector(self, index: int | slice) -> Outcome:
        """Index the second axis of (trial_count, vector_count, ...) arrays."""
        return self.map_arrays(lambda values: values[:, index])


def select_rates(measured: NamedRates, event_names: Sequence[str]) -> FloatArray:
    """Return the rates with a column for each of `event_names`, which is NaN if `measured` lacks it."""
    if measured.event_names == tuple(event_names):
        return measured.rates
    padded = np.concatenate([measured.rates, np.full((*measured.rates.shape[:-1], 1), np.nan)], axis=-1)
    indices = {name: index for index, name in enumerate(measured.event_names)}
    return padded[..., [indices.get(name, -1) for name in event_names]]


def list_event_names(measurements: Iterable[NamedRates]) -> tuple[str, ...]:
    """Return the names that any of `measurements` has, in order of first appearance."""
    return tuple(dict.fromkeys(name for measured in measurements for name in measured.event_names))


def concatenate_outcomes(outcomes: Iterable[Outcome], axis: int = 0) -> Outcome:
    parts = list(outcomes)
    names = list_event_names(parts)
    rates = np.concatenate([select_rates(part, names) for part in parts], axis)
    shares = np.concatenate([part.shares for part in parts], axis)
    model_rates = [part.model_rates for part in parts if part.model_rates is not None]
    return Outcome(rates, shares, names, np.concatenate(model_rates, axis) if len(model_rates) == len(parts) else None)


def tabulate_metrics(metrics: Sequence[Mapping[str, float | None]], *shape: int) -> Outcome:
    """Return the outcome of some calls, with arrays of shape (*shape, ...); by default with a row for each call."""
    shape = shape or (len(metrics),)
    names = tuple(dict.fromkeys(name for call_metrics in metrics for name in call_metrics))
    rates = np.array([[call_metrics.get(name) for name in names] for call_metrics in metrics], float)
    return Outcome(rates.reshape(*shape, len(names)), np.empty((*shape, 0)), names)
