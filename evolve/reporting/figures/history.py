"""A run's log, reduced to what the figures draw."""

from dataclasses import dataclass

import numpy as np

from evolve.core.arrays import FloatArray, normalize_rewards
from evolve.storage.run import Run
from sim.support.errors import InputError

BAND_QUANTILES = (0.1, 0.5, 0.9)
BAND_LABEL = "Population: median, and 10th to 90th percentile"


@dataclass(frozen=True, kw_only=True)
class History:
    """The `BAND_QUANTILES` of each generation. Failed calls are left out."""

    run: Run
    score_quantiles: FloatArray  # (3, generation_count)
    rate_quantiles: FloatArray  # (3, generation_count, event_count)
    reward_quantiles: FloatArray  # (3, generation_count, reward_count)
    last_population: FloatArray  # (population_size, reward_count)
    rewards: FloatArray  # (call_count, reward_count), of a problem's search
    scores: FloatArray  # (call_count,)

    @property
    def generation_numbers(self) -> list[int]:
        return list(range(1, self.score_quantiles.shape[1] + 1))

    @property
    def median_scores(self) -> FloatArray:
        _, medians, _ = self.score_quantiles
        return np.asarray(medians)


def scale_rewards(run: Run, rewards: FloatArray) -> FloatArray:
    return normalize_rewards(rewards) if run.schema.is_scale_invariant else rewards


def _compute_quantiles(values: FloatArray) -> FloatArray:
    """Return the `BAND_QUANTILES` of each column's measured values, or NaN if it has none."""
    is_measured = ~np.isnan(values).all(axis=0)
    quantiles = np.full((len(BAND_QUANTILES), values.shape[1]), np.nan)
    if is_measured.any():
        compute = np.nanquantile if np.isnan(values).any() else np.quantile  # which is far faster
        quantiles[:, is_measured] = compute(values[:, is_measured], BAND_QUANTILES, axis=0)
    return quantiles


def read_history(run: Run) -> History:
    result_quantiles = []
    reward_quantiles = []
    calls = []
    for generation in run.log:
        if not run.schema.is_scale_invariant:
            calls.append(np.column_stack([generation.scores, generation.rewards]))
        rewards = scale_rewards(run, generation.rewards)
        results = np.column_stack([generation.scores, generation.rates])
        result_quantiles.append(_compute_quantiles(results))
        reward_quantiles.append(np.quantile(rewards, BAND_QUANTILES, axis=0))
    if not result_quantiles:
        raise InputError(f"{run.log.path} has no complete generation to plot")
    call_table = np.vstack([np.empty((0, 1 + rewards.shape[1])), *calls])
    score_and_rate_quantiles = np.stack(result_quantiles, axis=1)
    return History(
        run=run,
        score_quantiles=score_and_rate_quantiles[..., 0],
        rate_quantiles=score_and_rate_quantiles[..., 1:],
        reward_quantiles=np.stack(reward_quantiles, axis=1),
        last_population=rewards,
        rewards=call_table[:, 1:],
        scores=call_table[:, 0],
    )
