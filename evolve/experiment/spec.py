"""Validated, immutable descriptions of a run and of a comparison."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec.structs import asdict
from msgspec.structs import replace as replace_fields

from evolve.core.arrays import FloatArray, normalize_rewards
from evolve.core.limits import MAX_BUDGET, MAX_OBJECTIVE_COUNT
from evolve.core.outcome import NamedRates
from evolve.evaluation.evaluator import Evaluator, get_package_versions
from evolve.evaluation.spec import EvaluationSpec
from evolve.search.base import Search
from evolve.search.space import SearchSpace
from evolve.search.user_search import create_search_record
from evolve.storage.records import (
    EQUAL_REWARDS_LABEL,
    FORMAT_VERSION,
    ComparisonRecord,
    HistoryRecord,
    RunRecord,
    StoppingRule,
    create_fitness_record,
)
from evolve.storage.run import Run
from fitness import Fitness, Points
from sim.support.errors import InputError
from sim.support.validation import require_integer

MAX_RACED_START_COUNT = 4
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


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Everything that determines a run's results."""

    evaluation: EvaluationSpec
    search_name: str
    search_class: type[Search]
    space: SearchSpace
    starts: FloatArray  # (start_count, reward_count)
    objectives: Sequence[Fitness]
    generation_count: int
    population_size: int
    trial_count: int  # held-out trials for each published vector
    budget: int | None = None  # which `generation_count` has been fitted to
    stopping: StoppingRule | None = None
    requested_window: int | None = None
    held_out_budget: int | None = None  # calls that the published vectors divide, if `trial_count` is a minimum
    history: HistoryRecord | None = None
    paths: Mapping[str, str] = field(default_factory=dict)  # by file name, for the command that reproduces the run

    def __post_init__(self) -> None:
        search = self.search_class
        name = self.search_name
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
        if len(self.starts) > self.population_size:
            raise InputError(f"start has {len(self.starts)} vectors, but population is only {self.population_size}")

    @property
    def evaluator(self) -> Evaluator:
        return self.evaluation.evaluator

    @property
    def window(self) -> int:
        """The most candidates that are proposed and have no result yet."""
        return self.requested_window or self.population_size

    def with_default_window(self, worker_count: int) -> RunSpec:
        """Unless the user has chosen a window, choose one that keeps `worker_count` workers busy."""
        if self.requested_window or not self.evaluator.is_expensive:
            return self
        calls_per_worker = max(1, WINDOW_PER_WORKER_AND_DOUBLING * math.log2(worker_count))
        window = self.population_size + round(calls_per_worker * (worker_count - 1))
        if self.budget:  # a search needs several windows in which to learn from its results
            window = min(window, max(self.population_size + worker_count, self.budget // MIN_WINDOW_COUNT))
        if not self.search_class.accepts_partial_generations:
            window = self.population_size * round(window / self.population_size)
        return replace(self, requested_window=window)

    def with_seed(self, seed: int) -> RunSpec:
        return replace(self, evaluation=replace(self.evaluation, seed=seed))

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

    def to_record(self) -> RunRecord:
        ranges = self.space.ranges
        evaluator_record = self.evaluator.to_record()
        packages = evaluator_record.packages | get_package_versions(*self.search_class.packages)
        return RunRecord(
            format=FORMAT_VERSION,
            seed=self.evaluation.seed,
            fitness=create_fitness_record(self.evaluation.fitness),
            search=self.search_name,
            search_code=create_search_record(self.search_class),
            generations=self.generation_count,
            population=self.population_size,
            trials=self.trial_count,
            objectives=[create_fitness_record(objective) for objective in self.objectives],
            bounds={name: (float(reward_range.low), float(reward_range.high)) for name, reward_range in ranges.items()},
            scales={
                name: reward_range.scale
                for name, reward_range in ranges.items()
                if reward_range.has_one_sign and reward_range.scale != "log"
            },
            budget=self.budget,
            stopping=self.stopping,
            starts=self.starts.tolist(),
            window=self.window if self.window > self.population_size else None,
            held_out_budget=self.held_out_budget,
            failure_score=self.evaluation.failure_score,
            history=self.history,
            paths=dict(self.paths),
            **asdict(replace_fields(evaluator_record, packages=packages)),
        )


@dataclass(frozen=True, kw_only=True)
class ComparisonSpec:
    """A comparison's record, with the code that it needs. The mappings are keyed by contender label."""

    record: ComparisonRecord
    run_specs: Mapping[str, Sequence[RunSpec]]
    scoring_functions: Sequence[Fitness]
    existing_runs: Mapping[str, Sequence[Run]] = field(default_factory=dict)  # to copy, in place of searching

    @property
    def evaluator(self) -> Evaluator:
        """The last contender's. The contenders share their world or problem, and therefore their baseline."""
        return list(self.run_specs.values())[-1][0].evaluator

    def validate(self) -> None:
        """Validate each distinct evaluator."""
        evaluators = {specs[0].evaluator.name: specs[0].evaluator for specs in self.run_specs.values()}
        for evaluator in evaluators.values():
            evaluator.validate()
