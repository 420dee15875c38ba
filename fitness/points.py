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
        """Return scores of shape (...), given `rates` of shape (..., len(event_names))."""
        scores = np.zeros(rates.shape[:-1])
        # The rounding of a matrix product would depend on the batch's shape.
        for index, event in enumerate(event_names):
            scores += self.points.get(event, 0) * rates[..., index]
        return scores

    def with_points(self, name: str, points: Mapping[str, float]) -> Points:
        """Return a copy called `name`, in which `points` overrides the weights of its events."""
        return Points(name=name, points={**self.points, **points})
