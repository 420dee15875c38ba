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

    @property
    def generation_numbers(self) -> list[int]:
        return list(range(1, self.score_quantiles.shape[1] + 1))

    @property
    def median_scores(self) -> FloatArray:
        _, medians, _ = self.score_quantiles
        return np.asarray(medians)


def scale_rewards(run: Run, rewards: FloatArray) -> FloatArray:
    return normalize_rewards(rewards) if run.world.is_scale_invariant else rewards


def read_history(run: Run) -> History:
    result_quantiles = []
    reward_quantiles = []
    for generation in run.log:
        rewards = scale_rewards(run, generation.rewards)
        results = np.column_stack([generation.scores, generation.rates])
        is_successful = ~np.isnan(generation.scores)
        result_quantiles.append(
            np.quantile(results[is_successful] if is_successful.any() else results, BAND_QUANTILES, axis=0)
        )
        reward_quantiles.append(np.quantile(rewards, BAND_QUANTILES, axis=0))
    if not result_quantiles:
        raise InputError(f"{run.log.path} has no complete generation to plot")
    score_and_rate_quantiles = np.stack(result_quantiles, axis=1)
    return History(
        run=run,
        score_quantiles=score_and_rate_quantiles[..., 0],
        rate_quantiles=score_and_rate_quantiles[..., 1:],
        reward_quantiles=np.stack(reward_quantiles, axis=1),
        last_population=rewards,
    )
