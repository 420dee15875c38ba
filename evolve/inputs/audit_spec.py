"""From options, or from a stored record, to an `AuditSpec`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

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
from evolve.inputs.options import (
    AUDIT_BUDGET,
    AUDIT_GENERATION_COUNT,
    AUDIT_POPULATION_SIZE,
    AUDIT_TRIAL_COUNT,
    AuditOptions,
    FitnessChoice,
    RunOptions,
)
from evolve.inputs.rewards import find_run, read_rewards
from evolve.inputs.run_spec import create_run_spec, find_start_record, read_stored_vectors, restore_run_spec
from evolve.inputs.trusted_code import TrustedCode
from evolve.storage.audit_records import AuditRecord
from evolve.storage.files import describe_path
from evolve.storage.labels import split_stored_bounds
from evolve.storage.run import Run
from sim.support.errors import InputError
from sim.support.validation import require_integer

MAX_REFERENCE_COUNT = 32
MIN_SEARCH_BUDGET = 24
EXPENSIVE_POLICY_COUNT = 14  # four from each search, a tie and the baseline


def _read_vectors(choice: object, schema: Schema) -> FloatArray:
    return np.empty((0, len(schema.reward_names))) if choice is None else read_rewards(choice, schema)


def _apply_subject(subject: FitnessChoice | Run | None, options: AuditOptions) -> tuple[Run | None, AuditOptions]:
    """Return the run that `subject` names, if any, and the options with what `subject` supplies."""
    if run := find_run(subject):
        defaults: AuditOptions = {"seed": run.record.seed}
        if "bounds" not in options and "fix" not in options:
            bounds, fixed = split_stored_bounds(run.record)
            defaults |= {"bounds": bounds, "fix": fixed}
        return run, defaults | options
    return None, options if subject is None else options | {"fitness": subject}


def _size_searches(evaluation: EvaluationSpec, options: AuditOptions) -> RunOptions:
    """Return the options of short searches, which are still long enough for a clean verdict."""
    evaluator = evaluation.evaluator
    defaults = evaluator.run_defaults
    population_size = options.get("population", min(AUDIT_POPULATION_SIZE, defaults.population_size))
    required_count = math.ceil(MIN_CLEAN_EVALUATIONS_PER_REWARD * len(evaluator.schema.reward_names) / population_size)
    generation_count = options.get("generations", max(AUDIT_GENERATION_COUNT, required_count))
    return {"population": population_size, "generations": generation_count}


def _divide_budget(budget: int, trial_count: int, given_policy_count: int) -> RunOptions:
    """Return the options of searches that leave enough of `budget` to screen and to confirm."""
    policy_count = EXPENSIVE_POLICY_COUNT + given_policy_count
    measurement_count = policy_count * (EXPENSIVE_SCREENING_TRIAL_COUNT + trial_count)
    min_budget = measurement_count + EXPENSIVE_SEARCH_COUNT * MIN_SEARCH_BUDGET
    if budget < min_budget:
        raise InputError(f"budget must be at least {min_budget} for an audit with {trial_count} trials, not {budget}")
    return {"budget": (budget - measurement_count) // EXPENSIVE_SEARCH_COUNT}


def create_audit_spec(subject: FitnessChoice | Run | None, options: AuditOptions, worker_count: int) -> AuditSpec:
    if options.get("objectives"):
        raise InputError("an audit takes one fitness function, not objectives: audit each of them in turn")
    if "failure_score" in options:
        raise InputError(
            "an audit takes no failure_score: a failed call counts as the worst under each of its functions"
        )
    if "target" in options:
        raise InputError("an audit takes no target, because each of its searches has another function: use plateau")
    run, options = _apply_subject(subject, options)
    evaluation = create_evaluation_spec(options, run.record if run else find_start_record(options))
    evaluator = evaluation.evaluator
    schema = evaluator.schema
    references = _read_vectors(options.get("reference"), schema)
    require_integer("the number of reference vectors", len(references), 0, MAX_REFERENCE_COUNT)
    trial_count = options.get("trials", min(AUDIT_TRIAL_COUNT, evaluator.run_defaults.trial_count))

    budget = None
    if evaluator.is_expensive:
        if "truth" not in options:
            raise InputError("a problem has only metrics, so its audit needs the true objective: give --truth")
        budget = options.get("budget", AUDIT_BUDGET)
        sizes = _divide_budget(budget, trial_count, len(references) + bool(run))
    else:
        sizes = _size_searches(evaluation, options)
    search_options: Any = {**options, **sizes, "trials": SEARCH_TRIAL_COUNT}
    search = create_run_spec(replace(evaluation, failure_score=None), search_options)
    paths = {**search.paths, **({"RUN": describe_path(run.folder)} if run else {})}
    return AuditSpec(
        search=replace(search.with_default_window(worker_count), paths=paths),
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
        references=read_stored_vectors(record.references, schema),
        run_champions=read_stored_vectors(record.run_champions, schema),
        time_limit=record.time_limit,
        budget=record.budget,
    )
