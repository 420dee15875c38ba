"""The scores of reward vectors, as text, JSON and data frames."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, islice
from typing import Any, NamedTuple

import msgspec
lazy import pandas as pd

from evolve.core.statistics import adapt_format
from evolve.reporting.table import Table, join_paragraphs
from evolve.storage.records import FitnessRecord, Score, WorldRecord, create_fitness_record, encode_json
lazy from evolve.analysis.scores import ScoreResult

FRAME_BLOCK_ROW_COUNT = 10_000  # rows take far more memory as dicts than in a frame


class EventColumn(NamedTuple):
    label: str
    rates: Mapping[str, float]
    fitness: FitnessRecord


def format_score(score: Score) -> str:
    failures = f" ({score.failed_trials} of {score.trials} trials failed)" if score.failed_trials else ""
    return f"{score.estimate}{failures}"


def create_rewards_table(score: Score) -> Table | None:
    columns = {}
    if score.rewards:
        columns["reward"] = [f"{reward:g}" for reward in score.rewards.values()]
    if any(score.shares.values()):
        columns["share of control"] = [f"{share:.0%}" for share in score.shares.values()]
    rows = list(zip(score.rewards or score.shares, *columns.values(), strict=True))
    return Table(title="Rewards", header=["", *columns], rows=rows) if columns else None


def create_events_table(columns: Sequence[EventColumn], rate_unit: str, note: str = "") -> Table:
    """Show each column's event rates, and the points that they earn under its fitness."""
    header = [""]
    cells = [list(columns[0].rates)]
    for label, rates, fitness in columns:
        header.append(label)
        cells.append([format(rate, adapt_format(".2f", abs(rate))) for rate in rates.values()])
        if fitness.points:
            header.append(f"{label} points" if len(columns) > 1 else "points")
            cells.append([f"{rate * fitness.points.get(event, 0):+z.2f}" for event, rate in rates.items()])
    rows = list(zip(*cells, strict=True))
    return Table(title=f"Events {rate_unit}, and their points", header=header, rows=rows, note=note)


def _get_trial_column(result: ScoreResult) -> dict[str, int]:
    return {} if result.trial_index is None else {"trial": result.trial_index}


def _format_score_row(result: ScoreResult) -> list[str]:
    numbers = (*result.swept_settings.values(), *result.score.rewards.values(), *_get_trial_column(result).values())
    scores = (result.score, *result.baselines.values())
    return [*(f"{number:g}" for number in numbers), *(format_score(score) for score in scores)]


def format_score_results(results: Iterator[ScoreResult]) -> str:
    """Describe one vector in detail, or several in one table."""
    first_results = list(islice(results, 2))
    first = first_results[0]
    spec = first.spec
    rate_unit = spec.evaluator.to_record().world.rate_unit
    title = f"{spec.evaluator.name} under {spec.fitness.name}, {rate_unit}, "
    title += f"on {first.score.trials} trials" if first.trial_index is None else "on each trial"
    title += f", seed {spec.seed}"
    if len(first_results) == 1 and not first.swept_settings:
        events = EventColumn(label="rate", rates=first.score.events, fitness=create_fitness_record(spec.fitness))
        heading = f"{title}\nScore [95% interval]: {format_score(first.score)}"
        return join_paragraphs([heading, create_rewards_table(first.score), create_events_table([events], rate_unit)])
    score_heading = "score [95% interval]" if first.trial_index is None else "score"
    header = [*first.swept_settings, *first.score.rewards, *_get_trial_column(first), score_heading, *first.baselines]
    return str(Table(title=title, header=header, rows=list(map(_format_score_row, chain(first_results, results)))))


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


def _create_frame_row(world: WorldRecord, result: ScoreResult) -> dict[str, Any]:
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
        **({"failed_trials": score.failed_trials} if world.problem else {}),
        **dict(zip(world.event_columns, score.events.values(), strict=True)),
        **{f"share_{agent}": share for agent, share in score.shares.items()},
        **{f"{name} score": baseline.score for name, baseline in result.baselines.items()},
    }


def create_score_frame(results: Iterator[ScoreResult]) -> pd.DataFrame:
    first = next(results)
    world = first.spec.evaluator.to_record().world
    blocks = batched(
        (_create_frame_row(world, result) for result in chain([first], results)), FRAME_BLOCK_ROW_COUNT, strict=False
    )
    frame = pd.concat((pd.DataFrame(list(block)) for block in blocks), ignore_index=True)
    frame.attrs["seed"] = first.spec.seed
    return frame
