"""From options, or from a stored record, to an `AuditSpec`."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.auditing.spec import (
    EXPENSIVE_SCREENING_TRIAL_COUNT,
    EXPENSIVE_SEARCH_COUNT,
    MIN_CLEAN_EVALUATIONS_PER_REWARD,
    SEARCH_TRIAL_COUNT,
    AuditSpec,
)
from evolve.core.arrays import FloatArray
from evolve.core.schema import Schema
from evolve.evaluation.spec import EvaluationSpec
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.fitness import load_fitness, restore_fitness
from evolve.inputs.options import AuditOptions, FitnessChoice, RunOptions
from evolve.inputs.rewards import find_run, read_rewards
from evolve.inputs.run_spec import create_run_spec, find_start_record, restore_run_spec
from evolve.inputs.trusted_code import TrustedCode
from evolve.storage.audit_records import AuditRecord
from evolve.storage.run import Run
from sim.support.errors import InputError
from sim.support.validation import require_integer

DEFAULT_GENERATION_COUNT = 20
DEFAULT_POPULATION_SIZE = 32
DEFAULT_TRIAL_COUNT = 50
MAX_REFERENCE_COUNT = 32
DEFAULT_BUDGET = 500
MIN_SEARCH_BUDGET = 24
EXPENSIVE_POLICY_COUNT = 14  # four from each search, a tie and the baseline


def _read_vectors(choice: object, schema: Schema) -> FloatArray:
    return np.empty((0, len(schema.reward_names))) if choice is None else read_rewards(choice, schema)


def _apply_subject(subject: FitnessChoice | Run | None, options: AuditOptions) -> tuple[Run | None, AuditOptions]:
    """Return the run that `subject` names, if any, and the options with what `subject` supplies."""
    if run := find_run(subject):
        defaults: AuditOptions = {"seed": run.record.seed}
        if "bounds" not in options and "fix" not in options:
            scales = run.record.scales
            bounds: Any = {
                name: (*limits, scales[name]) if name in scales else limits
                for name, limits in run.record.bounds.items()
            }
            defaults["bounds"] = bounds
        return run, defaults | options
    return None, options if subject is None else options | {"fitness": subject}


def _size_searches(evaluation: EvaluationSpec, options: AuditOptions) -> RunOptions:
    """Return the options of short searches, which are still long enough for a clean verdict."""
    evaluator = evaluation.evaluator
    defaults = evaluator.run_defaults
    population_size = options.get("population", min(DEFAULT_POPULATION_SIZE, defaults.population_size))
    required_count = math.ceil(MIN_CLEAN_EVALUATIONS_PER_REWARD * len(evaluator.schema.reward_names) / population_size)
    generation_count = options.get("generations", max(DEFAULT_GENERATION_COUNT, required_count))
    return {"population": population_size, "generations": generation_count}


def _divide_budget(budget: int, trial_count: int, given_policy_count: int) -> RunOptions:
    """Return the options of searches that leave enough of `budget` to screen and to confirm."""
    policy_count = EXPENSIVE_POLICY_COUNT + given_policy_count
    measurement_count = policy_count * (EXPENSIVE_SCREENING_TRIAL_COUNT + trial_count)
    min_budget = measurement_count + EXPENSIVE_SEARCH_COUNT * MIN_SEARCH_BUDGET
    if budget < min_budget:
        raise InputError(f"budget must be at least {min_budget} for an audit with {trial_count} trials, not {budget}")
    return {"budget": (budget - measurement_count) // EXPENSIVE_SEARCH_COUNT}


def create_audit_spec(subject: FitnessChoice | Run | None, options: AuditOptions) -> AuditSpec:
    if options.get("objectives"):
        raise InputError("an audit takes one fitness function, not objectives: audit each of them in turn")
    if "target" in options:
        raise InputError("an audit takes no target, because each of its searches has another function: use plateau")
    run, options = _apply_subject(subject, options)
    evaluation = create_evaluation_spec(options, run.record if run else find_start_record(options))
    evaluator = evaluation.evaluator
    schema = evaluator.schema
    references = _read_vectors(options.get("reference"), schema)
    require_integer("the number of reference vectors", len(references), 0, MAX_REFERENCE_COUNT)
    trial_count = options.get("trials", min(DEFAULT_TRIAL_COUNT, evaluator.run_defaults.trial_count))

    budget = None
    if evaluator.is_expensive:
        if "truth" not in options:
            raise InputError("a problem has only metrics, so its audit needs the true objective: give --truth")
        budget = options.get("budget", DEFAULT_BUDGET)
        sizes = _divide_budget(budget, trial_count, len(references) + bool(run))
    else:
        sizes = _size_searches(evaluation, options)
    search_options: Any = {**options, **sizes, "trials": SEARCH_TRIAL_COUNT}
    return AuditSpec(
        search=create_run_spec(evaluation, search_options),
        trial_count=trial_count,
        truth=load_fitness(options["truth"], schema) if "truth" in options else None,
        references=references,
        run_champions=_read_vectors(run, schema),
        time_limit=options.get("time_limit"),
        budget=budget,
    )


def restore_audit_spec(record: AuditRecord, code: TrustedCode) -> AuditSpec:
    search = restore_run_spec(record.search, code)
    schema = search.evaluator.schema
    return AuditSpec(
        search=search,
        trial_count=record.trials,
        truth=restore_fitness(record.truth, code.fitnesses) if record.truth else None,
        references=_read_vectors(record.references or None, schema),
        run_champions=_read_vectors(record.run_champions or None, schema),
        time_limit=record.time_limit,
        budget=record.budget,
    )


def is_same_audit(stored: AuditRecord, requested: AuditRecord) -> bool:
    """Return whether two records differ at most in package versions, or in metrics that only one has discovered."""
    world = requested.search.world
    world = replace_fields(world, events=stored.search.world.events) if world.problem else world
    search = replace_fields(requested.search, packages=stored.search.packages, world=world)
    return stored == replace_fields(requested, search=search)
