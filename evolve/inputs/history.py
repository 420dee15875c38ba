"""Earlier results, from a stored directory or from the CSV of another tool, as guidance for a search."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from evolve.core.outcome import tabulate_metrics
from evolve.core.ranges import Categorical, Integer, Value, describe_value
from evolve.core.schema import Schema
from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.experiment.race import MAX_ROUND_COUNT, MAX_ROUND_TRIAL_COUNT
from evolve.experiment.spec import RunSpec
from evolve.inputs.history_csv import EarlierResult, read_history_csv
from evolve.storage.call_journal import JOURNAL_FILE, read_calls
from evolve.storage.files import describe_path
from evolve.storage.records import HistoryRecord
from evolve.storage.run import Run
from fitness import Fitness, Points
from sim.support.errors import InputError, prefix_errors

MAX_RESULT_COUNT = 100_000


def _read_directory(directory: Path, spec: RunSpec) -> Iterator[EarlierResult]:
    if not (directory / JOURNAL_FILE).exists():
        run = Run(directory)
        for generation in run.log:
            for rewards, rates in zip(generation.rewards, generation.rates.tolist(), strict=True):
                metrics = dict(zip(generation.event_names, rates, strict=True))
                yield EarlierResult(run.schema.to_values(rewards), metrics)
        return
    # Under the same seed, the earlier run's later phases had the trials that must not choose this run's champion.
    indices = range(max(spec.record.trials, spec.record.held_out_budget or 0, MAX_ROUND_COUNT * MAX_ROUND_TRIAL_COUNT))
    streams = (SeedStream.RACE, SeedStream.HELD_OUT, SeedStream.COMPARISON, SeedStream.AUDIT)
    reserved_seeds = {derive_call_seed(spec.evaluation.seed, stream, index) for stream in streams for index in indices}
    for call in read_calls(directory):
        skip_reason = "on this run's held-out seeds" if call.seed in reserved_seeds else ""
        yield EarlierResult(call.rewards, call.finite_metrics, "from an outage" if call.is_provisional else skip_reason)


def _choose_missing_value(name: str, spec: RunSpec) -> float:
    """Return what a new reward is taken to have been: its baseline, or else as near to 0 as its range allows."""
    baseline = spec.evaluator.schema.named_rewards.get("baseline")
    schema = spec.evaluator.schema
    value = schema.to_number(name, baseline[schema.reward_names.index(name)]) if baseline else 0
    reward_range = spec.space.ranges[name]
    return float(np.clip(value, reward_range.low, reward_range.high))


def _convert_value(value: Value, name: str, schema: Schema) -> float:
    """Return NaN for a value that the reward cannot take."""
    reward_range = schema.default_ranges[name]
    if isinstance(reward_range, Categorical):
        index = reward_range.find_index(value)
        return math.nan if index is None else index
    if value is None or isinstance(value, str):
        return math.nan
    return math.nan if isinstance(reward_range, Integer) and value % 1 else float(value)


def _list_value_names(objective_count: int) -> list[tuple[str, ...]]:
    return [("value", "score")] if objective_count == 1 else [(f"values_{index}",) for index in range(objective_count)]


@dataclass
class _SourceReader:
    """Converts the results of one source, and keeps the remarks on it."""

    spec: RunSpec
    remarks: list[str] = field(default_factory=list)

    def _compute_scores(
        self, results: Sequence[EarlierResult], fitness: Fitness, value_names: tuple[str, ...]
    ) -> list[float]:
        """Use the metrics or, if they are absent, the objective value that Optuna stores."""
        outcome = tabulate_metrics([result.metrics for result in results])
        scores = fitness(outcome.event_names, outcome.rates)
        value_name = next((name for name in value_names if name in outcome.event_names), None)
        if np.isnan(scores).all() and value_name:
            weights = (
                {name: weight for name, weight in fitness.points.items() if weight}
                if isinstance(fitness, Points)
                else {}
            )
            ((metric, weight),) = weights.items() if len(weights) == 1 else [("the score", 1)]
            self.remarks.append(
                f"Its column {value_name} is taken as {metric}, of which {'more' if weight > 0 else 'less'} is better."
            )
            scores = Points("", {value_name: weight})(outcome.event_names, outcome.rates)
        if np.isnan(scores).all():
            measured = dict.fromkeys(outcome.event_names, 1.0)
            missing_name = fitness.find_missing_rate(measured)
            raise InputError(
                f"no result has the metric {missing_name!r}" if missing_name else "every result is a failure"
            )
        return list(scores.tolist())

    def convert_results(self, results: Sequence[EarlierResult]) -> tuple[list[list[float]], list[list[float] | None]]:
        spec = self.spec
        schema = spec.evaluator.schema
        known_names = {name for result in results for name in result.rewards}
        if not known_names & set(schema.reward_names):
            raise InputError(f"it has no result with any of the rewards {', '.join(schema.reward_names)}")
        defaults = {name: _choose_missing_value(name, spec) for name in schema.reward_names if name not in known_names}
        for name, number in defaults.items():
            self.remarks.append(
                f"It has no {name}, which is taken as {describe_value(schema.default_ranges[name].to_value(number))}."
            )
        if removed_names := sorted(known_names - set(schema.reward_names)):
            self.remarks.append(f"Its values of {', '.join(removed_names)} are ignored.")

        fitnesses = spec.objectives or [spec.evaluation.fitness]
        columns = map(partial(self._compute_scores, results), fitnesses, _list_value_names(len(fitnesses)), strict=True)
        rewards: list[list[float]] = []
        scores: list[list[float] | None] = []
        skip_counts = Counter[str]()
        for result, result_scores in zip(results, zip(*columns, strict=True), strict=True):
            vector = np.array(
                [
                    defaults[name] if name in defaults else _convert_value(result.rewards.get(name), name, schema)
                    for name in schema.reward_names
                ]
            )
            is_inside = ((spec.space.low <= vector) & (vector <= spec.space.high)).all()
            if result.skip_reason or not is_inside:
                skip_counts[result.skip_reason or "outside the ranges"] += 1
            else:
                rewards.append(vector.tolist())
                scores.append(None if np.isnan(result_scores).any() else list(result_scores))
        skipped = ", ".join(f"{count} {reason}" for reason, count in skip_counts.items()) or "none"
        self.remarks.insert(0, f"used {len(scores)} results, {scores.count(None)} of them failures; skipped {skipped}.")
        return rewards, scores


def read_history(sources: Sequence[str | Path | Run], spec: RunSpec) -> HistoryRecord:
    """Return the results in `sources` that lie within the ranges of `spec`, scored under its fitness."""
    history = HistoryRecord(sources=[], notes=[], rewards=[], scores=[])
    for path in map(Path, sources):
        reader = _SourceReader(spec)
        results = list(_read_directory(path, spec)) if path.is_dir() else read_history_csv(path, spec.evaluator.schema)
        with prefix_errors(f"history {path}"):
            if len(history.scores) + len(results) > MAX_RESULT_COUNT:
                raise InputError(f"a history can have at most {MAX_RESULT_COUNT:,} results")
            rewards, scores = reader.convert_results(results)
        history.sources.append(describe_path(path))
        history.notes.append(f"History {describe_path(path)}: {' '.join(reader.remarks)}")
        history.rewards.extend(rewards)
        history.scores.extend(scores)
    return history
