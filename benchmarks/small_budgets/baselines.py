"""Optuna and pycma with their default settings. The result at each budget is a prefix of one run."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
lazy import cma
lazy import optuna

from benchmarks.small_budgets.problems import BenchmarkProblem
from benchmarks.small_budgets.results import Recommendation

# Every method gets common random numbers: Optuna for this many consecutive calls, and pycma for each generation.
CALLS_PER_SEED = 8
CMA_SIGMA = 0.3


def derive_evaluation_seed(seed: int, batch_index: int) -> int:
    return int(np.random.SeedSequence([seed, batch_index]).generate_state(1)[0])


def run_optuna(
    sampler_name: str, problem: BenchmarkProblem, seed: int, budgets: Sequence[int]
) -> Iterator[Recommendation]:
    """Recommend `study.best_params`, and claim `study.best_value`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler_name)(seed=seed))
    distribution = optuna.distributions.FloatDistribution(*problem.bounds, log=problem.is_log_scale)
    overhead_seconds = 0.0
    for call_index in range(max(budgets)):
        start_time = time.process_time()
        trial = study.ask(dict.fromkeys(problem.reward_names, distribution))
        overhead_seconds += time.process_time() - start_time
        rewards = np.array([trial.params[name] for name in problem.reward_names])
        study.tell(trial, problem.sample_score(rewards, derive_evaluation_seed(seed, call_index // CALLS_PER_SEED)))
        if call_index + 1 in budgets:
            yield Recommendation(
                budget=call_index + 1,
                rewards=[study.best_params[name] for name in problem.reward_names],
                claimed_score=study.best_value,
                overhead_seconds=overhead_seconds,
            )


def run_pycma(problem: BenchmarkProblem, seed: int, budgets: Sequence[int]) -> Iterator[Recommendation]:
    """Recommend the distribution's mean, `xfavorite`, which was never evaluated and so has no claimed score."""
    options = {"bounds": [0, 1], "seed": seed, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy([0.5] * len(problem.reward_names), CMA_SIGMA, options)
    overhead_seconds = 0.0
    for budget in budgets:
        while strategy.countevals + strategy.popsize <= budget:
            start_time = time.process_time()
            population = strategy.ask()
            overhead_seconds += time.process_time() - start_time
            evaluation_seed = derive_evaluation_seed(seed, strategy.countiter)
            losses = [-problem.sample_score(problem.decode_genes(genes), evaluation_seed) for genes in population]
            start_time = time.process_time()
            strategy.tell(population, losses)
            overhead_seconds += time.process_time() - start_time
        yield Recommendation(
            budget=budget,
            rewards=problem.decode_genes(strategy.result.xfavorite).tolist(),
            claimed_score=None,
            overhead_seconds=overhead_seconds,
        )
