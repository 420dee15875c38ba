"""The arguments that reproduce a result. They name the user's own files, and need no other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec import structs
from msgspec.structs import replace as replace_fields

from evolve.auditing.spec import get_audit_defaults
from evolve.core.defaults import COMPARISON_TRIAL_COUNT, DEFAULT_BUDGET, PROBLEM_DEFAULTS
from evolve.core.ranges import Range, format_value
from evolve.core.seeds import derive_search_seeds
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.spec import get_default_ranges
from evolve.options import ALL_OPTIONS, CompareOptions, PaperOptions, get_defaults, list_stored_options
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
from evolve.storage.run import Run
from fitness import BUILTIN_FITNESSES, Points
lazy from evolve.evaluation.simulator import SimulatorEvaluator

type Options = Mapping[str, Any]
type RestoreEvaluator = Callable[[RunRecord], Evaluator]

# The fields of a run that may differ between the contenders of one command.
CONTENDER_FIELDS = (
    *("format", "packages", "fitness", "objectives", "bounds", "seed", "learning", "generations", "trials"),
    *("arbiter", "arbiter_version", "arbiter_code", "search", "search_code", "history", "held_out_budget", "window"),
)


def _format_source(source: str, run: RunRecord) -> str:
    """Return FILE.py:name with the directory that the user gave for it."""
    file_name, separator, attribute = source.partition(":")
    return run.paths.get(file_name, file_name) + separator + attribute


def _format_fitness(fitness: FitnessRecord, run: RunRecord, world_points: object = None) -> str:
    """A record has the default points of a problem, but not `world_points`."""
    if fitness.points is None:
        return _format_source(fitness.name.partition(" #")[0], run)
    is_builtin = fitness in map(create_fitness_record, BUILTIN_FITNESSES.values())
    is_default = fitness.name == "default" and fitness.points in (run.world.schema.default_points, world_points)
    if is_builtin or is_default or fitness.name.startswith(("min:", "max:")):
        return fitness.name
    return f"{fitness.name}={','.join(f'{event}:{points!r}' for event, points in fitness.points.items())}"


def _format_vectors(vectors: Sequence[Sequence[float]], run: RunRecord) -> str:
    rows = (run.world.schema.to_values(np.array(vector)).values() for vector in vectors)
    return "/".join(",".join(map(format_value, row)) for row in rows)


def _format_options(options: Options, defaults: Options = frozendict()) -> list[str]:
    """Return the arguments for the `options` that have a value other than their default."""
    arguments = []
    for name, value in options.items():
        if value in (None, "", [], {}, defaults.get(name)):
            continue
        option = ALL_OPTIONS[name]
        flag = option.format_flag(name)
        match option.kind:
            case "pairs":
                arguments += [flag, *(f"{key}={entry}" for key, entry in value.items())]
            case "list":
                arguments += [flag, *value]
            case "flag":
                arguments += [flag] * value
            case _:  # "=", since a number may start with a minus sign
                arguments += [flag, value] if name in ("world", "problem") else [f"{flag}={value}"]
    return arguments


def _describe_subject(run: RunRecord) -> Options:
    keyword = "problem" if isinstance(run.world, ProblemRecord) else "world"
    return {} if run.world.source == "house" else {keyword: _format_source(run.world.source, run)}


def _describe_goal(run: RunRecord, default_ranges: Mapping[str, Range]) -> dict[str, Any]:
    """Return what the search looks for and where, apart from its fitness."""
    bounds, fixed = split_stored_bounds(run, default_ranges)
    return {
        "objectives": [_format_fitness(objective, run) for objective in run.objectives],
        "bounds": {name: ":".join(map(str, parts)) for name, parts in bounds.items()},
        "fix": {name: format_value(value) for name, value in fixed.items()},
        "timeout": run.world.timeout if isinstance(run.world, ProblemRecord) else None,
        "failure_score": run.failure_score,
    }


def _describe_components(run: RunRecord) -> dict[str, str]:
    return {
        "search": _format_source(run.search_code.source, run) if run.search_code else run.search,
        "arbiter": _format_source(run.arbiter_code.source, run) if run.arbiter_code else run.arbiter,
    }


class _RunOptions:
    """The options that give `run`, and their defaults. Those of a world are unknown without `restore_evaluator`."""

    def __init__(self, run: RunRecord, restore_evaluator: RestoreEvaluator | None) -> None:
        is_problem = isinstance(run.world, ProblemRecord)
        self.evaluator = None
        self.world_points = None
        self.defaults = get_defaults(CompareOptions)
        default_ranges = run.world.schema.default_ranges
        default_settings = {}
        if is_problem:
            self.defaults |= asdict(PROBLEM_DEFAULTS.adapt_to(run.budget, bool(run.objectives)))
            self.defaults |= {"fitness": "default", "generations": None}
        elif restore_evaluator:
            self.evaluator = cast(
                "SimulatorEvaluator", restore_evaluator(replace_fields(run, settings={}, learning={}))
            )
            simulator = self.evaluator.simulator
            world = simulator.world
            self.world_points = world.points
            self.defaults |= asdict(self.evaluator.run_defaults.adapt_to(None, bool(run.objectives)))
            self.defaults |= {
                "arbiter": world.arbiter,
                "fitness": world.points if isinstance(world.points, str) else "default",
            }
            evaluation = EvaluationSpec(evaluator=self.evaluator, fitness=Points("", run.fitness.points or {}), seed=0)
            default_ranges = get_default_ranges(evaluation, np.reshape(run.starts, (-1, len(run.bounds))))
            default_settings = list_settings(
                replace_fields(run, settings=simulator.settings, learning=simulator.learning)
            )

        self.values: dict[str, Any] = {
            **_describe_subject(run),
            **{name: getattr(run, name) for name in list_stored_options(RunRecord.__struct_fields__)},
            "window": (run.window or run.population) if is_problem else None,  # its default depends on the machine
            "trials": None if run.held_out_budget else run.trials,
            **(structs.asdict(run.stopping) if run.stopping else {}),
            "start": _format_vectors(run.starts, run),
            "history": run.history.sources if run.history else [],
            **_describe_goal(run, default_ranges),
            "settings": {
                name: value for name, value in list_settings(run).items() if default_settings.get(name) != value
            },
            **_describe_components(run),
            "fitness": _format_fitness(run.fitness, run, self.world_points),
        }
        if run.objectives and run.budget:  # a number of trials, even the default one, would stop being a minimum
            self.defaults["trials"] = None


def _is_budget_spent(run: Run) -> bool:
    """Return whether the budget alone gives the run's number of generations."""
    record = run.record
    call_count = run.champion.evaluations + record.trials * (1 + len(run.champion.beside))
    return record.budget is not None and call_count + record.population > record.budget


