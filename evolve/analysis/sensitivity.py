"""How the score changes when one reward changes and the others are fixed."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict
lazy import pandas as pd

from evolve.core.arrays import FloatArray, replace_element
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_paired_difference, is_significant
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.search.space import SearchSpace
from evolve.storage.records import BoundProbe

SWEEP_FACTORS = np.array([1 / 30, 1 / 5, 1 / 2, 1 / 1.25, 1, 1.25, 2, 5, 30])
RANGE_POINT_COUNT = 5
NEAR_BOUND_FRACTION = 0.15  # of a gene's range
PROBE_FACTORS = (3, 300)
MAX_PROBE_TRIAL_COUNT = 12


def _estimate_changes(
    batches: BatchEvaluator,
    spec: EvaluationSpec,
    rewards: FloatArray,
    replacements: Sequence[tuple[int, float]],
    stream: SeedStream,
    trial_count: int,
) -> list[Estimate]:
    """Return the paired change in score for each (reward index, new value) in `replacements`."""
    if not replacements:
        return []
    vectors = np.array([rewards, *(replace_element(rewards, index, value) for index, value in replacements)])
    outcome = batches.evaluate_candidates(spec.evaluator, vectors, stream, range(trial_count))
    original_scores, *changed_scores = spec.compute_scores(outcome.rates).T
    return [estimate_paired_difference(scores, original_scores) for scores in changed_scores]


def list_sweep_points(spec: EvaluationSpec, rewards: FloatArray) -> list[tuple[int, float]]:
    """Return (reward index, value) pairs: multiples of each reward if only ratios matter, else points of its range."""
    schema = spec.evaluator.schema
    points = []
    for index, (reward, limits) in enumerate(zip(rewards, schema.default_ranges.values(), strict=False)):
        if schema.is_scale_invariant:
            values = SWEEP_FACTORS * (reward or np.abs(rewards).max() / SWEEP_FACTORS.max())
        else:
            spacing = np.geomspace if limits.scale == "log" else np.linspace
            values = spacing(limits.low, limits.high, RANGE_POINT_COUNT)
        points += [(index, value) for value in sorted({reward, *values})]
    return points


def measure_sensitivity(
    batches: BatchEvaluator, spec: EvaluationSpec, rewards: FloatArray, trial_count: int
) -> pd.DataFrame:
    """Sweep each reward in turn. The columns are agent, reward, change, and the change's interval as low and high."""
    names = spec.evaluator.schema.reward_names
    replacements = list_sweep_points(spec, rewards)
    changes = _estimate_changes(batches, spec, rewards, replacements, SeedStream.HELD_OUT, trial_count)
    rows = [
        {"agent": names[index], "reward": value, "change": change.mean, **asdict(change)}
        for (index, value), change in zip(replacements, changes, strict=True)
    ]
    return pd.DataFrame(rows, columns=["agent", "reward", "change", "low", "high"]).astype(
        {"low": float, "high": float}
    )


def find_lossless_rewards(sensitivity: pd.DataFrame, name: str, reward: float, trial_count: int) -> list[float]:
    """Return the swept values of one reward, around `reward`, up to the nearest significant loss on each side."""
    sweep = sensitivity[sensitivity["agent"] == name]
    losing_values = [
        value
        for value, change, low, high in sweep[["reward", "change", "low", "high"]].to_numpy().tolist()
        if change < 0 and is_significant(Estimate(mean=change, low=low, high=high), len(sensitivity), trial_count)
    ]
    lower_limit = max((value for value in losing_values if value < reward), default=-np.inf)
    upper_limit = min((value for value in losing_values if value > reward), default=np.inf)
    return [value for value in sweep["reward"] if lower_limit < value < upper_limit]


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
    gains = _estimate_changes(batches, spec, rewards, replacements, SeedStream.BOUNDS, trial_count)
    probes = [
        BoundProbe(name=spec.evaluator.schema.reward_names[index], bound=bounds[index], reward=value, gain=gain)
        for (index, value), gain in zip(replacements, gains, strict=True)
        if gain.mean > 0 and is_significant(gain, len(gains), trial_count)
    ]
    return list({probe.name: probe for probe in sorted(probes, key=lambda probe: probe.gain.mean)}.values())
