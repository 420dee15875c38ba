"""A user's own training function, as something to tune."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evolve.core.ranges import Scale


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A training function, and the rewards to tune for it. docs/problems.md is the guide.

    Attributes:
        evaluate: `evaluate(rewards, seed)` trains with these rewards and this seed, and returns a number for each
            metric that it measures. `rewards` is a dict by name, and `seed` is below 2**31.
        rewards: For each reward or hyperparameter, `(low, high)` or `(low, high, scale)`. The scale is "log" or
            "linear". By default it is "log" if the bounds have one sign, and "linear" otherwise.
        points: The default fitness: a weight for each metric that counts.
        baseline: The present value of each reward. It is raced, and reported beside the champion.
    """

    evaluate: Callable[[dict[str, float], int], Mapping[str, Any]]
    rewards: Mapping[str, tuple[float, float] | tuple[float, float, Scale]]
    points: Mapping[str, float] = field(default_factory=dict)
    baseline: Mapping[str, float] | None = None
