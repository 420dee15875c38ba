"""Validated, immutable descriptions of a run and of a comparison."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import asdict
from msgspec.structs import replace as replace_fields

from evolve.core.arrays import FloatArray, normalize_rewards
from evolve.core.limits import MAX_BUDGET, MAX_OBJECTIVE_COUNT
from evolve.core.outcome import NamedRates
from evolve.core.ranges import Range
from evolve.evaluation.evaluator import Evaluator, get_package_versions
from evolve.evaluation.spec import EvaluationSpec
from evolve.search import load_search
from evolve.search.base import Search
from evolve.search.space import SearchSpace
from evolve.search.user_search import create_search_record
from evolve.storage.records import (
    EQUAL_REWARDS_LABEL,
    FORMAT_VERSION,
    ComparisonRecord,
    RunRecord,
    create_fitness_record,
)
from evolve.storage.run import Run
from fitness import Fitness, Points
from sim.support.errors import InputError
from sim.support.validation import require_integer

MAX_RACED_START_COUNT = 4
BOUND_MARGIN = 2  # the factor between a widened bound and the reward that it must cover
# The longest of n calls grows with log n, and the window must hold work for the others until it ends.
WINDOW_PER_WORKER_AND_DOUBLING = 0.65
MIN_WINDOW_COUNT = 6


def get_control_rewards(evaluation: EvaluationSpec) -> FloatArray:
    """Return the vectors that need no search: equal rewards and, where they are a reward vector, the points."""
    schema = evaluation.evaluator.schema
    vectors = np.ones((int(schema.is_scale_invariant), len(schema.reward_names)))
    if schema.rewards_weight_events and isinstance(evaluation.fitness, Points):
        points = np.array([evaluation.fitness.points.get(event, 0.0) for event in schema.event_names])
        points = points if schema.allows_negative_rewards else points.clip(min=0)
        if points.any():
            vectors = np.vstack([vectors, normalize_rewards(points)])
    return vectors


def get_default_ranges(evaluation: EvaluationSpec, starts: FloatArray) -> dict[str, Range]:
    """Return the default ranges, widened to hold `starts` and the controls. A problem's own ranges stay."""
    schema = evaluation.evaluator.schema
    if not schema.is_scale_invariant:
        return dict(schema.default_ranges)
    vectors = np.vstack([starts, get_control_rewards(evaluation)])
    columns = zip(schema.default_ranges.items(), vectors.T.tolist(), strict=True)
    return {name: reward_range.widen(values, BOUND_MARGIN) for (name, reward_range), values in columns}


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """A run's record, with the code that it describes."""

    record: RunRecord
    evaluation: EvaluationSpec
    search_class: type[Search]
    space: SearchSpace
    objectives: Sequence[Fitness]

    @classmethod
    def create(
        cls,
        values: Mapping[str, Any],
        evaluation: EvaluationSpec,
        search_class: type[Search],
        space: SearchSpace,
        objectives: Sequence[Fitness] = (),
    ) -> RunSpec:
        """`values` has the fields of the record that the other arguments do not determine."""
        evaluator_fields = evaluation.evaluator.get_record_fields()
        described = evaluator_fields | {
            "format": FORMAT_VERSION,
            "packages": evaluator_fields["packages"] | get_package_versions(*search_class.packages),
            "seed": evaluation.seed,
            "fitness": create_fitness_record(evaluation.fitness),
            "failure_score": evaluation.failure_score,
            "search_code": create_search_record(search_class),
            "objectives": list(map(create_fitness_record, objectives)),
            "bounds": {name: (float(bounds.low), float(bounds.high)) for name, bounds in space.ranges.items()},
            "scales": {
                name: bounds.scale
                for name, bounds in space.ranges.items()
                if bounds.has_one_sign and bounds.scale != "log"
            },
        }
        record = RunRecord(**{**values, **described})
        return cls(record=record, evaluation=evaluation, search_class=search_class, space=space, objectives=objectives)

    def __post_init__(self) -> None:
        search = self.search_class
        name = self.record.search
        if search.is_multi_objective:
            require_integer(f"the number of objectives for {name}", len(self.objectives), 2, MAX_OBJECTIVE_COUNT)
        elif self.objectives:
            raise InputError(f"objectives need a multi-objective search such as --search nsga2, not {name}")
        objective_names = [objective.name for objective in self.objectives]
        if len(set(objective_names)) < len(objective_names):
            raise InputError(f"objectives must have distinct names, not {', '.join(objective_names)}")
        require_integer(
            f"population for {name}", self.population_size, search.min_population_size, search.max_population_size
        )
        require_integer("window", self.window, self.population_size, MAX_BUDGET)
        if len(self.record.starts) > self.population_size:
            raise InputError(
                f"start has {len(self.record.starts)} vectors, but population is only {self.population_size}"
            )

    @property
    def evaluator(self) -> Evaluator:
        return self.evaluation.evaluator

    @property
    def generation_count(self) -> int:
        return self.record.generations

    @property
    def population_size(self) -> int:
        return self.record.population

    @property
    def window(self) -> int:
        """The most candidates that are proposed and have no result yet."""
        return self.record.window or self.population_size

    @cached_property
    def starts(self) -> FloatArray:
        return np.reshape(np.array(self.record.starts, float), (-1, len(self.space.ranges)))

    @property
    def searches(self) -> list[RunSpec]:
        return [self]

    @property
    def fitnesses(self) -> list[Fitness]:
        return [self.evaluation.fitness, *self.objectives]

    def with_values(self, **fields: Any) -> RunSpec:
        """Change fields of the record that describe no code."""
        return replace(self, record=replace_fields(self.record, **fields))

    def with_seed(self, seed: int) -> RunSpec:
        return replace(self.with_values(seed=seed), evaluation=replace(self.evaluation, seed=seed))

    def with_fitness(self, fitness: Fitness) -> RunSpec:
        spec = self.with_values(fitness=create_fitness_record(fitness))
        return replace(spec, evaluation=replace(self.evaluation, fitness=fitness))

    def with_builtin_search(self, name: str) -> RunSpec:
        values = asdict(self.record) | {"search": name}
        return self.create(values, self.evaluation, load_search(name), self.space, self.objectives)

    def choose_window(self, worker_count: int) -> int:
        """Return a window that keeps `worker_count` workers busy."""
        if not self.evaluator.is_expensive:
            return self.population_size
        calls_per_worker = max(1, WINDOW_PER_WORKER_AND_DOUBLING * math.log2(worker_count))
        window = self.population_size + round(calls_per_worker * (worker_count - 1))
        if budget := self.record.budget:  # a search needs several windows in which to learn from its results
            window = min(window, max(self.population_size + worker_count, budget // MIN_WINDOW_COUNT))
        if self.search_class.accepts_partial_generations:
            return window
        return self.population_size * round(window / self.population_size)

    def get_controls(self, ranked_starts: FloatArray) -> FloatArray:
        """Return the vectors that race beside the finalists: the best starts, and those that need no search."""
        controls = self.space.scale_into_bounds(get_control_rewards(self.evaluation))
        baseline = self.evaluator.baseline
        if baseline and baseline.evaluator is self.evaluator:
            controls.append(baseline.rewards)
        return np.vstack([ranked_starts[:MAX_RACED_START_COUNT], *controls])

    def get_reference_rewards(self) -> dict[str, FloatArray]:
        """Return the vectors that are published beside the champion and the baseline, by label."""
        schema = self.evaluator.schema
        return {EQUAL_REWARDS_LABEL: np.ones(len(schema.reward_names))} if schema.is_scale_invariant else {}

    def compute_objectives(self, measured: NamedRates) -> FloatArray:
        """Map rates of shape (..., event_count) to (..., objective_count)."""
        return np.stack([objective(measured.event_names, measured.rates) for objective in self.objectives], axis=-1)


@dataclass(frozen=True, kw_only=True)
class ComparisonSpec:
    """A comparison's record, with the code that it needs. The mappings are keyed by contender label."""

    record: ComparisonRecord
    run_specs: Mapping[str, Sequence[RunSpec]]
    scoring_functions: Sequence[Fitness]
    existing_runs: Mapping[str, Sequence[Run]] = field(default_factory=dict)  # to copy, in place of searching

    @property
    def searches(self) -> list[RunSpec]:
        return [specs[0] for specs in self.run_specs.values()]

    @property
    def evaluator(self) -> Evaluator:
        """The last contender's. The contenders share their world or problem, and therefore their baseline."""
        return self.searches[-1].evaluator

    @property
    def fitnesses(self) -> list[Fitness]:
        return [*self.scoring_functions, *(objective for spec in self.searches for objective in spec.objectives)]
