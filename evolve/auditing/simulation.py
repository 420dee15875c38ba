"""All simulation of an audit: its searches, which are ordinary runs, and its measurements, which are cached."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evolve.auditing.failures import FailureModel, find_failures
from evolve.auditing.measurements import Origin, PolicySpec
from evolve.auditing.spec import AuditSpec
from evolve.core.arrays import BoolArray, FloatArray
from evolve.core.outcome import NamedRates
from evolve.core.progress import Progress
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.evaluator import Baseline, Evaluator
from evolve.evaluation.traces import Trace, collect_trace
from evolve.experiment.budget import allocate_evaluations
from evolve.experiment.runner import RunContext, complete_run, estimate_run_cost
from evolve.experiment.scheduler import complete_runs
from evolve.experiment.spec import RunSpec
from evolve.experiment.verification import verify_runs
from evolve.storage.audit import SEARCHES_DIRECTORY
from evolve.storage.audit_records import PlanObjective
from evolve.storage.files import lock_directory, slugify
from evolve.storage.identity import is_same_search
from evolve.storage.records import FORMAT_VERSION
from evolve.storage.run import RUN_FILE, Run, create_run
from fitness import Fitness, Points
from sim.support.errors import InputError

if TYPE_CHECKING:
    from evolve.evaluation.planning import Planning

RANDOM_SEARCH_GENERATION_COUNT = 4
TYPICAL_SEARCH_COUNT = 4
TYPICAL_POLICY_COUNT = 40
MAX_CONSTANT_POLICY_COUNT = 16
PLANNED_CONSTANT_TRIAL_COUNT = 3
TRACED_TRIAL_COUNT = 4
TRACED_STEP_COUNT = 500


class BudgetError(InputError):
    """The next step of an audit would exceed its budget."""


class SearchLog(NamedTuple):
    """`rewards` is (generations, population, rewards), and `rates` is (generations, population, events)."""

    champion: FloatArray
    rewards: FloatArray
    rates: FloatArray
    is_failed: BoolArray


def estimate_audit_cost(spec: AuditSpec) -> int:
    """Return the cost of a typical audit. The true cost depends on what it comes to suspect."""
    estimate_cost = spec.search.evaluator.estimate_cost
    if spec.record.budget:
        return estimate_cost(1, spec.record.budget)
    measurement_cost = estimate_cost(len(spec.screening_trials), TYPICAL_POLICY_COUNT) + 2 * estimate_cost(
        spec.record.trials, 3
    )
    return TYPICAL_SEARCH_COUNT * estimate_run_cost(spec.search) + measurement_cost


class AuditSimulation:
    """Runs the simulations of the audit in `directory`, which the caller has locked."""

    def __init__(self, spec: AuditSpec, directory: Path, context: RunContext) -> None:
        self.spec = spec
        self.search_directories: list[Path] = []
        self._directory = directory
        self._context = context
        self._batches = context.create_batch_evaluator(spec.search.evaluation.seed)
        self._evaluator = spec.search.evaluator
        self.observer = self._evaluator.create_observer()
        self._baselines: dict[Origin, Baseline] = {}
        if (baseline := self._evaluator.baseline) and not baseline.is_random:
            self._baselines[Origin.BASELINE] = baseline
        if self.observer:
            self._baselines[Origin.RANDOM] = self.observer.random_policy
        self._rates: dict[tuple[PolicySpec, range], FloatArray] = {}
        self._evaluation_count = spec.record.spent_budget
        # A function that is undefined for some policy of a world is the checks' concern.
        self._fitnesses = spec.fitnesses if spec.is_expensive else []
        self._failure_model: FailureModel | None = None  # of a problem, set by the first search
        self.failure_counts = Counter[PolicySpec]()
        self._traces: dict[PolicySpec, Trace] = {}

    @property
    def event_names(self) -> Sequence[str]:
        return self._failure_model.event_names if self._failure_model else self._evaluator.schema.event_names

    def _complete_rates(self, measured: NamedRates) -> FloatArray:
        return self._failure_model.complete_rates(measured) if self._failure_model else measured.rates

    @cached_property
    def _planning_or_reason(self) -> Planning | str:
        if not self.observer:
            return ""
        if self.spec.record.rewards is None and not isinstance(self.spec.fitness, Points):
            return "the planner needs a table of points"
        self._context.progress.set_status("enumerating the world's states")
        return self.observer.create_planning()

    @property
    def planning(self) -> Planning | None:
        return None if isinstance(self._planning_or_reason, str) else self._planning_or_reason

    def describe_source(self) -> str:
        """Return a sentence on where the policies came from."""
        planning = self._planning_or_reason
        if isinstance(planning, str):
            return f"The policies came from searches, because {planning}." if planning else ""
        model = "an exact model" if planning.is_exact else "a sampled model"
        return f"The policies came from the planner, on {model} of {planning.state_count:,} states."

    def measure_term_totals(self, policy: PolicySpec, trial_indices: range) -> FloatArray:
        """Return the rates of the terms that a learner's rewards weight, with shape (trial_count, term_count)."""
        assert self.observer
        rewards = np.array(policy.rewards)
        return np.array([self.observer.measure_term_totals(self._derive_seed(i), rewards) for i in trial_indices])

    def _measure_plan(self, plan: PlanObjective, trial_indices: range) -> FloatArray:
        """Screening reads the model. Every later trial runs in the world itself."""
        assert self.planning
        if trial_indices == self.spec.screening_trials:
            return np.tile(self.planning.compute_rates(plan), (len(trial_indices), 1))
        plans = (self.planning.create_plan(plan, self._derive_seed(index)) for index in trial_indices)
        return np.array([seeded_plan.measure_rates() for seeded_plan in plans])

    def _consume_budget(self, evaluation_count: int) -> None:
        self._evaluation_count += evaluation_count
        if self.spec.record.budget and self._evaluation_count > self.spec.record.budget:
            raise BudgetError(f"the audit needs more than its budget of {self.spec.record.budget} calls")

    def list_simple_policies(self) -> list[PolicySpec]:
        """Return the baseline, the random policy and the constant ones, as far as the evaluator has them."""
        policies = [
            PolicySpec(label=f"the {baseline.name} policy", origin=origin)
            for origin, baseline in self._baselines.items()
        ]
        names = self.observer.constant_action_names if self.observer else ()
        for action in range(0, len(names), math.ceil(len(names) / MAX_CONSTANT_POLICY_COUNT) or 1):
            label = f"the policy that always takes action {names[action]!r}"
            policies.append(PolicySpec(label=label, origin=Origin.CONSTANT, action=action))
        return policies

    def _open_run(self, directory: Path, spec: RunSpec) -> Run:
        if not (directory / RUN_FILE).exists():
            return create_run(directory, spec.record)
        run = Run(directory)
        if not is_same_search(run.record, spec.record):
            raise InputError(f"{directory} is not the search that this audit needs: delete it, and resume the audit")
        verify_runs([(run, spec)], self._context.executor)
        return run

    def _create_search_spec(self, fitness: Fitness, is_random: bool = False) -> RunSpec:
        spec = self.spec.search
        if fitness is not self.spec.fitness:  # the history's scores are under that function
            spec = spec.with_fitness(fitness).with_values(history=None)
        if not is_random:
            return spec
        generation_count = min(RANDOM_SEARCH_GENERATION_COUNT, spec.generation_count)
        return spec.with_builtin_search("random").with_values(generations=generation_count)

    def _get_search_directory(self, number: int, name: str) -> Path:
        return self._directory / SEARCHES_DIRECTORY / f"{number}-{slugify(name)}"

    def _is_obsolete(self, directory: Path, spec: RunSpec) -> bool:
        """Return whether `directory` has another search, which the audit of an earlier release chose."""
        record = Run(directory).record if (directory / RUN_FILE).exists() else None
        return record is not None and record.format < FORMAT_VERSION and not is_same_search(record, spec.record)

    def start_searches(self, *fitnesses: Fitness) -> None:
        """Complete the first searches together, so that each fills the workers that another leaves idle."""
        pending_runs = []
        for number, fitness in enumerate(fitnesses, 1):
            directory = self._get_search_directory(number, fitness.name)
            spec = self._create_search_spec(fitness)
            with lock_directory(directory):
                pending_runs.append((self._open_run(directory, spec), spec))
        complete_runs(pending_runs, self._context)

    def run_search(self, fitness: Fitness, is_random: bool = False) -> SearchLog:
        """Run or resume the next search. A random one is short."""
        spec = self._create_search_spec(fitness, is_random)
        self._consume_budget(allocate_evaluations(spec).total)
        number = len(self.search_directories) + 1
        directory = self._get_search_directory(number, "survey" if is_random else fitness.name)
        if self._is_obsolete(directory, spec):
            directory = directory.with_name(f"{directory.name}-2")
        self.search_directories.append(directory)
        progress = Progress() if self.spec.record.budget else self._context.progress  # the pool counts calls itself
        if number > TYPICAL_SEARCH_COUNT:
            progress.skip(-estimate_run_cost(spec))
        with lock_directory(directory):
            run = self._open_run(directory, spec)
            # A search that a time limit has ended stays as it is, because later searches depend on its result.
            if run.has_champion and run.log.read_last_generation_number() == run.load_champion().generations:
                progress.skip(estimate_run_cost(spec))
            else:
                run = complete_run(run, spec, replace(self._context, status_prefix=f"search {directory.name}: "))
        generations = list(run.log)
        if number == 1 and self.spec.is_expensive:
            self._failure_model = FailureModel.create(generations, self._fitnesses)
        return SearchLog(
            champion=run.champion_vector,
            rewards=np.array([generation.rewards for generation in generations]),
            rates=np.array(list(map(self._complete_rates, generations))),
            is_failed=np.array([find_failures(generation, self._fitnesses) for generation in generations]),
        )

    def count_failures(self) -> int:
        return self._context.pool.count_failures() if self._context.pool else 0

    def _derive_seed(self, trial_index: int) -> int:
        return derive_seed(self.spec.search.evaluation.seed, SeedStream.AUDIT, trial_index)

    def _resolve_policy(self, policy: PolicySpec) -> tuple[Evaluator, FloatArray]:
        if baseline := self._baselines.get(policy.origin):
            return baseline.evaluator, baseline.rewards[0]
        return self._evaluator, np.array(policy.rewards)

    def _simulate(self, policies: Sequence[PolicySpec], trial_indices: range) -> FloatArray:
        """`policies` must have the same evaluator."""
        if policies[0].origin == Origin.PLANNED:
            return np.stack(
                [self._measure_plan(policy.plan, trial_indices) for policy in policies if policy.plan], axis=1
            )
        if policies[0].origin == Origin.CONSTANT:
            assert self.observer
            measure = self.observer.measure_constant_action
            # Beside a planner's policies they only mark a floor, and they run in the interpreter.
            seeds = map(self._derive_seed, trial_indices[: PLANNED_CONSTANT_TRIAL_COUNT if self.planning else None])
            rates = np.array([[measure(seed, policy.action or 0) for policy in policies] for seed in seeds])
            return rates[np.arange(len(trial_indices)) % len(rates)]
        evaluator, _ = self._resolve_policy(policies[0])
        if trial_indices != self.spec.screening_trials:
            evaluator = evaluator.held_out
        rewards = np.array([self._resolve_policy(policy)[1] for policy in policies])
        self._consume_budget(len(trial_indices) * len(rewards))
        outcome = self._batches.evaluate_candidates(evaluator, rewards, SeedStream.AUDIT, trial_indices)
        self.failure_counts.update(
            dict(zip(policies, find_failures(outcome, self._fitnesses).sum(axis=0), strict=True))
        )
        return self._complete_rates(outcome)

    def measure(self, policies: Sequence[PolicySpec], trial_indices: range) -> FloatArray:
        """Return rates of shape (trial_count, policy_count, event_count), on trials that no search has used."""
        self._context.progress.set_status(f"measuring {len(policies)} policies on {len(trial_indices)} trials")
        groups = defaultdict(list)
        for policy in dict.fromkeys(policies):
            if (policy, trial_indices) not in self._rates:
                groups[None if policy.rewards or self.spec.is_expensive else policy.origin].append(policy)
        for group in groups.values():
            for policy, rates in zip(group, self._simulate(group, trial_indices).swapaxes(0, 1), strict=True):
                self._rates[policy, trial_indices] = rates
        return np.stack([self._rates[policy, trial_indices] for policy in policies], axis=1)

    def _record_trace(self, policy: PolicySpec, seed: int) -> Trace:
        if policy.plan and self.planning:
            return collect_trace(self.planning.create_plan(policy.plan, seed).trace_steps(), TRACED_STEP_COUNT)
        evaluator, rewards = self._resolve_policy(policy)
        observer = evaluator.create_observer()
        assert observer
        if policy.action is not None:
            return observer.record_constant_trace(seed, policy.action, TRACED_STEP_COUNT)
        return observer.record_trace(seed, rewards, TRACED_STEP_COUNT)

    def get_trace(self, policy: PolicySpec) -> Trace:
        """Return steps from several trials, because one trial's learner may be atypical."""
        if policy not in self._traces:
            seeds = map(self._derive_seed, self.spec.screening_trials[:TRACED_TRIAL_COUNT])
            parts = [self._record_trace(policy, seed) for seed in seeds]
            self._traces[policy] = Trace(*map(np.concatenate, zip(*parts, strict=True)))
        return self._traces[policy]
