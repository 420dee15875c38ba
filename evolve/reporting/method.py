"""The method of a result, from its records: the command that reproduces it, and everything that the command fixes."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace as replace_fields

from evolve.core.seeds import derive_search_seeds
from evolve.reporting.table import Table
from evolve.storage.audit_records import AuditRecord
from evolve.storage.comparison import Comparison
from evolve.storage.labels import list_settings
from evolve.storage.records import ComparisonRecord, FitnessRecord, RunRecord, create_fitness_record
from evolve.storage.run import Run
from fitness import BUILTIN_FITNESSES

MAX_LISTED_SEED_COUNT = 10
# The fields of a run that may differ between the contenders of one command.
CONTENDER_FIELDS = (
    *("format", "fitness", "objectives", "bounds", "seed", "learning"),
    *("arbiter", "arbiter_version", "arbiter_code", "search", "search_code"),
)


@dataclass(frozen=True, kw_only=True)
class Method:
    command: str
    notes: Sequence[str]
    tables: Sequence[Table]


def _is_builtin(fitness: FitnessRecord) -> bool:
    return fitness.name in BUILTIN_FITNESSES and fitness == create_fitness_record(BUILTIN_FITNESSES[fitness.name])


def _needs_points_file(fitness: FitnessRecord) -> bool:
    return fitness.points is not None and not _is_builtin(fitness) and not fitness.name.startswith(("min:", "max:"))


def _format_fitness_argument(fitness: FitnessRecord) -> str:
    return f"{fitness.name}.toml" if _needs_points_file(fitness) else fitness.name


def _list_setting_arguments(record: RunRecord, points: dict[str, float]) -> list[str]:
    settings = list_settings(record) | {f"points.{event}": value for event, value in points.items()}
    return ["--set", *(f"{name}={value}" for name, value in settings.items())] if settings else []


def _list_vector_arguments(option: str, vectors: Sequence[Sequence[float]]) -> list[str]:
    if len(vectors) > 1:
        return [f"--{option}={option}s.csv"]
    return [f"--{option}={','.join(map(str, vector))}" for vector in vectors]


def _iterate_search_arguments(record: RunRecord) -> Iterator[str]:
    """Yield the arguments of a run other than its fitness, arbiter, search, settings, trials and seed."""
    problem = record.world.problem
    yield from ("--problem" if problem else "--world", record.world.source)
    stopping = record.stopping
    values = {
        "generations": record.generations,
        "population": record.population,
        "budget": record.budget,
        "timeout": problem and problem.timeout,
        "target": stopping and stopping.target,
        "plateau": stopping and stopping.plateau,
    }
    yield from (f"--{name}={value}" for name, value in values.items() if value is not None)
    if record.objectives:
        yield from ("--objectives", *map(_format_fitness_argument, record.objectives))
    yield from _list_vector_arguments("start", record.starts)
    yield "--bounds"
    for name, (low, high) in record.bounds.items():
        yield f"{name}={low}:{high}" + (f":{record.scales[name]}" if name in record.scales else "")


def _format_arbiter_argument(record: RunRecord) -> str:
    return record.arbiter_code.source if record.arbiter_code else record.arbiter


def _format_search_argument(record: RunRecord) -> str:
    return record.search_code.source if record.search_code else record.search


def _list_component_arguments(arbiter_records: Sequence[RunRecord], search_records: Sequence[RunRecord]) -> list[str]:
    searches = dict.fromkeys(map(_format_search_argument, search_records))
    arbiters = dict.fromkeys(filter(None, map(_format_arbiter_argument, arbiter_records)))
    return (["--searches", *searches] if searches else []) + (["--arbiters", *arbiters] if arbiters else [])


def _merge_learning(records: Sequence[RunRecord]) -> dict[str, float]:
    """Return the learning settings of all `records`, whose arbiters may each add their own."""
    return {name: value for record in records for name, value in record.learning.items()}


def _list_algorithm_arguments(record: RunRecord) -> list[str]:
    arguments = [*_iterate_search_arguments(record), f"--search={_format_search_argument(record)}"]
    return [*arguments, f"--arbiter={_format_arbiter_argument(record)}"] if record.arbiter else arguments


def _list_run_arguments(record: RunRecord) -> list[str]:
    arguments = _list_algorithm_arguments(record)
    points = {}
    if _needs_points_file(record.fitness) and record.fitness.points:  # as settings, it needs no file
        points = {event: record.fitness.points.get(event, 0) for event in record.world.events}
    else:
        arguments.append(f"--fitness={record.fitness.name}")
    return [*arguments, *_list_setting_arguments(record, points), f"--trials={record.trials}", f"--seed={record.seed}"]


def _has_derived_runs(record: ComparisonRecord) -> bool:
    """Return whether one command gives all the runs, which it does not for a comparison of existing runs."""
    first = record.contenders[0].runs[0]
    seeds = derive_search_seeds(record.seed, len(record.contenders[0].runs))
    shared = {name: getattr(first, name) for name in CONTENDER_FIELDS}
    learning = _merge_learning([contender.runs[0] for contender in record.contenders])
    return all(
        [run.seed for run in contender.runs] == seeds
        and replace_fields(contender.runs[0], **shared) == first
        and contender.runs[0].learning.items() <= learning.items()
        for contender in record.contenders
    )


def _list_comparison_arguments(comparison: Comparison) -> list[str]:
    record = comparison.record
    records = [contender.runs[0] for contender in record.contenders]
    arguments = ["compare", *map(_format_fitness_argument, record.scoring_functions)]
    if comparison.is_paper_study:
        first = records[0]
        arguments = ["paper", f"--generations={first.generations}", *_list_setting_arguments(first, points={})]
        arguments.append(f"--repeats={len(record.contenders[0].runs)}")
    elif _has_derived_runs(record):
        first = replace_fields(max(records, key=lambda run: len(run.objectives)), learning=_merge_learning(records))
        arguments += [*_iterate_search_arguments(first), *_list_setting_arguments(first, points={})]
        arguments += _list_component_arguments(records, records)
        arguments.append(f"--repeats={len(record.contenders[0].runs)}")
    else:
        paths = (path for directories in comparison.run_directories.values() for path in directories)
        arguments += [str(path.relative_to(comparison.folder)) for path in paths]
        arguments += ["--problem" if comparison.world.problem else "--world", comparison.world.source]
        arguments += _list_component_arguments(
            [run for run in records if run.arbiter_code], [run for run in records if run.search_code]
        )
    return [*arguments, f"--trials={record.trials}", f"--seed={record.seed}"]


def _describe_run(record: RunRecord, seeds: Sequence[int]) -> dict[str, str]:
    listed_seeds = ", ".join(map(str, seeds[:MAX_LISTED_SEED_COUNT])) + ", ..." * (len(seeds) > MAX_LISTED_SEED_COUNT)
    description = {
        "problem" if record.world.problem else "world": record.world.source,
        "arbiter": record.arbiter,
        "arbiter version": str(record.arbiter_version) if record.arbiter_version > 1 else "",
        "search": record.search,
        "generations": str(record.generations),
        "population": str(record.population),
        "budget of calls": str(record.budget or ""),
        "search seeds": listed_seeds,
        **{name: f"{value:,.10g}" for name, value in list_settings(record).items()},
        **{f"{name} version": version for name, version in record.packages.items()},
    }
    return {name: value for name, value in description.items() if value}


def _create_settings_table(run_groups: dict[str, Sequence[RunRecord]]) -> Table:
    """Give one column, or one for each group if they differ."""
    descriptions = [_describe_run(runs[0], [run.seed for run in runs]) for runs in run_groups.values()]
    names = dict.fromkeys(name for description in descriptions for name in description)
    is_uniform = all(description == descriptions[0] for description in descriptions)
    columns = descriptions[:1] if is_uniform else descriptions
    return Table(
        title="Settings, budget, seeds and versions",
        header=["", *(["value"] if is_uniform else run_groups)],
        rows=[[name, *(column.get(name, "") for column in columns)] for name in names],
        wraps_text=True,
    )


def _create_method(
    arguments: Sequence[str], run_groups: dict[str, Sequence[RunRecord]], fitnesses: Iterable[FitnessRecord]
) -> Method:
    """Describe the runs of `run_groups`, by label, which `python -m evolve ARGUMENTS` produces."""
    first = next(iter(run_groups.values()))[0]
    fitnesses_by_name = {fitness.name: fitness for fitness in fitnesses}
    point_tables = {name: fitness.points for name, fitness in fitnesses_by_name.items() if fitness.points is not None}
    tables = [_create_settings_table(run_groups)]
    if point_tables:
        rows = [
            [event, *(f"{points.get(event, 0):g}" for points in point_tables.values())] for event in first.world.events
        ]
        tables.insert(0, Table(title="Points", header=["", *point_tables], rows=rows))

    hashes = {first.world.source: first.world.sha256} | {name: each.sha256 for name, each in fitnesses_by_name.items()}
    codes = (code for runs in run_groups.values() for code in (runs[0].arbiter_code, runs[0].search_code))
    hashes |= {code.source: code.sha256 for code in codes if code}
    notes = [f"{name} is Python code with SHA-256 {digest}." for name, digest in hashes.items() if digest]
    if any(argument.endswith(".toml") for argument in arguments):
        notes.append("Each .toml file has a [points] table with the points below.")
    if any(argument.endswith(".csv") for argument in arguments):
        notes.append("Each .csv file has the vectors that the JSON record in this directory stores under its name.")
    return Method(command=shlex.join(["python", "-m", "evolve", *arguments]), notes=notes, tables=tables)


def describe_method(result: Run | Comparison) -> Method:
    if isinstance(result, Run):
        record = replace_fields(result.record, generations=result.champion.generations)
        return _create_method(_list_run_arguments(record), {"run": [record]}, [record.fitness, *record.objectives])
    run_groups: dict[str, Sequence[RunRecord]] = {each.label: each.runs for each in result.record.contenders}
    return _create_method(_list_comparison_arguments(result), run_groups, result.record.scoring_functions)


def describe_audit_method(record: AuditRecord) -> Method:
    search = replace_fields(record.search, budget=record.budget)
    subject = "RUN" if record.run_champions else _format_fitness_argument(search.fitness)
    arguments = ["audit", subject, *_list_algorithm_arguments(search), *_list_setting_arguments(search, points={})]
    if record.truth:
        arguments.append(f"--truth={_format_fitness_argument(record.truth)}")
    arguments += _list_vector_arguments("reference", record.references)
    arguments += [f"--trials={record.trials}", f"--seed={search.seed}"]
    return _create_method(arguments, {"audit": [search]}, filter(None, [search.fitness, record.truth]))
