"""The summary of a run."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from evolve.experiment.budget import allocate_evaluations
from evolve.experiment.spec import ComparisonSpec, RunSpec
from evolve.reporting.scores import EventColumn, create_events_table, create_rewards_table, format_score
from evolve.reporting.table import Summary, Table, Verdict
from evolve.storage.call_journal import FAILURES_FILE, read_calls
from evolve.storage.records import EQUAL_REWARDS_LABEL, Champion
from evolve.storage.run import Run

MODEL_AGREEMENT_TOLERANCE = 1e-4  # relative; the model stores rewards as float32


def format_allocation(spec: RunSpec) -> str:
    allocation = allocate_evaluations(spec)
    total = f"Budget of {spec.budget} calls" if spec.budget else f"Up to {allocation.total} calls"
    return (
        f"{total}: {allocation.search} for the search ({spec.generation_count} generations of {spec.population_size}), "
        f"up to {allocation.race} for the race, and {allocation.held_out} for held-out trials "
        f"({spec.trial_count} for each published vector)."
    )


def format_comparison_allocation(spec: ComparisonSpec) -> str:
    lines = [
        f"{label}, each of {len(run_specs)} runs. {format_allocation(run_specs[0])}"
        for label, run_specs in spec.run_specs.items()
        if not spec.existing_runs
    ]
    return "\n".join([*lines, f"The comparison takes {spec.record.trials} calls for each champion and for a baseline."])


def iterate_failure_notes(directory: Path) -> Iterator[str]:
    calls = list(read_calls(directory))
    if errors := [call.error for call in calls if call.error]:
        ((error, count),) = Counter(errors).most_common(1)
        yield (
            f"{len(errors)} of {len(calls)} calls failed, {count} of them with: {error:.200}\n"
            f"{FAILURES_FILE} lists them. A score is the mean of the trials that succeeded."
        )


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
    yield from iterate_failure_notes(run.folder)
    if run.world.problem and run.world.problem.baseline and not champion.baselines:
        yield "The baseline has no score, because it failed in the held-out trials."

    control_label = "baseline" if run.world.problem else EQUAL_REWARDS_LABEL
    lead = champion.leads.get(control_label)
    if list(champion.rewards.values()) in run.record.starts:
        yield "The search gained nothing: the champion is a start vector."
    elif lead and lead.sign <= 0:
        yield f"The search gained nothing measurable over {control_label}: {lead:+.2f}."

    for probe in run.bound_probes:
        yield (
            f"The reward of {probe.name} ended on its bound of {probe.bound:g}. At {probe.reward:g} the score changes "
            f"by {probe.gain:+.2f}: widen its --bounds."
        )


def _create_score_table(run: Run) -> Table:
    champion = run.champion
    record = run.record
    rows = [["champion", format_score(champion), ""]]
    for (label, score), lead in zip(champion.beside.items(), champion.leads.values(), strict=False):
        rows.append([label, format_score(score), f"{lead:+.2f}"])
    return Table(
        title=f"Score under {record.fitness.name}, {record.world.rate_unit}, on {champion.trials} held-out trials",
        header=["", "score [95% interval]", "champion's lead"],
        rows=rows,
        note="\n".join(_iterate_notes(run)),
    )


def _create_front_table(champion: Champion) -> Table | None:
    rows = [
        [" ".join(f"{reward:g}" for reward in member.rewards.values()), *map(str, objectives.values())]
        for member, objectives in zip(champion.front, champion.front_objectives, strict=False)
    ]
    if not rows:
        return None
    return Table(
        title="The Pareto front, on held-out trials", header=["rewards", *champion.front_objectives[0]], rows=rows
    )


def summarize_run(run: Run) -> Summary:
    champion = run.champion
    record = run.record
    event_columns = [
        EventColumn(label=label, rates=score.events, fitness=record.fitness)
        for label, score in {"champion": champion, **champion.baselines}.items()
    ]
    tables = [
        _create_score_table(run),
        create_rewards_table(champion),
        create_events_table(event_columns, record.world.rate_unit),
        _create_front_table(champion),
    ]
    method = ", ".join(filter(None, [record.world.source, record.arbiter, record.search]))
    return Summary(
        title=record.fitness.name,
        heading=f"{method}: {champion.generations} generations of {record.population}, seed {record.seed}",
        tables=[table for table in tables if table],
        verdicts=[Verdict(text=champion.verdict, is_loophole=bool(champion.loopholes))],
    )
