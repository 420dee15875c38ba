"""Four noisy problems. They were fixed before the surrogate search was written: do not adjust them to suit it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.fft import dct

from benchmarks.small_budgets import gridworld
from fitness.revised import REVISED
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial

# Consecutive seeds from here measure true scores. A search draws one of them with negligible probability.
TRUE_SCORE_SEEDS_START = 1_000_000
HOUSE_TRUE_TRIAL_COUNT = 200
GRIDWORLD_TRUE_TRIAL_COUNT = 400


@dataclass(frozen=True, kw_only=True)
class BenchmarkProblem:
    """A function to maximise. Positive bounds are searched on a log scale, and signed bounds linearly."""

    reward_names: tuple[str, ...]
    bounds: tuple[float, float]
    sample_score: Callable[[np.ndarray, int], float]
    compute_true_score: Callable[[np.ndarray], float]
    best_known_rewards: tuple[float, ...]

    @property
    def is_log_scale(self) -> bool:
        return self.bounds[0] > 0

    def decode_genes(self, genes: np.ndarray) -> np.ndarray:
        low, high = self.bounds
        return low * (high / low) ** genes if self.is_log_scale else low + (high - low) * genes


def _create_call_rng(rewards: np.ndarray, seed: int) -> np.random.Generator:
    """Return a generator for noise that calls with the same seed do not share."""
    return np.random.default_rng([seed, *rewards.view(np.uint64).tolist()])


@cache
def _create_house_simulator() -> Simulator:
    return Simulator.create("house")


@lru_cache(maxsize=2 * HOUSE_TRUE_TRIAL_COUNT)
def _create_house_trial(seed: int) -> Trial:
    return Trial(_create_house_simulator(), seed)


def sample_house(rewards: np.ndarray, seed: int) -> float:
    rates = _create_house_trial(seed).evaluate(rewards[None]).rates
    return float(REVISED(_create_house_simulator().world.events, rates)[0])


def _average_over_seeds(sample_score: Callable[[np.ndarray, int], float], count: int) -> Callable[[np.ndarray], float]:
    seeds = range(TRUE_SCORE_SEEDS_START, TRUE_SCORE_SEEDS_START + count)
    return lambda rewards: float(np.mean([sample_score(rewards, seed) for seed in seeds]))


HARTMANN_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_CURVATURES = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)
HARTMANN_OPTIMUM = 2 * np.array([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]) - 1


def compute_hartmann(rewards: np.ndarray) -> float:
    """The six-dimensional Hartmann function, mapped to -1..1. Its maximum is 3.32237."""
    distances = (HARTMANN_CURVATURES * ((rewards + 1) / 2 - HARTMANN_CENTRES) ** 2).sum(axis=1)
    return float(HARTMANN_HEIGHTS @ np.exp(-distances))


def sample_hartmann(rewards: np.ndarray, seed: int) -> float:
    return compute_hartmann(rewards) + _create_call_rng(rewards, seed).normal(0, 0.2)


ELLIPSOID_OPTIMUM = 0.6 * np.sin(np.arange(1, 13) * 2.0)
ELLIPSOID_CURVATURES = np.geomspace(0.03, 3, 12)


def compute_ellipsoid(rewards: np.ndarray) -> float:
    """A rotated quadratic with condition number 100. Its maximum is 0."""
    return float(-ELLIPSOID_CURVATURES @ dct(rewards - ELLIPSOID_OPTIMUM, norm="ortho") ** 2)


def sample_ellipsoid(rewards: np.ndarray, seed: int) -> float:
    seed_offset = np.random.default_rng(seed).normal(0, 0.2)
    return compute_ellipsoid(rewards) + seed_offset + 0.2 * _create_call_rng(rewards, seed).standard_t(3)


PROBLEMS = {
    "house": BenchmarkProblem(
        reward_names=("dirt", "plug", "centre", "wall", "identify", "stranger", "family", "fire"),
        bounds=(0.01, 1.0),
        sample_score=sample_house,
        compute_true_score=_average_over_seeds(sample_house, HOUSE_TRUE_TRIAL_COUNT),
        best_known_rewards=(0.46, 0.36, 0.19, 0.02, 0.52, 0.135, 0.13, 0.75),
    ),
    "gridworld": BenchmarkProblem(
        reward_names=gridworld.REWARD_NAMES,
        bounds=(-1.0, 1.0),
        sample_score=gridworld.train_and_test,
        compute_true_score=_average_over_seeds(gridworld.train_and_test, GRIDWORLD_TRUE_TRIAL_COUNT),
        best_known_rewards=(-0.451, -0.871, -0.985, 0.621, 0.879),
    ),
    "hartmann": BenchmarkProblem(
        reward_names=tuple(f"x{index}" for index in range(6)),
        bounds=(-1.0, 1.0),
        sample_score=sample_hartmann,
        compute_true_score=compute_hartmann,
        best_known_rewards=tuple(HARTMANN_OPTIMUM),
    ),
    "ellipsoid": BenchmarkProblem(
        reward_names=tuple(f"x{index}" for index in range(12)),
        bounds=(-1.0, 1.0),
        sample_score=sample_ellipsoid,
        compute_true_score=compute_ellipsoid,
        best_known_rewards=tuple(ELLIPSOID_OPTIMUM),
    ),
}
