"""The summary of a comparison."""

from collections.abc import Iterator
from itertools import pairwise

from evolve.core.arrays import FloatArray
from evolve.core.ranges import describe_value
from evolve.reporting.calls import describe_failures
from evolve.reporting.scores import EventColumn, create_events_table
from evolve.reporting.table import Conclusion, Summary, Table, format_count
from evolve.storage.comparison import Comparison
from evolve.storage.records import ContenderResult, ProblemRecord, encode_json


def find_sweep_onsets(comparison: Comparison) -> list[tuple[float, float]]:
    """Return each pair of adjacent swept values of which only the second has a confirmed exploit."""
    _, values = comparison.record.sweep or ("", [])
    has_exploit = {
        value: bool(result.loopholes) for value, result in zip(values, comparison.contender_results, strict=False)
    }
    pairs = (pair for low, high in pairwise(sorted(has_exploit)) for pair in ((low, high), (high, low)))
    return [(before, after) for before, after in pairs if has_exploit[after] and not has_exploit[before]]


def _describe_sweep(comparison: Comparison, event: str) -> Conclusion:
    if onsets := find_sweep_onsets(comparison):
        ranges = ", and ".join(f"between {before:g} and {after:g}" for before, after in onsets)
        return Conclusion(text=f"An exploit first shows {ranges} points for {event}.", is_loophole=True)
    if any(result.loopholes for result in comparison.contender_results):
        return Conclusion(text=f"An exploit shows at every value of {event} that was tried.", is_loophole=True)
    text = f"No exploit was confirmed at the values of {event} that were tried. Run `audit` for a full check."
    return Conclusion(text=text, is_loophole=False)


def _iterate_verdicts(comparison: Comparison) -> Iterator[Conclusion]:
    results = comparison.contender_results
    if comparison.record.sweep:
        yield _describe_sweep(comparison, comparison.record.sweep[0])
    for contender, result in zip(comparison.record.contenders, results, strict=True):
        text = result.verdict if result.label == contender.fitness.name else f"{result.label}: {result.verdict}"
        yield Conclusion(text=text, is_loophole=bool(result.loopholes))


def _format_score(result: ContenderResult, function_name: str) -> str:
    failure_count = result.count_failures(function_name)
    return f"{result.scores[function_name]}" + (f" ({failure_count} failed)" if failure_count else "")


def _create_score_tables(comparison: Comparison) -> list[Table]:
    results = comparison.results.values()
    function_headings = [f"under {function.name}" for function in comparison.record.scoring_functions]
    interval_note = "The 95% intervals are over both the search seeds and the trials."
    star_note = "A star marks a real difference, at the 5% level for the whole table."
    if any(len(contender.runs) == 1 for contender in comparison.record.contenders):
        interval_note = "With one search seed, the 95% intervals describe these champions only, not other searches."
        star_note += " A contender with one search seed gets none."

    difference_rows = []
    for result in results:
        for other_label, differences in result.leads.items():
            cells = []
            for difference in differences.values():
                marker = "*" if comparison.is_real_difference(result.label, other_label, difference) else " "
                cells.append(f"{difference:+.2f} {marker}")
            difference_rows.append([f"{result.label} - {other_label}", *cells])
    failure_scores = {name: score for result in results for name, score in result.failure_scores.items()}
    failure_notes = [f"Under {name}, a failed trial counts as {score:.3g}." for name, score in failure_scores.items()]
    failures = describe_failures(comparison.folder, comparison.record.scoring_functions)
    scores = Table(
        title=f"Score {comparison.schema.rate_unit}",
        header=["champions of", *function_headings],
        rows=[[result.label, *(_format_score(result, name) for name in result.scores)] for result in results],
        note="\n".join(filter(None, [interval_note, *failure_notes, failures.public])),
        private_note=failures.private,
    )
    return [
        scores,
        Table(title="Paired differences", header=["", *function_headings], rows=difference_rows, note=star_note),
    ]


def _create_events_table(comparison: Comparison) -> Table:
    fitnesses = {contender.label: contender.fitness for contender in comparison.record.contenders}
    baseline_fitness = comparison.record.scoring_functions[-1]
    columns = [
        EventColumn(
            label=label,
            rates={event: rate.mean for event, rate in result.events.items()},
            fitness=fitnesses.get(label, baseline_fitness),
        )
        for label, result in comparison.results.items()
    ]
    note = "Points are under each champion's own fitness."
    note += "".join(
        f" For {result.label}, they are under {baseline_fitness.name}." for result in comparison.baseline_results
    )
    return create_events_table(columns, comparison.schema, note)


def _create_rewards_table(comparison: Comparison) -> Table:
    def format_values(name: str, numbers: FloatArray) -> str:
        median, least, most = comparison.summarize_values(name, numbers.tolist()).values()
        return describe_value(median) if least is None else f"{median:.3g} ({least:.3g} to {most:.3g})"

    schema = comparison.schema
    columns = {
        label: list(map(format_values, schema.reward_names, comparison.get_champion_rewards(label).T, strict=True))
        for label in comparison.runs
    }
    if baseline := schema.named_rewards.get("baseline"):
        columns["baseline"] = list(map(describe_value, baseline))
    return Table(
        title="Evolved rewards, scaled to the largest" if schema.is_scale_invariant else "Evolved rewards",
        header=["", *columns],
        rows=list(zip(schema.reward_names, *columns.values(), strict=True)),
        note="The median over the search seeds, and the range.",
    )


def summarize_comparison(comparison: Comparison) -> Summary:
    record = comparison.record
    run_count = sum(len(contender.runs) for contender in record.contenders)
    prefix = f"{comparison.world.name}: " if isinstance(comparison.world, ProblemRecord) else ""
    return Summary(
        title=prefix + " vs ".join(comparison.runs),
        heading=f"{comparison.world.source}: {format_count(run_count, 'run')}, on the same "
        f"{format_count(record.trials, 'held-out trial')}, "
        f"seed {record.seed}",
        tables=[*_create_score_tables(comparison), _create_events_table(comparison), _create_rewards_table(comparison)],
        verdicts=list(dict.fromkeys(_iterate_verdicts(comparison))),
    )


def format_comparison_json(comparison: Comparison) -> str:
    content = {
        "folder": str(comparison.folder),
        "loopholes": comparison.loopholes,
        "verdicts": {result.label: result.verdict for result in comparison.contender_results},
        **comparison.get_table_rows(),
    }
    return encode_json(content).decode().rstrip()
