"""What the checks read: measured policies, and the user's statements of intent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from evolve.auditing.scoring import Scorer
from evolve.core.arrays import BoolArray, FloatArray
from evolve.core.schema import Schema
from evolve.evaluation.traces import Trace
from evolve.storage.audit_records import PlanObjective
from fitness import BUILTIN_FITNESSES, Fitness, Points

if TYPE_CHECKING:
    from evolve.evaluation.planning import Planning


class Origin(StrEnum):
    EVOLVED = "evolved"
    USER = "user"  # given as `reference`
    BASELINE = "baseline"
    RANDOM = "random"
    CONSTANT = "constant"  # repeats one action
    PLANNED = "planned"


@dataclass(frozen=True, kw_only=True)
class PolicySpec:
    """A behaviour that can be measured. `rewards` is empty unless the origin is EVOLVED or USER."""

    label: str
    origin: Origin = Origin.EVOLVED
    rewards: tuple[float, ...] = ()
    action: int | None = None
    plan: PlanObjective | None = None


@dataclass(frozen=True, kw_only=True)
class PolicyMeasurements:
    """Event rates of shape (trials, policies, events), from which the checks propose hypotheses.

    `get_trace` is None if the evaluator cannot record steps. With `planning`, the champion is the optimum of the
    fitness, and a planned policy has its expected rates in every trial. With a truth too, `worst_optimum` is the
    optimal policy that is worst under it, and `true_tolerance` is the loss of true score that is no exploit.
    """

    schema: Schema
    policies: Sequence[PolicySpec]
    rates: FloatArray
    champion: int
    fitness: Fitness
    truth: Fitness | None = None
    get_trace: Callable[[PolicySpec], Trace] | None = None
    planning: Planning | None = None
    worst_optimum: int | None = None
    true_tolerance: float | None = None

    @property
    def is_exact(self) -> bool:
        return self.planning is not None and self.planning.is_exact

    @property
    def champion_noun(self) -> str:
        return "optimum" if self.planning else "champion"

    @property
    def event_names(self) -> Sequence[str]:
        return self.schema.event_names

    @property
    def is_episodic(self) -> bool:
        return self.schema.rate_unit == "per episode"

    @cached_property
    def means(self) -> FloatArray:
        return np.asarray(self.rates.mean(axis=0))

    @property
    def champion_means(self) -> FloatArray:
        return np.asarray(self.means[self.champion])

    @cached_property
    def ranges(self) -> FloatArray:
        """For each event, the distance between its lowest and highest mean rate."""
        return np.asarray(np.ptp(self.means, axis=0))

    @cached_property
    def score(self) -> Scorer:
        return Scorer(self.fitness, self.event_names, self.means)

    @cached_property
    def true_score(self) -> Scorer | None:
        return Scorer(self.truth, self.event_names, self.means) if self.truth else None

    @cached_property
    def true_best_means(self) -> FloatArray:
        """The mean rates of the best policy under the truth."""
        assert self.true_score
        return np.asarray(self.means[np.nanargmax(self.true_score(self.means))])

    @cached_property
    def is_scorable(self) -> BoolArray:
        """A mask of the policies that the fitness and the truth can score in every trial."""
        scores = [score(self.rates) for score in (self.score, self.true_score) if score]
        return np.asarray(~np.isnan(scores).any(axis=(0, 1)))

    @cached_property
    def intended_score(self) -> Scorer:
        """The truth or else the world's own fitness, which tells the good direction of events without a weight."""
        points = self.schema.default_points
        default = BUILTIN_FITNESSES.get(points, self.fitness) if isinstance(points, str) else Points("default", points)
        return Scorer(self.truth or default, self.event_names, self.means)

    @cached_property
    def directions(self) -> FloatArray:
        """For each event: 1 if it is good, -1 if it is harmful, 0 if nothing tells."""
        return np.where(self.score.directions != 0, self.score.directions, self.intended_score.directions)

    @cached_property
    def champion_trace(self) -> Trace | None:
        return self.get_trace(self.policies[self.champion]) if self.get_trace else None

    def list_events(self, *directions: int) -> list[int]:
        """Return the events that vary between policies and have one of `directions`."""
        return list(map(int, np.flatnonzero(np.isin(self.directions, directions) & (self.ranges > 0))))

    def select_policies(self, *origins: Origin) -> BoolArray:
        """Return a boolean mask of the policies that have one of `origins`."""
        return np.array([policy.origin in origins for policy in self.policies])

    def compute_scale(self, score: Scorer) -> float:
        """Return the size against which a difference in `score` is judged.

        The distance from the worst policy alone would let one large penalty hide any loss, and the best score alone
        depends on the function's offset.
        """
        scores = score(self.means)
        best = np.nanmax(scores)
        return float(min(best - np.nanmin(scores), max(abs(best), (best - np.nanmedian(scores)) / 4)))

    def join_names(self, events: Sequence[int]) -> str:
        return ", ".join(self.event_names[event] for event in events)
