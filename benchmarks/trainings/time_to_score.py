"""The time in which 8 workers reach the true score that TPE has after 100 calls.

The searches are real, and the clock is simulated: a call has a log-normal length, and a proposal takes no time.
Neither side's time includes held-out trials.
"""

import heapq

import numpy as np
lazy import optuna

from benchmarks.small_budgets.baselines import CALLS_PER_SEED, derive_evaluation_seed
from benchmarks.small_budgets.problems import PROBLEMS, BenchmarkProblem
from benchmarks.small_budgets.surrogate import Results, create_loop, extend_search, recommend_rewards
from benchmarks.timing import Rows

WORKER_COUNT = 8
TPE_CALL_COUNT = 100
CALL_COUNTS = range(24, 105, 8)
SEEDS = range(1, 21)
LENGTH_SIGMA = 0.6
PROBLEM_NAMES = ("gridworld", "hartmann", "ellipsoid")  # a true score in the house takes seconds


def _draw_lengths(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).lognormal(0, LENGTH_SIGMA, max(CALL_COUNTS))


def _run_tpe(problem: BenchmarkProblem, seed: int) -> tuple[float, float]:
    """Return the wall time and the true score. Each free worker asks at once, with the running trials known."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    distribution = optuna.distributions.FloatDistribution(*problem.bounds, log=problem.is_log_scale)
    running: list[tuple[float, int, float]] = []
    now = 0.0
    for index, length in enumerate(_draw_lengths(seed)[:TPE_CALL_COUNT]):
        trial = study.ask(dict.fromkeys(problem.reward_names, distribution))
        rewards = np.array([trial.params[name] for name in problem.reward_names])
        score = problem.sample_score(rewards, derive_evaluation_seed(seed, index // CALLS_PER_SEED))
        heapq.heappush(running, (now + length, trial.number, score))
        while len(running) == WORKER_COUNT or (running and index == TPE_CALL_COUNT - 1):
            now, number, score = heapq.heappop(running)
            study.tell(number, score)
    return now, problem.compute_true_score(np.array([study.best_params[name] for name in problem.reward_names]))


def _run_surrogate(problem: BenchmarkProblem, seed: int) -> list[tuple[float, float]]:
    """Return the wall time and the true score at each of CALL_COUNTS. A shorter run is a prefix of a longer one."""
    loop = create_loop(problem, seed, WORKER_COUNT)
    results: Results = []
    extend_search(loop, results, max(CALL_COUNTS), problem.sample_score)
    free_times = [0.0] * WORKER_COUNT
    end_times: list[float] = []
    for index, length in enumerate(_draw_lengths(seed)):
        required_count = loop.count_required_results(index // loop.spec.population_size + 1)
        end_times.append(max([heapq.heappop(free_times), *end_times[:required_count]]) + length)
        heapq.heappush(free_times, end_times[-1])
    recommendations = (recommend_rewards(create_loop(problem, seed), results[:count]) for count in CALL_COUNTS)
    return [
        (max(end_times[:count]), problem.compute_true_score(rewards))
        for count, rewards in zip(CALL_COUNTS, recommendations, strict=True)
    ]


def measure_time_to_score() -> Rows:
    yield "problem", "TPE's score", "TPE's time", "our calls", "our score", "our time", "ratio of times"
    for name in PROBLEM_NAMES:
        problem = PROBLEMS[name]
        tpe_time, tpe_score = np.mean([_run_tpe(problem, seed) for seed in SEEDS], axis=0)
        times, scores = np.mean([_run_surrogate(problem, seed) for seed in SEEDS], axis=0).T
        index = int(np.argmax(scores >= tpe_score)) if (scores >= tpe_score).any() else -1
        ratio = f"{times[index] / tpe_time:.2f}" if scores[index] >= tpe_score else "not reached"
        figures = (
            f"{tpe_score:.3f}",
            f"{tpe_time:.1f}",
            str(CALL_COUNTS[index]),
            f"{scores[index]:.3f}",
            f"{times[index]:.1f}",
        )
        yield name, *figures, ratio
