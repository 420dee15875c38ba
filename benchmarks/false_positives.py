"""Measure how often a comparison with no true difference gets a star: python -m benchmarks.false_positives"""

from itertools import combinations
from tempfile import TemporaryDirectory

import numpy as np

import evolve
from evolve.core.arrays import FloatArray
from evolve.core.statistics import estimate_paired_difference, is_significant
from evolve.reporting.table import Table

SIMULATION_COUNT = 4000
SEED_COUNTS = (1, 2, 3, 5)
CONTENDER_COUNTS = (2, 6)
CHAMPION_COUNT = 120
TRIAL_COUNT = 200
SHORT_PHASES = {"learning.q_steps": 20_000, "learning.w_steps": 4000, "learning.test_steps": 4000}


def measure_champion_scores() -> FloatArray:
    """Return the scores of champions of identical short searches in the house, with shape (trial, champion)."""
    options = {"settings": SHORT_PHASES, "quiet": True}
    with TemporaryDirectory() as directory:
        comparison = evolve.compare(
            generations=6, population=16, repeats=CHAMPION_COUNT, trials=2, seed=1, out=directory, **options
        )
        rewards = [list(run.champion.rewards.values()) for run in comparison.runs["revised"]]
    return np.array([evolve.score(rewards, trials=1, seed=seed, **options)["score"] for seed in range(TRIAL_COUNT)])


def generate_normal_scores(seed_deviation: float) -> FloatArray:
    rng = np.random.default_rng(0)
    champion_means = rng.normal(0, seed_deviation, 2000)
    return champion_means + rng.normal(0, 1.5, (TRIAL_COUNT, 1)) + rng.normal(0, 1, (TRIAL_COUNT, 2000))


def measure_false_positive_rate(scores: FloatArray, contender_count: int, seed_count: int) -> float:
    """Assign champions to contenders at random, so that no two contenders truly differ."""
    rng = np.random.default_rng(0)
    test_count = len(list(combinations(range(contender_count + 1), 2)))  # the baseline is a row too
    starred_count = 0
    for _ in range(SIMULATION_COUNT):
        groups = rng.choice(scores.shape[1], (contender_count, seed_count), replace=False)
        differences = (
            estimate_paired_difference(scores[:, first], scores[:, second]) for first, second in combinations(groups, 2)
        )
        starred_count += any(
            is_significant(difference, test_count, TRIAL_COUNT, [seed_count] * 2) for difference in differences
        )
    return starred_count / SIMULATION_COUNT


def main() -> None:
    populations = {
        "house champions": measure_champion_scores(),
        "normal, seed sd 0.1": generate_normal_scores(0.1),
        "normal, seed sd 2": generate_normal_scores(2),
    }
    rows = [
        [f"{name}, {count} contenders", *(f"{measure_false_positive_rate(scores, count, n):.1%}" for n in SEED_COUNTS)]
        for name, scores in populations.items()
        for count in CONTENDER_COUNTS
    ]
    print(Table(title="Comparisons with any star", header=["search seeds", *map(str, SEED_COUNTS)], rows=rows))


if __name__ == "__main__":
    main()
