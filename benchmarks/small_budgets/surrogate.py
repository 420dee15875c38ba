"""The default search of a `Problem`: the loop and the held-out trials of `evolve.run`, without workers or files."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from benchmarks.small_budgets.problems import BenchmarkProblem
from benchmarks.small_budgets.results import Recommendation
from evolve import Problem
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.executor import Executor
from evolve.experiment.champion import select_champion
from evolve.experiment.search_loop import SearchLoop
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec

HELD_OUT_TRIAL_COUNT = 10


def run_surrogate(problem: BenchmarkProblem, seed: int, budgets: Sequence[int]) -> Iterator[Recommendation]:
    """Recommend the champion of the whole generations that fit in each budget, and claim its held-out score."""
    call_seconds = []

    def evaluate(rewards: dict[str, float], seed: int) -> dict[str, float]:
        call_start_time = time.process_time()
        score = problem.sample_score(np.array(list(rewards.values())), seed)
        call_seconds.append(time.process_time() - call_start_time)
        return {"value": score}

    bounds = dict.fromkeys(problem.reward_names, problem.bounds)
    options = {
        "problem": Problem(evaluate=evaluate, rewards=bounds, points={"value": 1}),
        "generations": max(budgets),  # an upper limit, which the search never sees
        "trials": HELD_OUT_TRIAL_COUNT,
        "seed": seed,
    }
    evaluation = create_evaluation_spec(options)
    evaluation = replace(evaluation, evaluator=evaluation.evaluator.with_metrics(("value",)))
    loop = SearchLoop(create_run_spec(evaluation, options))
    batches = BatchEvaluator(executor=Executor(1), seed=seed)
    generations = loop.run_generations(batches)

    elapsed_seconds = 0.0
    for budget in budgets:
        start_time = time.process_time()
        for _ in islice(generations, budget // loop.spec.population_size - loop.generation_count):
            pass
        champion = select_champion(batches, loop).champion
        elapsed_seconds += time.process_time() - start_time
        yield Recommendation(
            budget=budget,
            rewards=list(champion.rewards.values()),
            claimed_score=champion.score,
            claimed_interval=champion.ci95,
            overhead_seconds=elapsed_seconds - sum(call_seconds),
        )
