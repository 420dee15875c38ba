"""The method of a result, from its records: the command that reproduces it, and everything that the command fixes."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace as replace_fields

from evolve.reporting.command import (
    RestoreEvaluator,
    list_audit_arguments,
    list_comparison_arguments,
    list_run_arguments,
)
from evolve.reporting.table import Table
from evolve.storage.audit_records import AuditRecord
from evolve.storage.comparison import Comparison
from evolve.storage.labels import list_settings
from evolve.storage.records import FitnessRecord, ProblemRecord, RunRecord
from evolve.storage.run import Run

MAX_LISTED_SEED_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class Method:
    command: str
    notes: Sequence[str]
    tables: Sequence[Table]


def _describe_run(record: RunRecord, seeds: Sequence[int]) -> dict[str, str]:
    listed_seeds = ", ".join(map(str, seeds[:MAX_LISTED_SEED_COUNT])) + ", ..." * (len(seeds) > MAX_LISTED_SEED_COUNT)
    description = {
        "problem" if isinstance(record.world, ProblemRecord) else "world": record.world.source,
        "arbiter": record.arbiter,
        "arbiter version": str(record.arbiter_version) if record.arbiter_version > 1 else "",
        "search": record.search,
        "generations": str(record.generations),
        "population": str(record.population),
        "budget of calls": str(record.budget or ""),
        "window of calls": str(record.window or ""),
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
    arguments: Sequence[str],
    run_groups: dict[str, Sequence[RunRecord]],
    fitnesses: Iterable[FitnessRecord],
    time_limit: float | None = None,
) -> Method:
    """Describe the runs of `run_groups`, by label, which `python -m evolve ARGUMENTS` produces."""
    first = next(iter(run_groups.values()))[0]
    fitnesses_by_name = {fitness.name: fitness for fitness in fitnesses}
    point_tables = {name: fitness.points for name, fitness in fitnesses_by_name.items() if fitness.points is not None}
    tables = [_create_settings_table(run_groups)]
    if point_tables:
        events = first.world.schema.event_names or dict.fromkeys(
            event for points in point_tables.values() for event in points
        )
        rows = [[event, *(f"{points.get(event, 0):g}" for points in point_tables.values())] for event in events]
        tables.insert(0, Table(title="Points", header=["", *point_tables], rows=rows))

    hashes = {first.world.source: first.world.sha256} | {
        name: fitness.sha256 for name, fitness in fitnesses_by_name.items()
    }
    codes = (code for runs in run_groups.values() for code in (runs[0].arbiter_code, runs[0].search_code))
    hashes |= {code.source: code.sha256 for code in codes if code}
    notes = [f"{name} is code with SHA-256 {digest}." for name, digest in hashes.items() if digest]
    if first.history:
        notes.append("The command needs the history as it was then.")
    if time_limit is not None:
        notes.append(f"Each search had a time limit of {time_limit:g} seconds.")
    return Method(command=shlex.join(["python", "-m", "evolve", *arguments]), notes=notes, tables=tables)


def describe_method(result: Run | Comparison, restore_evaluator: RestoreEvaluator | None = None) -> Method:
    if isinstance(result, Run):
        record = replace_fields(result.record, generations=result.champion.generations)
        return _create_method(
            list_run_arguments(result, restore_evaluator), {"run": [record]}, [record.fitness, *record.objectives]
        )
    comparison = result.record
    run_groups: dict[str, Sequence[RunRecord]] = {
        contender.label: contender.runs for contender in comparison.contenders
    }
    return _create_method(
        list_comparison_arguments(result, restore_evaluator),
        run_groups,
        comparison.scoring_functions,
        comparison.time_limit,
    )


def describe_audit_method(record: AuditRecord, restore_evaluator: RestoreEvaluator | None = None) -> Method:
    search = replace_fields(record.search, budget=record.budget)
    fitnesses = filter(None, [search.fitness, record.truth])
    return _create_method(
        list_audit_arguments(record, restore_evaluator), {"audit": [search]}, fitnesses, record.time_limit
    )
