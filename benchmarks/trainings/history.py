"""The regret of a search that the 96 calls of an earlier run guide."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.small_budgets.problems import PROBLEMS, BenchmarkProblem
from benchmarks.small_budgets.surrogate import Results, create_loop, extend_search, recommend_rewards
from benchmarks.timing import Rows
from evolve.core.statistics import estimate_mean

SEEDS = range(1, 21)
NARROW_BOUNDS = (-0.5, 0.5)  # which exclude the optimum of each problem
EARLIER_SEED_OFFSET = 1000


def _run_search(
    problem: BenchmarkProblem, seed: int, call_count: int, history: Results | None = None, narrowed: Sequence[int] = ()
) -> tuple[Results, np.ndarray]:
    loop = create_loop(
        problem, seed, history=history, bounds={problem.reward_names[index]: NARROW_BOUNDS for index in narrowed}
    )
    results: Results = []
    extend_search(loop, results, call_count, problem.sample_score)
    return results, recommend_rewards(loop, results)


def _measure_regret(
    problem: BenchmarkProblem,
    call_count: int,
    earlier_problem: BenchmarkProblem | None = None,
    narrowed: Sequence[int] = (),
) -> str:
    best_score = problem.compute_true_score(np.array(problem.best_known_rewards))
    regrets = []
    for seed in SEEDS:
        history = (
            _run_search(earlier_problem, seed + EARLIER_SEED_OFFSET, 100, narrowed=narrowed)[0]
            if earlier_problem
            else None
        )
        regrets.append(best_score - problem.compute_true_score(_run_search(problem, seed, call_count, history)[1]))
    return f"{estimate_mean(np.array(regrets)):.3f}"


def _mirror_problem(problem: BenchmarkProblem) -> BenchmarkProblem:
    return replace(problem, sample_score=lambda rewards, seed: problem.sample_score(-rewards, seed))


def measure_history() -> Rows:
    yield (
        "problem",
        "24 calls",
        "96 calls",
        "24 after all ranges doubled",
        "24 after one range doubled",
        "96 after the optimum moved",
    )
    for name in ("gridworld", "hartmann", "ellipsoid"):
        problem = PROBLEMS[name]
        yield (
            name,
            _measure_regret(problem, 30),
            _measure_regret(problem, 100),
            _measure_regret(problem, 30, problem, range(len(problem.reward_names))),
            _measure_regret(problem, 30, problem, [int(np.argmax(np.abs(problem.best_known_rewards)))]),
            _measure_regret(problem, 100, _mirror_problem(problem)),
        )
