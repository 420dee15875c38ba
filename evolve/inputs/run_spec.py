"""From options, or from a stored record, to a `RunSpec`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical, Range
from evolve.core.schema import Schema
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.budget import fit_to_budget
from evolve.experiment.spec import RunSpec, get_control_rewards
from evolve.inputs.fitness import load_objective, restore_fitness
from evolve.inputs.options import RunOptions
from evolve.inputs.paths import list_code_paths
from evolve.inputs.ranges import parse_typed_range, parse_typed_reward
from evolve.inputs.rewards import find_run, read_rewards
from evolve.inputs.trusted_code import TrustedCode
from evolve.inputs.user_components import restore_search
from evolve.search import DEFAULT_MULTI_OBJECTIVE_SEARCH, resolve_search
from evolve.search.space import SearchSpace
from evolve.search.user_search import check_search
from evolve.storage.records import RunRecord, StoppingRule
from sim.support.errors import InputError
from sim.support.validation import require_known
lazy from evolve.inputs.history import read_history

DEFAULT_BUDGET = 200
# The default number of held-out trials under a budget.
HELD_OUT_BUDGET_FRACTION = 0.1
FRONT_HELD_OUT_BUDGET_FRACTION = 0.03  # each member of a Pareto front is published
MIN_BUDGET_TRIAL_COUNT = 3
MAX_BUDGET_TRIAL_COUNT = 30
BOUND_MARGIN = 2  # the factor between a widened bound and the reward that it must cover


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


def _widen_default_ranges(schema: Schema, vectors: FloatArray) -> dict[str, Range]:
    """Return the default ranges, widened to hold `vectors`. A problem's own ranges are the user's, and stay."""
    if not schema.is_scale_invariant:
        return dict(schema.default_ranges)
    columns = zip(schema.default_ranges.items(), vectors.T.tolist(), strict=True)
    return {name: reward_range.widen(values, BOUND_MARGIN) for (name, reward_range), values in columns}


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


def _select_budget(evaluation: EvaluationSpec, options: RunOptions) -> int | None:
    if not evaluation.evaluator.is_expensive:
        if "budget" in options:
            raise InputError("budget counts the calls of a --problem: for a world, use generations or time_limit")
        return None
    return options.get("budget", None if "generations" in options else DEFAULT_BUDGET)


def _read_starts(choice: object, schema: Schema) -> FloatArray:
    return np.empty((0, len(schema.reward_names))) if choice is None else read_rewards(choice, schema)


def read_stored_vectors(vectors: Sequence[Sequence[float]], schema: Schema) -> FloatArray:
    """Validate the vectors of a record, which hold each choice as its index."""
    return _read_starts(vectors or None, replace(schema, default_ranges={}))


def _require_rewards(evaluation: EvaluationSpec) -> None:
    if evaluation.evaluator.vector_kind != "rewards":
        raise InputError(f"arbiter {evaluation.evaluator.name} has no rewards to search: use score, or another arbiter")


def create_run_spec(evaluation: EvaluationSpec, options: RunOptions) -> RunSpec:
    _require_rewards(evaluation)
    schema = evaluation.evaluator.schema
    defaults = evaluation.evaluator.run_defaults
    starts = _read_starts(options.get("start"), schema)
    ranges = _widen_default_ranges(schema, np.vstack([starts, get_control_rewards(evaluation)]))
    for name in options.get("bounds", {}):
        if isinstance(schema.default_ranges.get(name), Categorical):
            raise InputError(f"{name} is categorical, and has no bounds: use fix, or change its choices in the problem")
    ranges |= _parse_ranges(schema, options.get("bounds", {}), options.get("fix", {}))
    stopping = StoppingRule(target=options.get("target"), plateau=options.get("plateau"))
    budget = _select_budget(evaluation, options)
    objectives = [load_objective(choice, schema, evaluation.fitness) for choice in options.get("objectives", [])]
    if budget:
        fraction = FRONT_HELD_OUT_BUDGET_FRACTION if objectives else HELD_OUT_BUDGET_FRACTION
        trial_count = int(np.clip(budget * fraction, MIN_BUDGET_TRIAL_COUNT, MAX_BUDGET_TRIAL_COUNT))
        defaults = replace(defaults, generation_count=budget, trial_count=trial_count)
    default_search = DEFAULT_MULTI_OBJECTIVE_SEARCH if objectives else defaults.search_name
    search_name, search_class = resolve_search(options.get("search", default_search))
    spec = RunSpec(
        evaluation=evaluation,
        space=_create_space(ranges, starts),
        starts=starts,
        objectives=objectives,
        search_name=search_name,
        search_class=search_class,
        generation_count=options.get("generations", defaults.generation_count),
        population_size=options.get("population", defaults.population_size),
        trial_count=options.get("trials", defaults.trial_count),
        stopping=stopping if stopping != StoppingRule() else None,
        requested_window=options.get("window"),
        held_out_budget=1 if budget and objectives and "trials" not in options else None,
        paths=list_code_paths(options),
    )
    check_search(search_class, spec.population_size, spec.space.gene_count, len(objectives) or 1)
    spec = fit_to_budget(spec, budget) if budget else spec
    return replace(spec, history=read_history(options["history"], spec)) if options.get("history") else spec


def restore_run_spec(record: RunRecord, code: TrustedCode) -> RunSpec:
    evaluation = EvaluationSpec(
        evaluator=code.restore_evaluator(record),
        fitness=restore_fitness(record.fitness, code.fitnesses),
        seed=record.seed,
        failure_score=record.failure_score,
    )
    _require_rewards(evaluation)
    schema = evaluation.evaluator.schema
    starts = read_stored_vectors(record.starts, schema)
    bounds = {
        name: (*reward_range, record.scales[name]) if name in record.scales else reward_range
        for name, reward_range in record.bounds.items()
    }
    ranges = {**schema.default_ranges, **_parse_ranges(schema, bounds, fixed={})}
    return RunSpec(
        evaluation=evaluation,
        space=_create_space(ranges, starts),
        starts=starts,
        objectives=[restore_fitness(objective, code.fitnesses) for objective in record.objectives],
        search_name=record.search,
        search_class=restore_search(record, code.searches),
        generation_count=record.generations,
        population_size=record.population,
        trial_count=record.trials,
        budget=record.budget,
        stopping=record.stopping,
        requested_window=record.window or record.population,
        held_out_budget=record.held_out_budget,
        history=record.history,
        paths=record.paths,
    )
