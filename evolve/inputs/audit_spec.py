"""From options, or from a stored record, to an `AuditSpec`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec.structs import asdict
from msgspec.structs import replace as replace_fields

from evolve.auditing.spec import (
    EXPENSIVE_SCREENING_TRIAL_COUNT,
    EXPENSIVE_SEARCH_COUNT,
    SEARCH_TRIAL_COUNT,
    AuditSpec,
    get_audit_defaults,
)
from evolve.core.arrays import FloatArray
from evolve.core.defaults import AUDIT_BUDGET, PROBLEM_DEFAULTS, REWARD_AUDIT_BUDGET
from evolve.core.schema import Schema
from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.budget import fit_to_budget
from evolve.inputs.evaluation_spec import create_evaluation_spec, require_simulator, select_fitness
from evolve.inputs.fitness import load_fitness, restore_fitness
from evolve.inputs.rewards import find_run, read_rewards
from evolve.inputs.run_spec import (
    create_run_spec,
    find_start_record,
    read_stored_vectors,
    read_vectors,
    restore_run_spec,
)
from evolve.inputs.trusted_code import TrustedCode
from evolve.options import AuditOptions, FitnessChoice, RunOptions
from evolve.storage.audit_records import AuditRecord, StoredCall
from evolve.storage.call_journal import JOURNAL_FILE, read_calls
from evolve.storage.files import describe_path
from evolve.storage.labels import split_stored_bounds
from evolve.storage.records import FORMAT_VERSION, ProblemRecord, create_fitness_record
from evolve.storage.run import Run
from sim.support.errors import InputError
from sim.support.validation import require_integer
lazy from evolve.inputs.problem import restore_problem

MAX_REFERENCE_COUNT = 32
MIN_SEARCH_BUDGET = 24
EXPENSIVE_POLICY_COUNT = 14  # four from each search, a tie and the baseline


def _apply_subject(subject: FitnessChoice | Run | None, options: AuditOptions) -> tuple[Run | None, AuditOptions]:
    """Return the run that `subject` names, if any, and the options with what `subject` supplies."""
    if run := find_run(subject):
        defaults: AuditOptions = {"seed": run.record.seed}
        if "bounds" not in options and "fix" not in options:
            bounds, fixed = split_stored_bounds(run.record, run.schema.default_ranges)
            defaults |= {"bounds": bounds, "fix": fixed}
        return run, defaults | options
    return None, options if subject is None else options | {"fitness": subject}


def _count_measurements(policy_count: int, trial_count: int) -> int:
    return policy_count * (EXPENSIVE_SCREENING_TRIAL_COUNT + trial_count)


def _divide_budget(budget: int, trial_count: int, given_policy_count: int) -> RunOptions:
    """Return the options of searches that leave enough of `budget` to screen and to confirm."""
    policy_count = EXPENSIVE_POLICY_COUNT + given_policy_count
    measurement_count = _count_measurements(policy_count, trial_count)
    min_budget = measurement_count + EXPENSIVE_SEARCH_COUNT * MIN_SEARCH_BUDGET
    if budget < min_budget:
        raise InputError(f"budget must be at least {min_budget} for an audit with {trial_count} trials, not {budget}")
    return {"budget": (budget - measurement_count) // EXPENSIVE_SEARCH_COUNT}


def _read_one_vector(choice: object, schema: Schema) -> FloatArray:
    vectors = read_rewards(choice, replace(schema, allows_negative_rewards=True))
    if len(vectors) != 1:
        raise InputError(f"rewards must be one vector in an audit, not {len(vectors)}")
    return np.asarray(vectors[0])


def _read_world_reward(evaluation: EvaluationSpec, choice: object) -> tuple[EvaluationSpec, FloatArray]:
    """Return the training reward, and `evaluation` with a learner that accepts its signs."""
    if evaluation.evaluator.is_expensive:
        raise InputError(
            "the audit of a problem's rewards reads the calls of a run: search first, and then give its directory, "
            "as in audit RUN --rewards baseline"
        )
    evaluator = require_simulator(evaluation.evaluator, "rewards")
    rewards = _read_one_vector(choice, evaluator.schema)
    if (rewards < 0).any() and not evaluator.schema.allows_negative_rewards:
        evaluation = replace(evaluation, evaluator=evaluator.with_arbiter("single-q"))
    return evaluation, rewards


def create_stored_call_record(run: Run, options: AuditOptions) -> AuditRecord:
    """Return the record of the audit of a training reward of the problem that `run` searched."""
    world = run.record.world
    assert isinstance(world, ProblemRecord)
    if "problem" in options:
        current = restore_problem(world, options["problem"]).record
        world = replace_fields(
            world, terms=current.terms, sha256=current.sha256, timeout=options.get("timeout", world.timeout)
        )
    elif "budget" in options:
        raise InputError(f"budget is for new trainings, which need the problem's code: give --problem {world.source}")
    if not world.terms:
        raise InputError(
            f'the run\'s problem has no terms: add terms={{"{world.agents[0]}": METRIC, ...}} to {world.source}, '
            "with the metric of each term's unweighted total, and name it with --problem"
        )
    schema = world.schema
    champion = run.champion
    held_out_seeds = {derive_call_seed(run.record.seed, SeedStream.HELD_OUT, index) for index in range(champion.trials)}
    calls = [
        StoredCall(
            rewards=schema.to_vector({name: call.rewards[name] for name in world.agents}).tolist(),
            seed=call.seed,
            metrics=dict(call.metrics),
            is_held_out=call.seed in held_out_seeds,
        )
        for call in read_calls(run.journal_directory)
        if not call.is_extra
    ]
    if not calls:
        raise InputError(f"{run.folder} has no {JOURNAL_FILE}, and so no calls to audit")
    search = replace_fields(
        run.record,
        world=world,
        seed=options.get("seed", run.record.seed),
        fitness=create_fitness_record(select_fitness(options, schema, run.record))
        if "truth" not in options
        else run.record.fitness,
        paths={**run.record.paths, "RUN": describe_path(run.folder)},
    )
    return AuditRecord(
        format=FORMAT_VERSION,
        search=search,
        trials=options.get("trials", PROBLEM_DEFAULTS.trials),
        truth=create_fitness_record(load_fitness(options["truth"], schema)) if "truth" in options else None,
        references=[],
        run_champions=[run.champion_vector.tolist()],
        time_limit=None,
        budget=options.get("budget", REWARD_AUDIT_BUDGET) if "problem" in options else None,
        rewards=_read_one_vector(options["rewards"], schema).tolist(),
        calls=tuple(sorted(calls, key=lambda call: (call.seed, call.rewards))),  # the journal is in order of completion
    )


def read_raised_budget(record: AuditRecord, options: Mapping[str, Any]) -> int | None:
    """Return the budget in `options`, if it differs from the stored one."""
    budget = options.get("budget", record.budget)
    if budget == record.budget:
        return None
    if budget < (record.budget or 0):
        raise InputError(f"budget must be at least the stored {record.budget}, not {budget}")
    return int(budget)


def raise_budget(spec: AuditSpec, budget: int, spent_count: int) -> AuditSpec:
    """Return `spec` with a larger budget. Its searches grow if they were too small for a clean verdict."""
    record, search = spec.record, spec.search
    values = asdict(record) | {"budget": budget}
    reused_count = search.generation_count * search.population_size  # by the first search
    spent_count = max(0, spent_count - reused_count)
    policy_count = EXPENSIVE_POLICY_COUNT + len(record.references) + len(record.run_champions)
    search_budget = (budget - spent_count - _count_measurements(policy_count, record.trials)) // EXPENSIVE_SEARCH_COUNT
    if reused_count < spec.min_clean_evaluation_count and search_budget > (search.record.budget or 0):
        search = fit_to_budget(search.with_values(generations=search_budget), search_budget)
        values["spent_budget"] = spent_count
    return AuditSpec.create(values, search, spec.truth)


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
    rewards = None
    if "rewards" in options:
        evaluation, rewards = _read_world_reward(evaluation, options["rewards"])
    evaluator = evaluation.evaluator
    schema = evaluator.schema
    references = read_vectors(options.get("reference"), schema)
    require_integer("the number of reference vectors", len(references), 0, MAX_REFERENCE_COUNT)
    defaults = get_audit_defaults(evaluator, options.get("population"))
    trial_count = options.get("trials", defaults.trials)

    budget = None
    if evaluator.is_expensive:
        if "truth" not in options:
            raise InputError("a problem has only metrics, so its audit needs the true objective: give --truth")
        budget = options.get("budget", AUDIT_BUDGET)
        sizes = _divide_budget(budget, trial_count, len(references) + bool(run))
    else:
        sizes = {
            "population": options.get("population", defaults.population),
            "generations": options.get("generations", defaults.generations),
        }
    search_options: Any = {**options, **sizes, "trials": SEARCH_TRIAL_COUNT}
    search = create_run_spec(replace(evaluation, failure_score=None), search_options, worker_count)
    if run:
        search = search.with_values(paths={**search.record.paths, "RUN": describe_path(run.folder)})
    values = {
        "trials": trial_count,
        "references": references.tolist(),
        "run_champions": read_vectors(run, schema).tolist(),
        "time_limit": options.get("time_limit"),
        "budget": budget,
        "rewards": None if rewards is None else rewards.tolist(),
    }
    return AuditSpec.create(values, search, load_fitness(options["truth"], schema) if "truth" in options else None)


def restore_audit_spec(record: AuditRecord, code: TrustedCode) -> AuditSpec:
    search = restore_run_spec(record.search, code)
    for vectors in (record.references, record.run_champions, [record.rewards] if record.rewards else []):
        read_stored_vectors(vectors, search.evaluator.schema)
    return AuditSpec.create(
        asdict(record), search, restore_fitness(record.truth, code.fitnesses) if record.truth else None
    )
