"""From fitness functions, arbiters and searches, or from existing runs, to a `ComparisonSpec`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from msgspec.structs import replace as replace_fields

from evolve.core.defaults import COMPARISON_TRIAL_COUNT
from evolve.core.limits import MAX_CONTENDER_COUNT
from evolve.core.seeds import derive_search_seeds
from evolve.evaluation.evaluator import Evaluator
from evolve.experiment.spec import ComparisonSpec
from evolve.inputs.config import parse_sweep
from evolve.inputs.evaluation_spec import create_evaluation_spec, require_simulator, select_fitness, select_seed
from evolve.inputs.fitness import override_points, restore_fitness
from evolve.inputs.paths import list_code_paths
from evolve.inputs.rewards import find_run
from evolve.inputs.run_spec import create_run_spec, find_start_record, restore_run_spec
from evolve.inputs.trusted_code import TrustedCode, collect_code, load_trusted_code
from evolve.inputs.user_components import require_distinct_names
from evolve.options import CompareOptions, FitnessChoice, read_option
from evolve.search import resolve_search
from evolve.storage.identity import is_same_subject
from evolve.storage.labels import create_labels
from evolve.storage.records import (
    FORMAT_VERSION,
    ComparisonRecord,
    Contender,
    FitnessRecord,
    RunRecord,
    create_fitness_record,
    encode_json,
    require_storable,
)
from evolve.storage.run import Run
from fitness import BUILTIN_FITNESSES, Fitness
from sim.arbiters import resolve_arbiter
from sim.support.errors import InputError
from sim.support.validation import require_integer
lazy from evolve.inputs.stored_problem import require_same_problem

_EXISTING_RUN_OPTIONS = {
    *("world", "problem", "arbiter", "arbiters", "search", "searches"),  # which only name code
    *("fitness", "seed", "trials", "out", "jobs", "devices", "scheduler", "quiet"),
}


def _create_record(
    run_groups: list[list[RunRecord]],
    scoring_functions: Iterable[FitnessRecord],
    seed: int,
    evaluator: Evaluator,
    options: CompareOptions,
) -> ComparisonRecord:
    require_integer("the number of contenders", len(run_groups), 1, MAX_CONTENDER_COUNT)
    distinct_functions = list({encode_json(function): function for function in scoring_functions}.values())
    names = [function.name for function in distinct_functions]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two different fitness functions are named {duplicates[0]}: rename one")
    labels = create_labels([runs[0] for runs in run_groups])
    labels = [
        f"{label} (evolved)" if evaluator.baseline and label == evaluator.baseline.name else label for label in labels
    ]
    return ComparisonRecord(
        format=FORMAT_VERSION,
        seed=seed,
        trials=options.get("trials", run_groups[0][0].trials if evaluator.is_expensive else COMPARISON_TRIAL_COUNT),
        scoring_functions=distinct_functions,
        contenders=[Contender(label=label, runs=runs) for label, runs in zip(labels, run_groups, strict=True)],
        sweep=None,
        time_limit=options.get("time_limit"),
    )


def _deduplicate_fitnesses(fitnesses: Sequence[Fitness]) -> list[Fitness]:
    """Drop repeats, and number different functions that share a name, such as two lambdas."""
    distinct = list({encode_json(create_fitness_record(fitness)): fitness for fitness in fitnesses}.values())
    names = [fitness.name for fitness in distinct]
    return [
        replace(fitness, name=f"{fitness.name} #{number}") if names.count(fitness.name) > 1 else fitness
        for number, fitness in enumerate(distinct, 1)
    ]


def _list_run_options(options: CompareOptions) -> list[CompareOptions]:
    """Return the options of a run for each compared search."""
    common_options = options.copy()
    common_options.pop("trials", None)  # the comparison's trials are not each run's
    variants = []
    names = []
    for choice in options.get("searches", []):
        name, search_class = resolve_search(choice)
        variant = common_options.copy()
        variant["search"] = choice
        if not search_class.is_multi_objective:
            variant.pop("objectives", None)
        variants.append(variant)
        names.append(name)
    require_distinct_names("searches", names)
    return variants or [common_options]


def _describe_new_runs(choices: Sequence[FitnessChoice], options: CompareOptions, worker_count: int) -> ComparisonSpec:
    """Combine every fitness function with every arbiter and search, each from the same search seeds."""
    stored = find_start_record(options)
    first_options, *other_options = [options | {"fitness": choice} for choice in choices] or [options]
    evaluation = create_evaluation_spec(first_options, stored)
    schema = evaluation.evaluator.schema
    other_fitnesses = (select_fitness(fitness_options, schema, stored) for fitness_options in other_options)
    fitnesses = _deduplicate_fitnesses([evaluation.fitness, *other_fitnesses])
    evaluators: list[Evaluator] = [
        require_simulator(evaluation.evaluator, "arbiters").with_arbiter(resolve_arbiter(choice))
        for choice in options.get("arbiters", [])
    ] or [evaluation.evaluator]
    require_distinct_names("arbiters", [evaluator.name for evaluator in evaluators])
    run_options = _list_run_options(options)

    sweep = None
    if "sweep" in options:
        if len(fitnesses) * len(evaluators) * len(run_options) > 1:
            raise InputError("sweep varies one term of one fitness function, under one arbiter and one search")
        name, values = parse_sweep(options["sweep"])
        event = name.removeprefix("points.")
        values = sorted(map(float, values))
        fitnesses = [
            override_points(evaluation.fitness, f"{event}={value:g}", {event: value}, schema) for value in values
        ]
        sweep = (event, values)

    seeds = derive_search_seeds(evaluation.seed, read_option(CompareOptions, options, "repeats"))
    workers_per_run = math.ceil(worker_count / len(seeds))  # the contenders of one seed begin with the same calls
    specs = [
        create_run_spec(replace(evaluation, evaluator=evaluator, fitness=fitness), variant, workers_per_run)
        for fitness in fitnesses
        for evaluator in evaluators
        for variant in run_options
    ]
    records = [replace_fields(spec.record, paths=list_code_paths(options, choices)) for spec in specs]
    require_storable(records, len(seeds))
    run_groups = [[replace_fields(record, seed=seed) for seed in seeds] for record in records]
    scoring_functions = map(create_fitness_record, fitnesses)
    record = _create_record(run_groups, scoring_functions, evaluation.seed, evaluation.evaluator, options)
    code = collect_code(specs, [fitness for spec in specs for fitness in spec.fitnesses])
    return restore_comparison_spec(replace_fields(record, sweep=sweep), code)


def _get_finished_record(run: Run) -> RunRecord:
    return replace_fields(run.record, format=FORMAT_VERSION, generations=run.champion.generations)


def _describe_existing_runs(
    runs: Sequence[Run], choices: Sequence[FitnessChoice], options: CompareOptions
) -> ComparisonSpec:
    """Make one contender of the runs that differ only in their seed. `choices` are used only for scoring."""
    if inapplicable := sorted(options.keys() - _EXISTING_RUN_OPTIONS):
        raise InputError(f"{inapplicable[0]} does not apply to existing runs, which are compared as they were made")
    first_run = runs[0]
    runs_by_configuration: dict[bytes, dict[int, Run]] = {}
    for run in runs:
        if not is_same_subject(run.world, first_run.world) or run.record.settings != first_run.record.settings:
            raise InputError(f"{run.folder} and {first_run.folder} differ in their world or its settings")
        configuration = encode_json(
            replace_fields(_get_finished_record(run), seed=0, world=first_run.world, packages={}, paths={}, trials=1)
        )
        runs_by_configuration.setdefault(configuration, {})[run.record.seed] = run
    existing_runs = [list(runs_by_seed.values()) for runs_by_seed in runs_by_configuration.values()]
    run_groups = [[_get_finished_record(run) for run in group] for group in existing_runs]

    require_storable(record for group in run_groups for record in group)
    code = load_trusted_code(first_run.record.world, options, choices, must_match=True)
    code.require_stored_components([run.record for run in runs])
    for run in runs:
        require_same_problem(code.source, run.record, run.journal_directory)
    scoring_functions = [*(group[0].fitness for group in run_groups), *map(create_fitness_record, code.fitnesses)]
    evaluator = code.restore_evaluator(first_run.record)
    record = _create_record(run_groups, scoring_functions, select_seed(options), evaluator, options)
    return restore_comparison_spec(record, code, existing_runs)


def create_comparison_spec(
    contenders: Sequence[FitnessChoice], options: CompareOptions, worker_count: int
) -> ComparisonSpec:
    runs = []
    fitness_choices = []
    for contender in contenders:
        # A built-in name is a fitness function even if a directory has that name.
        if contender not in (*BUILTIN_FITNESSES, "default") and (run := find_run(contender)):
            runs.append(run)
        else:
            fitness_choices.append(contender)
    return (
        _describe_existing_runs(runs, fitness_choices, options)
        if runs
        else _describe_new_runs(fitness_choices, options, worker_count)
    )


def restore_comparison_spec(
    record: ComparisonRecord, code: TrustedCode, existing_runs: Sequence[Sequence[Run]] = ()
) -> ComparisonSpec:
    """`existing_runs` has a group for each contender, or is empty."""
    run_specs = {}
    for contender in record.contenders:
        spec = restore_run_spec(contender.runs[0], code)
        run_specs[contender.label] = [spec.with_seed(run.seed) for run in contender.runs]
    return ComparisonSpec(
        record=record,
        run_specs=run_specs,
        scoring_functions=[restore_fitness(function, code.fitnesses) for function in record.scoring_functions],
        existing_runs=dict(zip(run_specs, existing_runs, strict=False)),
    )
