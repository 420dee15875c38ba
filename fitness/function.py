"""A fitness given as a Python function of the event rates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SCORE = 1e100  # keeps sums of squares finite


class FitnessError(ValueError):
    """A fitness function failed, or returned something other than a finite number."""


class MissingRateError(LookupError):
    """A fitness function read a rate that the evaluation did not measure. The argument is its name."""


@dataclass(frozen=True)
class Function:
    """A fitness that calls a Python function once for each trial.

    Attributes:
        name: The label in tables and records.
        function: Maps one trial's measured rates, by event name, to a score. It may raise `MissingRateError`.
        digest: A hash of the function's code.
    """

    name: str
    function: Callable[[dict[str, float]], object]
    digest: str

    def __call__(self, event_names: Sequence[str], rates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return scores of shape (...), given `rates` of shape (..., len(event_names)).

        The score is NaN where the function reads a rate that is NaN or absent.

        Raises:
            FitnessError: If `function` does not return a number of magnitude at most MAX_SCORE.
        """
        rows = rates.reshape(math.prod(rates.shape[:-1]), len(event_names))
        scores = (self._compute_score(dict(zip(event_names, row.tolist(), strict=True))) for row in rows)
        return np.fromiter(scores, np.float64).reshape(rates.shape[:-1])

    def find_missing_rate(self, rates: dict[str, float]) -> str | None:
        """Return the name of a rate that the function reads and `rates` lacks."""
        try:
            self.function(rates)
        except MissingRateError as error:
            return str(error.args[0])
        except FitnessError:  # it is reported when the rates are scored
            pass
        return None

    def _compute_score(self, rates: dict[str, float]) -> float:
        measured_rates = {name: rate for name, rate in rates.items() if not math.isnan(rate)}
        if not measured_rates:  # a failed evaluation
            return math.nan
        try:
            result = self.function(measured_rates)
        except MissingRateError:
            return math.nan
        score = convert_to_float(result)
        if not abs(score) <= MAX_SCORE:
            raise FitnessError(f"fitness {self.name} returned {result!r}, not a finite number, for {rates}")
        return score


def convert_to_float(value: Any) -> float:
    """Return the single real number in `value`, which may be an array, a tensor or DEAP's 1-tuple; otherwise NaN."""
    try:
        number = value if isinstance(value, Real) else np.asarray(value).item()
        return float(number) if isinstance(number, Real | Decimal) else math.nan
    except ValueError, OverflowError:
        return math.nan
