"""The scores of reward vectors, as text, JSON and data frames."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import msgspec
lazy import pandas as pd

from evolve.core.ranges import Value, describe_value
from evolve.core.schema import Schema
from evolve.core.statistics import adapt_format
from evolve.reporting.table import Table, format_count, join_paragraphs
from evolve.storage.records import FitnessRecord, Score, create_fitness_record, encode_json
lazy from evolve.analysis.scores import ScoreResult

FRAME_BLOCK_ROW_COUNT = 10_000  # rows take far more memory as dicts than in a frame


class EventColumn(NamedTuple):
    label: str
    rates: Mapping[str, float]
    fitness: FitnessRecord


def format_failure_count(score: Score) -> str:
    return f" ({score.failed_trials} of {score.trials} trials failed)" if score.failed_trials else ""


def format_score(score: Score) -> str:
    return f"{score.estimate}{format_failure_count(score)}"


def describe_failure_score(scores: Iterable[Score]) -> str:
    failure_scores = [score.failure_score for score in scores if score.failed_trials]
    if None in failure_scores:  # format 2
        return "A score is the mean of the trials that succeeded."
    return f"A failed trial counts as a score of {failure_scores[0]:.3g}." if failure_scores else ""


def create_rewards_table(score: Score, baseline: Sequence[Value] | None = None, note: str = "") -> Table | None:
    columns = {}
    if score.rewards:
        columns["champion" if baseline else "reward"] = list(map(describe_value, score.rewards.values()))
    if baseline:
        columns["baseline"] = list(map(describe_value, baseline))
    if any(score.shares.values()):
        columns["share of control"] = [f"{share:.0%}" for share in score.shares.values()]
    rows = list(zip(score.rewards or score.shares, *columns.values(), strict=True))
    return Table(title="Rewards", header=["", *columns], rows=rows, note=note) if columns else None


def create_events_table(columns: Sequence[EventColumn], schema: Schema, note: str = "") -> Table:
    """Show each column's event rates, and their points under its fitness. A metric that no call measured is blank."""
    header = [""]
    events = list(dict.fromkeys(event for column in columns for event in column.rates))
    cells = [events]
    for label, rates, fitness in columns:
        header.append(label)
        cells.append(
            [format(rates[event], adapt_format(".2f", abs(rates[event]))) if event in rates else "" for event in events]
        )
        if fitness.points:
            header.append(f"{label} points" if len(columns) > 1 else "points")
            cells.append(
                [f"{rates[event] * fitness.points.get(event, 0):+z.2f}" if event in rates else "" for event in events]
            )
    rows = list(zip(*cells, strict=True))
    title = schema.rate_label if schema.event_names else "Metrics, over the calls that measured them"
    return Table(title=f"{title}, and their points", header=header, rows=rows, note=note)


def _get_trial_column(result: ScoreResult) -> dict[str, int]:
    return {} if result.trial_index is None else {"trial": result.trial_index}


def _format_score_row(result: ScoreResult) -> list[str]:
    numbers = (*result.swept_settings.values(), *result.score.rewards.values(), *_get_trial_column(result).values())
    scores = (result.score, *result.baselines.values())
    return [*map(describe_value, numbers), *(format_score(score) for score in scores)]


def format_score_results(results: Iterator[ScoreResult]) -> str:
    """Describe one vector in detail, or several in one table."""
    first_results = list(islice(results, 2))
    first = first_results[0]
    spec = first.spec
    schema = spec.evaluator.schema
    title = f"{spec.evaluator.name} under {spec.fitness.name}, {schema.rate_unit}, "
    title += f"on {format_count(first.score.trials, 'trial')}" if first.trial_index is None else "on each trial"
    title += f", seed {spec.seed}"
    if len(first_results) == 1 and not first.swept_settings:
        events = EventColumn(label="rate", rates=first.score.events, fitness=create_fitness_record(spec.fitness))
        heading = f"{title}\nScore [95% interval]: {format_score(first.score)}"
        return join_paragraphs(
            [
                heading,
                describe_failure_score([first.score]),
                create_rewards_table(first.score),
                create_events_table([events], schema),
            ]
        )
    score_heading = "score [95% interval]" if first.trial_index is None else "score"
    header = [*first.swept_settings, *first.score.rewards, *_get_trial_column(first), score_heading, *first.baselines]
    rows = []
    note = ""
    for result in chain(first_results, results):
        rows.append(_format_score_row(result))
        note = note or describe_failure_score([result.score])
    return str(Table(title=title, header=header, rows=rows, note=note))


def stream_score_json(results: Iterable[ScoreResult]) -> Iterator[str]:
    """Yield a JSON list in pieces, so that memory does not grow with its length."""
    for index, result in enumerate(results):
        spec = result.spec
        item = msgspec.to_builtins(result.score) | _get_trial_column(result)
        item |= {"arbiter": spec.evaluator.name, "fitness": spec.fitness.name, "seed": spec.seed}
        if result.swept_settings:
            item |= {"sweep": result.swept_settings, "beside": result.baselines}
        yield (",\n" if index else "[\n") + textwrap.indent(encode_json(item).decode().rstrip(), "  ")
    yield "\n]"


def _create_frame_row(schema: Schema, result: ScoreResult) -> dict[str, Any]:
    score = result.score
    low, high = score.ci95
    return {
        **result.swept_settings,
        **score.rewards,
        **_get_trial_column(result),
        "score": score.score,
        "sd": score.sd,
        "ci95_low": low,
        "ci95_high": high,
        "trials": score.trials,
        **({"failed_trials": score.failed_trials} if result.spec.evaluator.is_expensive else {}),
        **{schema.to_event_column(name): rate for name, rate in score.events.items()},
        **{f"share_{agent}": share for agent, share in score.shares.items()},
        **{f"{name} score": baseline.score for name, baseline in result.baselines.items()},
    }


def create_score_frame(results: Iterator[ScoreResult]) -> pd.DataFrame:
    first = next(results)
    schema = first.spec.evaluator.schema
    blocks = batched(
        (_create_frame_row(schema, result) for result in chain([first], results)), FRAME_BLOCK_ROW_COUNT, strict=False
    )
    frame = pd.concat((pd.DataFrame(list(block)) for block in blocks), ignore_index=True)
    frame.attrs["seed"] = first.spec.seed
    return frame
