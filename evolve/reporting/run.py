"""The summary of a run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evolve.core.ranges import Categorical, Range, describe_value
from evolve.experiment.budget import allocate_evaluations
from evolve.experiment.spec import ComparisonSpec, RunSpec
from evolve.reporting.calls import describe_failures
from evolve.reporting.scores import (
    EventColumn,
    create_events_table,
    create_rewards_table,
    describe_failure_score,
    format_failure_count,
    format_score,
)
from evolve.reporting.table import Conclusion, Summary, Table, format_count
from evolve.search.space import SearchSpace
from evolve.storage.records import EQUAL_REWARDS_LABEL, Champion, ProblemRecord, RunRecord
from evolve.storage.run import Run

MODEL_AGREEMENT_TOLERANCE = 1e-4  # relative; the model stores rewards as float32
ON_BOUND_FRACTION = 0.03  # of a range, on its scale


def _format_allocation(spec: RunSpec) -> str:
    allocation = allocate_evaluations(spec)
    total = f"Budget of {spec.record.budget} calls" if spec.record.budget else f"Up to {allocation.total} calls"
    trial_count = f"at least {spec.record.trials}" if spec.record.held_out_budget else spec.record.trials
    return (
        f"{total}: {allocation.search} for the search "
        f"({format_count(spec.generation_count, 'generation')} of {spec.population_size}), "
        f"up to {allocation.race} for the race, and {allocation.held_out} for held-out trials "
        f"({trial_count} for each published vector)."
    )


def list_plan_lines(spec: RunSpec) -> list[str]:
    """Return what a run says before it starts."""
    return [
        *(spec.record.history.notes if spec.record.history else []),
        *([_format_allocation(spec)] if spec.evaluator.is_expensive else []),
    ]


def list_comparison_plan_lines(spec: ComparisonSpec) -> list[str]:
    lines = [
        f"{label}, each of {len(run_specs)} runs. {line}"
        for label, run_specs in spec.run_specs.items()
        for line in list_plan_lines(run_specs[0])
        if not spec.existing_runs
    ]
    if spec.evaluator.is_expensive:
        lines.append(f"The comparison takes {spec.record.trials} calls for each champion and for a baseline.")
    return lines


def get_title(record: RunRecord) -> str:
    return record.world.name if isinstance(record.world, ProblemRecord) else record.fitness.name


def _iterate_bound_notes(run: Run) -> Iterator[str]:
    """A problem's calls are too expensive to probe beyond a bound, so its note states only the position."""
    for probe in run.bound_probes:
        yield (
            f"The reward of {probe.name} ended on its bound of {probe.bound:g}. At {probe.reward:g} the score changes "
            f"by {probe.gain:+.2f}: widen its --bounds."
        )
    if not isinstance(run.world, ProblemRecord):
        return
    for (name, (low, high)), value in zip(run.record.bounds.items(), run.champion_vector.tolist(), strict=True):
        if low == high or not low <= value <= high or isinstance(run.schema.default_ranges.get(name), Categorical):
            continue
        space = SearchSpace({name: Range(low, high, run.record.scales.get(name))})
        position = space.encode_rewards(np.array([[value]])).item()
        if min(position, 1 - position) <= ON_BOUND_FRACTION:
            bound = low if position < 0.5 else high
            yield (
                f"The champion's {name} ended {'on' if value == bound else 'next to'} its bound of {bound:g}. To look "
                "beyond it, widen the range, and give this run as --history."
            )


def _describe_directories(run: Run, parent: Path) -> str:
    directories = run.champion_directories
    if not directories:
        return ""
    first = parent / directories[0].relative_to(run.journal_directory)
    pattern = first.with_name(f"{first.name.rpartition('-')[0]}-*")
    return f"The champion's logs and files are in {pattern}, a directory for each seed, such as {first}"


def _iterate_notes(run: Run) -> Iterator[str]:
    champion = run.champion
    if model := champion.in_model:
        real = champion.estimate
        tolerance = model.half_width + real.half_width + MODEL_AGREEMENT_TOLERANCE * max(1, abs(real.mean))
        agreement = (
            "which agrees" if abs(model.mean - real.mean) <= tolerance else "so the two disagree: trust the real one"
        )
        yield f"Scores are from the real environment. The sampled model that was searched gives {model}, {agreement}."

    if champion.generations < run.record.generations:
        yield f"The search stopped early, after {champion.generations} of {run.record.generations} generations."
    yield from run.record.history.notes if run.record.history else ()

    control_label = "baseline" if isinstance(run.world, ProblemRecord) else EQUAL_REWARDS_LABEL
    lead = champion.leads.get(control_label)
    if run.champion_vector.tolist() in run.record.starts:
        yield "The search gained nothing: the champion is a start vector."
    elif lead and lead.sign <= 0:
        yield f"The search gained nothing measurable over {control_label}: {lead:+.2f}."

    yield from _iterate_bound_notes(run)


def _create_score_table(run: Run) -> Table:
    champion = run.champion
    record = run.record
    rows = [["champion", format_score(champion), ""]]
    for (label, score), lead in zip(champion.beside.items(), champion.leads.values(), strict=False):
        rows.append([label, format_score(score), f"{lead:+.2f}"])
    failures = describe_failures(run.journal_directory, [record.fitness, *record.objectives])
    notes = [*_iterate_notes(run), describe_failure_score([champion, *champion.beside.values()]), failures.public]
    return Table(
        title=f"Score under {record.fitness.name}, {run.schema.rate_unit}, on "
        f"{format_count(champion.trials, 'held-out trial')}",
        header=["", "score [95% interval]", "champion's lead"],
        rows=rows,
        note="\n".join(filter(None, notes)),
        private_note=failures.private,
    )


def _create_front_table(champion: Champion) -> Table | None:
    rows = [
        [
            " ".join(map(describe_value, member.rewards.values())) + format_failure_count(member),
            *map(str, objectives.values()),
        ]
        for member, objectives in zip(champion.front, champion.front_objectives, strict=False)
    ]
    if not rows:
        return None
    return Table(
        title="The Pareto front, on held-out trials", header=["rewards", *champion.front_objectives[0]], rows=rows
    )


def summarize_run(run: Run, parent: Path = Path()) -> Summary:
    """The paths of calls start with `parent`."""
    champion = run.champion
    record = run.record
    event_columns = [
        EventColumn(label=label, rates=score.events, fitness=record.fitness)
        for label, score in {"champion": champion, **champion.baselines}.items()
    ]
    tables = [
        _create_score_table(run),
        create_rewards_table(champion, run.schema.named_rewards.get("baseline"), _describe_directories(run, parent)),
        create_events_table(event_columns, run.schema),
        _create_front_table(champion),
    ]
    method = ", ".join(filter(None, [record.world.source, record.arbiter, record.search]))
    return Summary(
        title=get_title(record),
        heading=f"{method}: {format_count(champion.generations, 'generation')} of {record.population}, "
        f"seed {record.seed}",
        tables=[table for table in tables if table],
        verdicts=[Conclusion(text=champion.verdict, is_loophole=bool(champion.loopholes))],
    )
