"""The default search of a `Problem`: the proposals of `evolve.run`, without its processes or files."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from benchmarks.small_budgets.problems import BenchmarkProblem
from benchmarks.small_budgets.results import Recommendation
from evolve import Problem
from evolve.core.outcome import tabulate_metrics
from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.core.statistics import estimate_mean
from evolve.experiment.search_loop import SearchLoop
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec
from evolve.storage.records import HistoryRecord

HELD_OUT_TRIAL_COUNT = 10

type Results = list[tuple[np.ndarray, float]]


def create_loop(
    problem: BenchmarkProblem,
    seed: int,
    worker_count: int = 1,
    history: Results | None = None,
    bounds: Mapping[str, tuple[float, float]] = frozendict(),
) -> SearchLoop:
    ranges = {**dict.fromkeys(problem.reward_names, problem.bounds), **bounds}
    options = {"problem": Problem(evaluate=abs, rewards=ranges, points={"value": 1}), "generations": 1, "seed": seed}
    spec = create_run_spec(create_evaluation_spec(options), options, worker_count)
    if history:
        rewards, scores = [vector.tolist() for vector, _ in history], [[score] for _, score in history]
        spec = spec.with_values(history=HistoryRecord(sources=[], notes=[], rewards=rewards, scores=scores))
    return SearchLoop(spec)


def add_results(loop: SearchLoop, results: Results, count: int) -> None:
    """Bring `loop` to the first `count` of `results`."""
    for rewards, score in results[loop.result_count : count]:
        loop.add_results(rewards[None], np.array([score]), tabulate_metrics([{"value": score}]))


def extend_search(
    loop: SearchLoop, results: Results, call_count: int, sample_score: Callable[[np.ndarray, int], float]
) -> None:
    """Append the results of further generations, up to `call_count` calls in all."""
    population_size = loop.spec.population_size
    for number in range(len(results) // population_size + 1, call_count // population_size + 1):
        add_results(loop, results, loop.count_required_results(number))
        seed = derive_call_seed(loop.spec.evaluation.seed, SeedStream.GENERATION, number)
        results += [(rewards, sample_score(rewards, seed)) for rewards in loop.ask(number)]


def recommend_rewards(loop: SearchLoop, results: Results) -> np.ndarray:
    add_results(loop, results, len(results))
    return loop.get_finalists()[0]


def run_surrogate(problem: BenchmarkProblem, seed: int, budgets: Sequence[int]) -> Iterator[Recommendation]:
    """Recommend the champion of the whole generations that fit in each budget, and claim its held-out score."""
    call_seconds = []

    def sample_score(rewards: np.ndarray, call_seed: int) -> float:
        call_start_time = time.process_time()
        score = problem.sample_score(rewards, call_seed)
        call_seconds.append(time.process_time() - call_start_time)
        return score

    loop = create_loop(problem, seed)
    results: Results = []
    held_out_seeds = [derive_call_seed(seed, SeedStream.HELD_OUT, index) for index in range(HELD_OUT_TRIAL_COUNT)]
    elapsed_seconds = 0.0
    for budget in budgets:
        start_time = time.process_time()
        extend_search(loop, results, budget, sample_score)
        rewards = recommend_rewards(loop, results)
        estimate = estimate_mean(np.array([sample_score(rewards, call_seed) for call_seed in held_out_seeds]))
        elapsed_seconds += time.process_time() - start_time
        yield Recommendation(
            budget=budget,
            rewards=rewards.tolist(),
            claimed_score=estimate.mean,
            claimed_interval=(estimate.low, estimate.high),
            overhead_seconds=elapsed_seconds - sum(call_seconds),
        )
