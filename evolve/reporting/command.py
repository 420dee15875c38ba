"""The arguments that reproduce a result. They name the user's own files, and need no other."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.core.ranges import format_value
from evolve.core.seeds import derive_search_seeds
from evolve.storage.audit_records import AuditRecord
from evolve.storage.comparison import Comparison
from evolve.storage.files import describe_path
from evolve.storage.identity import list_runs
from evolve.storage.labels import list_settings, split_stored_bounds
from evolve.storage.records import (
    ComparisonRecord,
    FitnessRecord,
    ProblemRecord,
    RunRecord,
    WorldRecord,
    create_fitness_record,
)
from fitness import BUILTIN_FITNESSES
from sim.worlds import BUILTIN_WORLDS
lazy from evolve.evaluation.simulator import SimulatorEvaluator
lazy from sim.engine.simulator import Simulator

# The fields of a run that may differ between the contenders of one command.
CONTENDER_FIELDS = (
    *("format", "packages", "fitness", "objectives", "bounds", "seed", "learning", "generations", "trials"),
    *("arbiter", "arbiter_version", "arbiter_code", "search", "search_code", "history", "held_out_budget", "window"),
)


def _format_source(source: str, run: RunRecord) -> str:
    """Return FILE.py:name with the directory that the user gave for it."""
    file_name, separator, attribute = source.partition(":")
    return run.paths.get(file_name, file_name) + separator + attribute


def _format_fitness(fitness: FitnessRecord, run: RunRecord) -> str:
    if fitness.points is None:
        return _format_source(fitness.name.partition(" #")[0], run)
    is_builtin = fitness in map(create_fitness_record, BUILTIN_FITNESSES.values())
    is_default = fitness.name == "default" and fitness.points == run.world.schema.default_points
    if is_builtin or is_default or fitness.name.startswith(("min:", "max:")):
        return fitness.name
    return f"{fitness.name}={','.join(f'{event}:{points!r}' for event, points in fitness.points.items())}"


def _list_vector_arguments(option: str, vectors: Sequence[Sequence[float]], run: RunRecord) -> list[str]:
    rows = (run.world.schema.to_values(np.array(vector)).values() for vector in vectors)
    return [f"--{option}={'/'.join(','.join(map(format_value, row)) for row in rows)}"] if vectors else []


def _list_value_arguments(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def _list_subject_arguments(run: RunRecord) -> list[str]:
    if run.world.source == "house":
        return []
    return ["--problem" if isinstance(run.world, ProblemRecord) else "--world", _format_source(run.world.source, run)]


def _find_default_evaluator(run: RunRecord) -> SimulatorEvaluator | None:
    """Return the run's evaluator with default settings, unless that needs the user's code."""
    if not isinstance(run.world, WorldRecord) or run.world.source not in BUILTIN_WORLDS or run.arbiter_code:
        return None
    return SimulatorEvaluator(Simulator.create(run.world.source, run.arbiter))


def _list_changed_settings(run: RunRecord, arbiter_runs: Sequence[RunRecord]) -> list[str]:
    """Omit each setting that is known to be the default under the arbiter of each of `arbiter_runs`."""
    settings = list_settings(run)
    evaluators = list(map(_find_default_evaluator, arbiter_runs))
    defaults = [
        list_settings(replace_fields(run, settings=each.simulator.settings, learning=each.simulator.learning))
        if each
        else {}
        for each in evaluators
    ]
    return [f"{name}={value}" for name, value in settings.items() if any(each.get(name) != value for each in defaults)]


def _iterate_goal_arguments(run: RunRecord) -> Iterator[str]:
    """Yield what the search looks for and where, apart from its fitness."""
    if run.objectives:
        yield from ("--objectives", *(_format_fitness(objective, run) for objective in run.objectives))
    bounds, fixed = split_stored_bounds(run)
    if (evaluator := _find_default_evaluator(run)) and not run.starts and not evaluator.schema.rewards_weight_events:
        default_ranges = evaluator.schema.default_ranges
        bounds = {
            name: each for name, each in bounds.items() if each != (default_ranges[name].low, default_ranges[name].high)
        }
    if bounds:
        yield from ("--bounds", *(f"{name}={':'.join(map(str, parts))}" for name, parts in bounds.items()))
    if fixed:
        yield from ("--fix", *(f"{name}={format_value(value)}" for name, value in fixed.items()))
    timeout = run.world.timeout if isinstance(run.world, ProblemRecord) else None
    yield from _list_value_arguments(timeout=timeout, failure_score=run.failure_score)


def _list_search_arguments(run: RunRecord, arbiter_runs: Sequence[RunRecord]) -> list[str]:
    """Return the arguments of a run other than its fitness, arbiter, search, trials and seed."""
    stopping = run.stopping
    settings = _list_changed_settings(run, arbiter_runs)
    return [
        *_list_subject_arguments(run),
        *_list_value_arguments(
            generations=run.generations,
            population=run.population,
            budget=run.budget,
            window=(run.window or run.population) if isinstance(run.world, ProblemRecord) else None,
            target=stopping and stopping.target,
            plateau=stopping and stopping.plateau,
        ),
        *_list_vector_arguments("start", run.starts, run),
        *(["--history", *run.history.sources] if run.history else []),
        *_iterate_goal_arguments(run),
        *(["--set", *settings] if settings else []),
    ]


def _format_arbiter(run: RunRecord) -> str:
    return _format_source(run.arbiter_code.source, run) if run.arbiter_code else run.arbiter


def _format_search(run: RunRecord) -> str:
    return _format_source(run.search_code.source, run) if run.search_code else run.search


def _list_component_arguments(arbiter_runs: Sequence[RunRecord], search_runs: Sequence[RunRecord]) -> list[str]:
    searches = dict.fromkeys(map(_format_search, search_runs))
    arbiters = dict.fromkeys(filter(None, map(_format_arbiter, arbiter_runs)))
    return (["--searches", *searches] if searches else []) + (["--arbiters", *arbiters] if arbiters else [])


def _list_algorithm_arguments(run: RunRecord) -> list[str]:
    components = _list_value_arguments(search=_format_search(run), arbiter=_format_arbiter(run) or None)
    return [*_list_search_arguments(run, [run]), *components]


def _drop_default_arguments(arguments: list[str], run: RunRecord) -> list[str]:
    evaluator = _find_default_evaluator(run)
    if not evaluator or run.objectives:
        return arguments
    defaults, world = evaluator.run_defaults, evaluator.simulator.world
    default_arguments = _list_value_arguments(
        generations=defaults.generation_count,
        population=defaults.population_size,
        trials=defaults.trial_count,
        search=defaults.search_name,
        arbiter=world.arbiter,
        fitness=world.points if isinstance(world.points, str) else "default",
    )
    return [argument for argument in arguments if argument not in default_arguments]


def list_run_arguments(run: RunRecord) -> list[str]:
    trial_count = None if run.held_out_budget else run.trials
    final_arguments = _list_value_arguments(
        fitness=_format_fitness(run.fitness, run), trials=trial_count, seed=run.seed
    )
    return _drop_default_arguments([*_list_algorithm_arguments(run), *final_arguments], run)


def list_continuation_arguments(run: RunRecord, problem_source: str, directory: Path) -> list[str]:
    """Return the arguments of a new run of the present problem, with the calls in `directory` as its history."""
    fitness = None if run.fitness.name == "default" else _format_fitness(run.fitness, run)
    goal_arguments = _iterate_goal_arguments(run) if run.world.schema.default_ranges else ()
    size_arguments = _list_value_arguments(budget=run.budget, fitness=fitness)
    return ["--problem", problem_source, "--history", str(directory), *goal_arguments, *size_arguments]


def _merge_learning(runs: Sequence[RunRecord]) -> dict[str, float]:
    """Return the learning settings of all `runs`, whose arbiters may each add their own."""
    return {name: value for run in runs for name, value in run.learning.items()}


def _has_derived_runs(record: ComparisonRecord) -> bool:
    """Return whether one command gives all the runs, which it does not for a comparison of existing runs."""
    runs = list_runs(record)
    seeds = derive_search_seeds(record.seed, len(record.contenders[0].runs))
    shared = {name: getattr(runs[0], name) for name in CONTENDER_FIELDS}
    has_one_length = runs[0].budget or len({run.generations for run in runs}) == 1
    return bool(has_one_length) and all(
        [run.seed for run in contender.runs] == seeds
        and replace_fields(contender.runs[0], **shared) == runs[0]
        and contender.runs[0].learning.items() <= _merge_learning(runs).items()
        for contender in record.contenders
    )


def _list_new_run_arguments(comparison: Comparison) -> list[str] | None:
    """Return None if only the stored runs reproduce the comparison: if the clock or a callback ended them unevenly."""
    record = comparison.record
    runs = list_runs(record)
    finished_runs = [run for group in comparison.runs.values() for run in group]
    lengths = {run.champion.generations for run in finished_runs}
    is_cut = any(run.champion.generations < run.record.generations and not run.record.stopping for run in finished_runs)
    if not _has_derived_runs(record) or (is_cut and len(lengths) > 1) or len({run.window for run in runs}) > 1:
        return None
    first = replace_fields(max(runs, key=lambda run: len(run.objectives)), learning=_merge_learning(runs))
    first = replace_fields(first, generations=max(lengths) if is_cut else max(run.generations for run in runs))
    functions = [_format_fitness(function, first) for function in record.scoring_functions]
    sweep_arguments = []
    if record.sweep:
        event, values = record.sweep
        functions = functions[:1]
        sweep_arguments = [f"--sweep={event}={','.join(map(str, values))}"]
    # On a slower machine the limit would end a search sooner than it did, unless it did so at once.
    time_limit = record.time_limit if not is_cut or lengths == {1} else None
    return [
        *functions,
        *_list_search_arguments(first, runs),
        *_list_component_arguments(runs, runs),
        *sweep_arguments,
        *_list_value_arguments(time_limit=time_limit, repeats=len(record.contenders[0].runs)),
    ]


def _list_existing_run_arguments(comparison: Comparison) -> list[str]:
    runs = list_runs(comparison.record)
    directories = (path for paths in comparison.run_directories.values() for path in paths)
    parent = Path(describe_path(comparison.folder))
    return [
        *(_format_fitness(function, runs[0]) for function in comparison.record.scoring_functions),
        *(str(parent / path.relative_to(comparison.folder)) for path in directories),
        *_list_subject_arguments(runs[0]),
        *_list_component_arguments([run for run in runs if run.arbiter_code], [run for run in runs if run.search_code]),
    ]


def list_comparison_arguments(comparison: Comparison) -> list[str]:
    record = comparison.record
    if comparison.is_paper_study:
        first = list_runs(record)[0]
        arguments = ["paper", "--set", *(f"{name}={value}" for name, value in list_settings(first).items())]
        arguments += _list_value_arguments(generations=first.generations, repeats=len(record.contenders[0].runs))
    else:
        arguments = ["compare", *(_list_new_run_arguments(comparison) or _list_existing_run_arguments(comparison))]
    return [*arguments, *_list_value_arguments(trials=record.trials, seed=record.seed)]


def list_audit_arguments(record: AuditRecord) -> list[str]:
    search = replace_fields(record.search, budget=record.budget)
    reward_arguments = _list_vector_arguments("rewards", [record.rewards] if record.rewards else [], search)
    search_arguments = _list_algorithm_arguments(search)
    if record.calls:
        search_arguments = [*_list_subject_arguments(search), f"--budget={record.budget}"] if record.budget else []
    return [
        "audit",
        *([search.paths.get("RUN", "RUN")] if record.run_champions else []),
        *reward_arguments,
        *search_arguments,
        *_list_vector_arguments("reference", record.references, search),
        *_list_value_arguments(
            fitness=None if record.calls and record.truth else _format_fitness(search.fitness, search),
            truth=record.truth and _format_fitness(record.truth, search),
            time_limit=record.time_limit,
            trials=record.trials,
            seed=search.seed,
        ),
    ]
