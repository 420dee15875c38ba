"""A user's own training function, as something to tune. Each call's process imports this module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evolve.core.ranges import Categorical, Integer, Scale, Value


@dataclass(frozen=True, kw_only=True)
class CallContext:
    """The optional third argument of a problem's `evaluate`.

    Attributes:
        output_directory: An absolute directory of this call's own, for models and other files. It holds the call's log.
        worker_index: A number from 0, which no other running call has.
    """

    output_directory: Path
    worker_index: int


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A training function, and the rewards to tune for it. docs/problems.md is the guide.

    Attributes:
        evaluate: `evaluate(rewards, seed)` or `evaluate(rewards, seed, context)` trains with these rewards and this
            seed, and returns a number for each metric that it measures. `rewards` is a dict by name, `seed` is below
            2**31, and `context` is a `CallContext`.
        rewards: For each reward or hyperparameter, `(low, high)`, `(low, high, scale)`, an `Integer` or a
            `Categorical`. The scale is "log" or "linear". By default it is "log" if the bounds have one sign.
        points: The default fitness: a weight for each metric that counts.
        baseline: The present value of each reward. It is raced, and reported beside the champion.
        terms: For each reward that weights a term of the training reward, the metric that holds the term's
            unweighted total, after a minus sign if the reward subtracts the term. The audit reads them.
        name: The title of reports. By default it is the name of the file.
        reuse_process: Whether a process makes many calls, which saves a cheap function the time of its imports. State
            that one call leaves behind then reaches the next.

    Example:
        >>> problem = Problem(
        ...     evaluate=lambda rewards, seed: {"success": 1 - abs(rewards["speed"] - 0.3)},
        ...     rewards={"speed": (0.01, 1), "layers": Integer(1, 4)},
        ...     points={"success": 1},
        ... )
    """

    evaluate: Callable[..., Mapping[str, Any]]
    rewards: Mapping[str, tuple[float, float] | tuple[float, float, Scale] | Integer | Categorical]
    points: Mapping[str, float] = field(default_factory=dict)
    baseline: Mapping[str, Value] | None = None
    terms: Mapping[str, str] = field(default_factory=dict)
    name: str | None = None
    reuse_process: bool = False
