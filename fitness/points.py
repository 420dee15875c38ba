"""A fitness that is linear in the event rates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Points:
    """A weighted sum of event rates.

    Attributes:
        name: The label in tables and records.
        points: The weight of each event, by name. Other events have weight 0.
    """

    name: str
    points: Mapping[str, float]

    def __call__(self, event_names: Sequence[str], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return scores of shape (...), given `rates` of shape (..., len(event_names)).

        The score is NaN where a rate with a weight is NaN or absent, and where no rate was measured.
        """
        is_scorable = all(event in event_names for event, weight in self.points.items() if weight)
        scores = np.where(is_scorable & ~np.isnan(rates).all(axis=-1), 0.0, np.nan)
        # The rounding of a matrix product would depend on the batch's shape.
        for index, event in enumerate(event_names):
            if weight := self.points.get(event):
                scores += weight * rates[..., index]
        return scores

    def find_missing_rate(self, rates: Mapping[str, float]) -> str | None:
        """Return the name of a rate that has a weight, and that `rates` lacks."""
        return next((event for event, weight in self.points.items() if weight and event not in rates), None)

    def with_points(self, name: str, points: Mapping[str, float]) -> Points:
        """Return a copy called `name`, in which `points` overrides the weights of its events."""
        return Points(name=name, points={**self.points, **points})
