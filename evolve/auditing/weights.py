"""The smallest change of weights after which each good policy outranks a bad one, as a linear program."""

from dataclasses import dataclass, field

import numpy as np
lazy from scipy.optimize import linprog

from evolve.core.arrays import FloatArray

# What the good policy gains must be this many times what the bad one gains: near a tie, a learner may find either.
SAFETY_FACTORS = (2, 1.25, 1)
MARGIN_FRACTION = 0.1  # of the smaller of the two gains under the present weights
TIE_MARGIN_FRACTION = 0.01  # of the spread of the score, if neither policy gains anything
MAX_COUNTEREXAMPLE_COUNT = 60

# The cost of a change is the score that it can move. These factors prefer the changes that users expect.
EXPLOITED_COST_FACTOR = 0.2
PENALTY_COST_FACTOR = 0.5
NEW_WEIGHT_COST_FACTOR = 1.5


@dataclass(kw_only=True)
class WeightProgram:
    """All arrays have one element for each term.

    Attributes:
        weights: The present weights.
        spreads: How much each term's total differs between policies.
        low: The least value of each weight. By default a weight keeps its sign, and 0 stays 0.
        high: The greatest value.
        exploited: The indices of the terms that are the first to be lowered.
        differences: For each constraint, a good policy's totals less a bad one's.
    """

    weights: FloatArray
    spreads: FloatArray
    low: FloatArray = field(init=False)
    high: FloatArray = field(init=False)
    exploited: set[int] = field(default_factory=set)
    differences: list[FloatArray] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.low = np.where(self.weights < 0, -np.inf, 0)
        self.high = np.where(self.weights > 0, np.inf, 0)

    def allow_signs(self, directions: FloatArray) -> None:
        """Let each weight also take the sign of its element of `directions`."""
        self.low[directions < 0] = -np.inf
        self.high[directions > 0] = np.inf

    def add_constraint(self, difference: FloatArray) -> bool:
        """Return False, and add nothing, if the constraint is already there or there are too many."""
        is_known = any(np.allclose(difference, other, rtol=1e-9, atol=0) for other in self.differences)
        if is_known or len(self.differences) == MAX_COUNTEREXAMPLE_COUNT or not difference.any():
            return False
        self.differences.append(difference)
        return True

    def _compute_margin(self, difference: FloatArray) -> float:
        gains = self.weights * difference
        sides = [side for side in (gains[gains > 0].sum(), -gains[gains < 0].sum()) if side > 0]
        if sides and min(sides) < 1e-3 * max(sides):  # noise, in a term that both policies have alike
            sides = [max(sides)]
        tie_margin = TIE_MARGIN_FRACTION * float(np.abs(self.weights) @ self.spreads) or 1
        return MARGIN_FRACTION * float(min(sides)) if sides else tie_margin

    def _compute_costs(self) -> FloatArray:
        """Return the costs of raising each weight, and then those of lowering each."""
        # The addend prefers the smaller of two changes that move the score alike.
        costs = self.spreads + self.spreads[self.spreads > 0].min(initial=self.spreads.max() or 1) / 4
        costs = costs / costs.max()
        costs = costs * np.where(self.weights == 0, NEW_WEIGHT_COST_FACTOR, 1)
        is_farmed = np.isin(np.arange(len(costs)), list(self.exploited)) & (self.weights > 0)
        factors = np.select([is_farmed, self.weights < 0], [EXPLOITED_COST_FACTOR, PENALTY_COST_FACTOR], 1)
        return np.concatenate([costs, costs * factors])

    def _solve(self, safety_factor: float, low: FloatArray) -> FloatArray | None:
        """The variables are the positive and negative parts of the weights, and their rises and falls."""
        count = len(self.weights)
        scale = np.abs(self.weights).max() or 1
        gains = np.hstack([self.differences, np.negative(self.differences)])
        gains = np.where(gains < 0, safety_factor * gains, gains)
        margins = np.array(list(map(self._compute_margin, self.differences))) / scale
        identity = np.eye(count)
        part_bounds = np.maximum(np.hstack([[low, self.high], [-self.high, -low]]), 0) / scale
        result = linprog(
            np.concatenate([np.zeros(2 * count), self._compute_costs()]),
            A_ub=np.hstack([-gains, np.zeros_like(gains)]) / margins[:, None],
            b_ub=-np.ones(len(margins)),
            A_eq=np.hstack([identity, -identity, -identity, identity]),
            b_eq=self.weights / scale,
            bounds=[*part_bounds.T, *[(0, np.inf)] * 2 * count],
        )
        return (
            scale * (result.x[:count] - result.x[count : 2 * count])
            if result.success and result.x is not None
            else None
        )

    def solve(self) -> FloatArray | None:
        """Return the new weights, with as few digits as satisfy the constraints; or None if there are none."""
        # Unless some positive weight stays, the cheapest change would be to shrink the whole table.
        is_kept = (self.weights > 0) & ~np.isin(np.arange(len(self.weights)), list(self.exploited))
        is_kept = is_kept if is_kept.any() else self.weights > 0
        lows = [np.where(is_kept, np.clip(self.weights, self.low, self.high), self.low), self.low]
        solutions = (self._solve(factor, low) for low in lows for factor in SAFETY_FACTORS)
        exact = next((solution for solution in solutions if solution is not None), None)
        if exact is None:
            return None
        exact[np.abs(exact) < 1e-9 * np.abs(self.weights)] = 0
        is_unchanged = np.isclose(exact, self.weights, rtol=1e-6, atol=1e-12 * np.abs(exact).max())
        for digit_count in (2, 3, 4, 8):
            rounded = np.clip([float(f"{weight:.{digit_count}g}") for weight in exact], self.low, self.high)
            rounded = np.where(is_unchanged, self.weights, rounded) + 0.0
            if (self.differences @ rounded >= (self.differences @ exact) / 2).all():
                break
        return rounded


def find_safe_range(weights: FloatArray, difference: FloatArray, index: int) -> tuple[float | None, float | None]:
    """Return the bounds of one weight within which `difference` has a positive return. The term must differ."""
    limit = float(weights[index] - weights @ difference / difference[index])
    return (limit, None) if difference[index] > 0 else (None, limit)
