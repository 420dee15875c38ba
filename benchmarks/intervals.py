"""Measure how often a run's published 95% interval contains the true score: python -m benchmarks.intervals"""

from tempfile import TemporaryDirectory

import evolve

RUN_COUNT = 100
TRIAL_COUNT = 100
TRUE_SCORE_TRIAL_COUNT = 2500
SHORT_PHASES = {"learning.q_steps": 10_000, "learning.w_steps": 2000, "learning.test_steps": 2000}


def is_true_score_in_interval(seed: int) -> bool:
    with TemporaryDirectory() as directory:
        run = evolve.run(
            generations=10,
            population=16,
            trials=TRIAL_COUNT,
            settings=SHORT_PHASES,
            seed=seed,
            out=directory,
            quiet=True,
        )
        true_score = evolve.score(run, trials=TRUE_SCORE_TRIAL_COUNT, seed=RUN_COUNT + seed, quiet=True)["score"][0]
        low, high = run.champion.ci95
    return bool(low <= true_score <= high)


def main() -> None:
    covered_count = sum(map(is_true_score_in_interval, range(RUN_COUNT)))
    print(f"{covered_count} of {RUN_COUNT} intervals contain the true score")


if __name__ == "__main__":
    main()