def list_run_arguments(run: Run, restore_evaluator: RestoreEvaluator | None) -> list[str]:
    options = _RunOptions(replace_fields(run.record, generations=run.champion.generations), restore_evaluator)
    if _is_budget_spent(run):
        options.defaults |= {"generations": run.champion.generations, "budget": DEFAULT_BUDGET}
    return _format_options(options.values, options.defaults)


def list_continuation_arguments(run: RunRecord, problem_source: str, directory: Path) -> list[str]:
    """Return the arguments of a new run of the present problem, with the calls in `directory` as its history."""
    declared_ranges = run.world.schema.default_ranges
    options = {
        "problem": problem_source,
        "history": [str(directory)],
        **(_describe_goal(run, declared_ranges) if declared_ranges else {}),
        "budget": run.budget,
        "fitness": None if run.fitness.name == "default" else _format_fitness(run.fitness, run),
    }
    return _format_options(options)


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


def _list_components(runs: Sequence[RunRecord], keyword: str) -> list[str]:
    return list(dict.fromkeys(filter(None, (_describe_components(run)[keyword] for run in runs))))


def _merge_run_options(runs: Sequence[RunRecord], restore_evaluator: RestoreEvaluator | None) -> dict[str, Any]:
    """Return the options that differ from their default for any of `runs`."""
    merged: dict[str, Any] = {}
    for options in (_RunOptions(run, restore_evaluator) for run in runs):
        for name, value in options.values.items():
            if isinstance(value, dict):
                merged[name] = merged.get(name, {}) | value
            elif value not in (None, [], options.defaults.get(name)):
                merged[name] = value
    return merged


