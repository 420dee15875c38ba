"""From options, or from a stored record, to a `RunSpec`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from msgspec import structs

from evolve.core.arrays import FloatArray
from evolve.core.defaults import DEFAULT_BUDGET
from evolve.core.ranges import Categorical, Range
from evolve.core.schema import Schema
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.budget import fit_to_budget
from evolve.experiment.spec import RunSpec, get_default_ranges
from evolve.inputs.fitness import load_objective, restore_fitness
from evolve.inputs.paths import list_code_paths
from evolve.inputs.ranges import parse_typed_range, parse_typed_reward
from evolve.inputs.rewards import find_run, read_rewards
from evolve.inputs.trusted_code import TrustedCode
from evolve.inputs.user_components import restore_search
from evolve.options import RunOptions, get_defaults, list_stored_options
from evolve.search import resolve_search
from evolve.search.space import SearchSpace
from evolve.search.user_search import check_search
from evolve.storage.records import RunRecord, StoppingRule
from sim.support.errors import InputError
from sim.support.validation import require_known
lazy from evolve.inputs.history import read_history


def find_start_record(options: RunOptions) -> RunRecord | None:
    """Return the record of the run that is given as `start`. It supplies what the options omit."""
    run = find_run(options.get("start"))
    return run.record if run else None


def _parse_ranges(schema: Schema, bounds: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Range]:
    require_known("reward", [*bounds, *fixed], schema.reward_names)
    if conflicts := sorted(bounds.keys() & fixed.keys()):
        raise InputError(f"{conflicts[0]} is in both fix and bounds: choose one")
    ranges = {name: parse_typed_range(name, value, schema) for name, value in bounds.items()}
    for name, value in fixed.items():
        reward = parse_typed_reward(value, name, f"the reward of {name}", schema)
        ranges[name] = Range(reward, reward)
    return ranges


def _create_space(ranges: Mapping[str, Range], starts: FloatArray) -> SearchSpace:
    for (name, reward_range), values in zip(ranges.items(), starts.T, strict=True):
        if len(outside := values[(values < reward_range.low) | (values > reward_range.high)]):
            option = f"--bounds {name}={reward_range.low:g}:{reward_range.high:g}"
            option = f"--fix {name}={reward_range.low:g}" if reward_range.low == reward_range.high else option
            raise InputError(f"start has {name}={outside[0]:g}, which contradicts {option}: change one of them")
    space = SearchSpace(ranges)
    if not space.gene_count:
        raise InputError("every reward is fixed, so there is nothing to search: use score")
    return space


def read_vectors(choice: object, schema: Schema) -> FloatArray:
    return np.empty((0, len(schema.reward_names))) if choice is None else read_rewards(choice, schema)


def read_stored_vectors(vectors: Sequence[Sequence[float]], schema: Schema) -> FloatArray:
    """Validate the vectors of a record, which hold each choice as its index."""
    return read_vectors(vectors or None, replace(schema, default_ranges={}))


def _require_rewards(evaluation: EvaluationSpec) -> None:
    if evaluation.evaluator.vector_kind != "rewards":
        raise InputError(f"arbiter {evaluation.evaluator.name} has no rewards to search: use score, or another arbiter")


def _select_ranges(evaluation: EvaluationSpec, starts: FloatArray, options: RunOptions) -> dict[str, Range]:
    schema = evaluation.evaluator.schema
    for name in options.get("bounds", {}):
        if isinstance(schema.default_ranges.get(name), Categorical):
            raise InputError(f"{name} is categorical, and has no bounds: use fix, or change its choices in the problem")
    return get_default_ranges(evaluation, starts) | _parse_ranges(
        schema, options.get("bounds", {}), options.get("fix", {})
    )


def select_window(spec: RunSpec, options: RunOptions, worker_count: int) -> RunSpec:
    window = options.get("window") or spec.choose_window(worker_count)
    return spec.with_values(window=window if window > spec.population_size else None)


def create_run_spec(evaluation: EvaluationSpec, options: RunOptions, worker_count: int = 1) -> RunSpec:
    _require_rewards(evaluation)
    evaluator = evaluation.evaluator
    starts = read_vectors(options.get("start"), evaluator.schema)
    space = _create_space(_select_ranges(evaluation, starts, options), starts)
    budget = options.get("budget", DEFAULT_BUDGET if evaluator.is_expensive and "generations" not in options else None)
    objectives = [
        load_objective(choice, evaluator.schema, evaluation.fitness) for choice in options.get("objectives", [])
    ]
    chosen = get_defaults(RunOptions) | asdict(evaluator.run_defaults.adapt_to(budget, bool(objectives))) | options
    search_name, search_class = resolve_search(chosen["search"])
    stopping = StoppingRule(target=options.get("target"), plateau=options.get("plateau"))
    values = {name: chosen[name] for name in list_stored_options(RunRecord.__struct_fields__) if name in chosen} | {
        "search": search_name,
        "starts": starts.tolist(),
        "stopping": stopping if stopping != StoppingRule() else None,
        "held_out_budget": 1 if budget and objectives and "trials" not in options else None,
        "paths": list_code_paths(options),
    }
    spec = RunSpec.create(values, evaluation, search_class, space, objectives)
    check_search(search_class, spec.population_size, space.gene_count, len(objectives) or 1)
    spec = fit_to_budget(spec, budget) if budget else spec
    history = read_history(options["history"], spec) if options.get("history") else None
    return select_window(spec.with_values(history=history), options, worker_count)


def restore_run_spec(record: RunRecord, code: TrustedCode) -> RunSpec:
    """The spec's record has the present versions of the packages and of `code`."""
    evaluation = EvaluationSpec(
        evaluator=code.restore_evaluator(record),
        fitness=restore_fitness(record.fitness, code.fitnesses),
        seed=record.seed,
        failure_score=record.failure_score,
    )
    _require_rewards(evaluation)
    schema = evaluation.evaluator.schema
    bounds = {
        name: (*reward_range, record.scales[name]) if name in record.scales else reward_range
        for name, reward_range in record.bounds.items()
    }
    ranges = {**schema.default_ranges, **_parse_ranges(schema, bounds, fixed={})}
    space = _create_space(ranges, read_stored_vectors(record.starts, schema))
    objectives = [restore_fitness(objective, code.fitnesses) for objective in record.objectives]
    return RunSpec.create(structs.asdict(record), evaluation, restore_search(record, code.searches), space, objectives)
