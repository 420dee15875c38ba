"""How the score changes when one reward changes and the others are fixed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
lazy import pandas as pd

from evolve.core.arrays import FloatArray, replace_element
from evolve.core.ranges import Categorical, Integer, Range, Value
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_paired_difference, is_significant
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.search.space import SearchSpace
from evolve.storage.records import BoundProbe, Score

SWEEP_FACTORS = np.array([1 / 30, 1 / 5, 1 / 2, 1 / 1.25, 1, 1.25, 2, 5, 30])
RANGE_POINT_COUNT = 5
NEAR_BOUND_FRACTION = 0.15  # of a gene's range
PROBE_FACTORS = (3, 300)
MAX_PROBE_TRIAL_COUNT = 12
SMALL_LOSS_FRACTION = 0.05
NO_CHANGE = Estimate(mean=0.0, low=0.0, high=0.0)


class Change(NamedTuple):
    estimate: Estimate
    failure_count: int  # of the changed vector's calls


class Tolerance(NamedTuple):
    """What a sweep shows about one reward."""

    verdict: Literal["free", "matters", "cannot tell"]
    values: list[Value]  # around the reward's own, at which any loss is shown to be small


def _estimate_changes(
    batches: BatchEvaluator,
    spec: EvaluationSpec,
    rewards: FloatArray,
    replacements: Sequence[tuple[int, float]],
    stream: SeedStream,
    trial_count: int,
) -> list[Change]:
    """Return the paired change in score for each (reward index, new value) in `replacements`."""
    if not replacements:
        return []
    vectors = np.array([rewards, *(replace_element(rewards, index, value) for index, value in replacements)])
    outcome = batches.evaluate_candidates(spec.evaluator, vectors, stream, range(trial_count))
    counted = spec.count_failures(spec.compute_scores(outcome))
    original_scores, *changed_scores = counted.scores.T
    return [
        Change(
            NO_CHANGE if value == rewards[index] else estimate_paired_difference(scores, original_scores),
            int(is_failed.sum()),
        )
        for (index, value), scores, is_failed in zip(replacements, changed_scores, counted.is_failed.T[1:], strict=True)
    ]


def _list_range_points(reward_range: Range) -> list[float]:
    if isinstance(reward_range, Categorical):
        return list(map(float, range(len(reward_range.choices))))
    spacing = np.geomspace if reward_range.scale == "log" else np.linspace
    values = spacing(reward_range.low, reward_range.high, RANGE_POINT_COUNT)
    return list(values.round() if isinstance(reward_range, Integer) else values)


def list_sweep_points(spec: EvaluationSpec, rewards: FloatArray) -> list[tuple[int, float]]:
    """Return (reward index, value) pairs: multiples of each reward if only ratios matter, else points of its range."""
    schema = spec.evaluator.schema
    points = []
    for index, (reward, reward_range) in enumerate(zip(rewards, schema.default_ranges.values(), strict=False)):
        if schema.is_scale_invariant:
            values = list(SWEEP_FACTORS * (reward or np.abs(rewards).max() / SWEEP_FACTORS.max()))
        else:
            values = _list_range_points(reward_range)
        points += [(index, float(value)) for value in sorted({reward, *values})]
    return points


def measure_sensitivity(
    batches: BatchEvaluator, spec: EvaluationSpec, rewards: FloatArray, trial_count: int
) -> pd.DataFrame:
    """Sweep each reward in turn.

    The columns are agent, reward, change, the change's interval as low and high and, for a problem, failed_trials.
    """
    schema = spec.evaluator.schema
    replacements = list_sweep_points(spec, rewards)
    changes = _estimate_changes(batches, spec, rewards, replacements, SeedStream.HELD_OUT, trial_count)
    names = [schema.reward_names[index] for index, _ in replacements]
    values = [schema.default_ranges[name].to_value(value) for name, (_, value) in zip(names, replacements, strict=True)]
    columns = {
        "agent": names,
        "reward": pd.Series(values, dtype=float if all(isinstance(value, float) for value in values) else object),
        "change": np.array([change.estimate.mean for change in changes]),
        "low": np.array([change.estimate.low for change in changes], float),
        "high": np.array([change.estimate.high for change in changes], float),
    }
    failures = {"failed_trials": [change.failure_count for change in changes]} if spec.evaluator.is_expensive else {}
    return pd.DataFrame(columns | failures)


def compute_small_loss(sensitivity: pd.DataFrame, score: float) -> float:
    """Return the largest loss that counts as small. The score alone would depend on the fitness function's offset."""
    return SMALL_LOSS_FRACTION * min(abs(score), float(np.ptp(sensitivity["change"].to_numpy())))


def assess_tolerance(sensitivity: pd.DataFrame, name: str, reward: Value, score: Score) -> Tolerance:
    """A reward is free only if each swept value's interval excludes all but a small loss, and none had a failure."""
    sweep = sensitivity[sensitivity["agent"] == name]
    values = sweep["reward"].tolist()
    is_small = sweep["low"] >= -compute_small_loss(sensitivity, score.score)
    if "failed_trials" in sweep:
        is_small &= sweep["failed_trials"] == 0
    is_shown = is_small.tolist()
    start = stop = values.index(reward)
    while start > 0 and is_shown[start - 1]:
        start -= 1
    while stop + 1 < len(values) and is_shown[stop + 1]:
        stop += 1
    if all(is_shown):
        return Tolerance("free", values)
    has_loss = any(
        change < 0 and is_significant(Estimate(mean=change, low=low, high=high), len(sweep) - 1, score.trials)
        for change, low, high in sweep[["change", "low", "high"]].to_numpy().tolist()
    )
    return Tolerance("matters" if has_loss else "cannot tell", values[start : stop + 1])


def probe_bounds(
    batches: BatchEvaluator, spec: EvaluationSpec, space: SearchSpace, rewards: FloatArray, trial_count: int
) -> list[BoundProbe]:
    """Move each reward that is near a bound past it, and return the largest significant gain of each."""
    bounds = {}
    replacements: list[tuple[int, float]] = []
    (genes,) = space.encode_rewards(rewards[None])
    for index, gene in zip(np.flatnonzero(space.is_free).tolist(), genes, strict=True):
        is_near_low = gene < NEAR_BOUND_FRACTION
        bound = float(space.low[index] if is_near_low else space.high[index])
        if bound and (is_near_low or gene > 1 - NEAR_BOUND_FRACTION):
            bounds[index] = bound
            is_toward_zero = is_near_low == (bound > 0)
            replacements += [(index, bound / factor if is_toward_zero else bound * factor) for factor in PROBE_FACTORS]

    trial_count = min(trial_count, MAX_PROBE_TRIAL_COUNT)
    changes = _estimate_changes(batches, spec, rewards, replacements, SeedStream.BOUNDS, trial_count)
    gains = [change.estimate for change in changes]
    probes = [
        BoundProbe(name=spec.evaluator.schema.reward_names[index], bound=bounds[index], reward=value, gain=gain)
        for (index, value), gain in zip(replacements, gains, strict=True)
        if gain.mean > 0 and is_significant(gain, len(gains), trial_count)
    ]
    return list({probe.name: probe for probe in sorted(probes, key=lambda probe: probe.gain.mean)}.values())