def _list_new_run_arguments(comparison: Comparison, restore_evaluator: RestoreEvaluator | None) -> list[str] | None:
    """Return None if only the stored runs reproduce the comparison: if the clock or a callback ended them unevenly."""
    record = comparison.record
    runs = list_runs(record)
    finished_runs = [run for group in comparison.runs.values() for run in group]
    lengths = {run.champion.generations for run in finished_runs}
    is_cut = any(run.champion.generations < run.record.generations and not run.record.stopping for run in finished_runs)
    if not _has_derived_runs(record) or (is_cut and len(lengths) > 1) or len({run.window for run in runs}) > 1:
        return None
    generation_count = max(lengths) if is_cut else max(run.generations for run in runs)
    options = _merge_run_options([replace_fields(run, generations=generation_count) for run in runs], restore_evaluator)
    for keyword, plural in (("search", "searches"), ("arbiter", "arbiters")):
        components = _list_components(runs, keyword)
        options[plural] = components if options.pop(keyword, None) or len(components) > 1 else []
    world_points = _RunOptions(runs[0], restore_evaluator).world_points
    functions = [_format_fitness(function, runs[0], world_points) for function in record.scoring_functions]
    if record.sweep:
        event, values = record.sweep
        functions = functions[:1]
        options["sweep"] = {event: ",".join(map(str, values))}
    # On a slower machine the limit would end a search sooner than it did, unless it did so at once.
    options["time_limit"] = record.time_limit if not is_cut or lengths == {1} else None
    options |= {"repeats": len(record.contenders[0].runs)} | dict.fromkeys(["fitness", "trials", "seed"])
    return [*functions, *_format_options(options, get_defaults(CompareOptions))]


def _list_existing_run_arguments(comparison: Comparison) -> list[str]:
    runs = list_runs(comparison.record)
    directories = (path for paths in comparison.run_directories.values() for path in paths)
    parent = Path(describe_path(comparison.folder))
    code = {
        "searches": _list_components([run for run in runs if run.search_code], "search"),
        "arbiters": _list_components([run for run in runs if run.arbiter_code], "arbiter"),
    }
    return [
        *(_format_fitness(function, runs[0]) for function in comparison.record.scoring_functions),
        *(str(parent / path.relative_to(comparison.folder)) for path in directories),
        *_format_options({**_describe_subject(runs[0]), **code}),
    ]


def list_comparison_arguments(comparison: Comparison, restore_evaluator: RestoreEvaluator | None) -> list[str]:
    record = comparison.record
    first = list_runs(record)[0]
    if comparison.is_paper_study:
        options = {
            "settings": _RunOptions(first, restore_evaluator).values["settings"],
            "generations": first.generations,
            "repeats": len(record.contenders[0].runs),
        }
        arguments = ["paper", *_format_options(options, get_defaults(PaperOptions))]
    else:
        new_run_arguments = _list_new_run_arguments(comparison, restore_evaluator)
        arguments = ["compare", *(new_run_arguments or _list_existing_run_arguments(comparison))]
    defaults = {"trials": COMPARISON_TRIAL_COUNT} if isinstance(first.world, WorldRecord) else {}
    return [*arguments, *_format_options({"trials": record.trials, "seed": record.seed}, defaults)]


def list_audit_arguments(record: AuditRecord, restore_evaluator: RestoreEvaluator | None) -> list[str]:
    search = record.search
    options = _RunOptions(search, None if record.run_champions else restore_evaluator)
    values, defaults = options.values, options.defaults
    if options.evaluator:
        defaults |= asdict(get_audit_defaults(options.evaluator, search.population))
    else:
        defaults["trials"] = PROBLEM_DEFAULTS.trials if isinstance(search.world, ProblemRecord) else None
    if record.run_champions:  # an omitted option would have the run's value
        defaults["fitness"] = None
    if record.calls:
        fitness = None if record.truth else values["fitness"]
        values = {**(_describe_subject(search) if record.budget else {}), "fitness": fitness, "seed": search.seed}
    values |= {
        "rewards": _format_vectors([record.rewards] if record.rewards else [], search),
        "reference": _format_vectors(record.references, search),
        "truth": record.truth and _format_fitness(record.truth, search),
        **{name: getattr(record, name) for name in list_stored_options(AuditRecord.__struct_fields__)},
    }
    return [
        "audit",
        *([search.paths.get("RUN", "RUN")] if record.run_champions else []),
        *_format_options(values, defaults),
    ]
