"""The true regret of each method's recommendation on small budgets: python -m benchmarks.small_budgets"""

import argparse
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.small_budgets.baselines import run_optuna, run_pycma
from benchmarks.small_budgets.problems import PROBLEMS
from benchmarks.small_budgets.results import Recommendation, ResultStore
from benchmarks.small_budgets.surrogate import run_surrogate
from evolve.core.statistics import estimate_mean
from evolve.reporting.table import Table

BUDGETS = (50, 100, 250)
SEED_COUNT = 20  # seeds from 1; the surrogate search was tuned on 1000 to 1031
METHODS = {
    "surrogate": run_surrogate,
    "tpe": partial(run_optuna, "TPESampler"),
    "gp": partial(run_optuna, "GPSampler"),
    "pycma": run_pycma,
}
HEADER = ["", "calls", "seeds", "mean regret", "median", "worst", "true", "claimed", "covered", "ms/call"]


def run_missing_seeds(store: ResultStore, seeds: Sequence[int], budgets: Sequence[int]) -> None:
    for seed in seeds:
        if all(store.get_path(seed, budget).exists() for budget in budgets):
            continue
        for result in METHODS[store.method_name](PROBLEMS[store.problem_name], seed, budgets):
            if not store.get_path(seed, result.budget).exists():
                store.save_result(seed, result)


def format_row(method_name: str, results: Sequence[Recommendation], best_score: float) -> list[str]:
    true_scores = np.array([result.true_score for result in results])
    regrets = best_score - true_scores
    claims = [result.claimed_score for result in results if result.claimed_score is not None]
    covered = [
        result.claimed_interval[0] <= result.true_score <= result.claimed_interval[1]
        for result in results
        if result.claimed_interval
    ]
    return [
        method_name,
        str(results[0].budget),
        str(len(results)),
        f"{estimate_mean(regrets):.3f}",
        f"{np.median(regrets):.3f}",
        f"{regrets.max():.3f}",
        f"{true_scores.mean():.3f}",
        f"{np.mean(claims):.3f}" if claims else "",
        str(sum(covered)) if covered else "",
        f"{np.mean([1000 * result.overhead_seconds / result.budget for result in results]):.1f}",
    ]


def create_table(stores: Sequence[ResultStore], seeds: Sequence[int], budgets: Sequence[int]) -> Table:
    """Summarise the saved results of one problem."""
    problem_name = stores[0].problem_name
    problem = PROBLEMS[problem_name]
    best_score = problem.compute_true_score(np.array(problem.best_known_rewards))
    rows = []
    for budget, store in product(budgets, stores):
        results = [store.load_result(seed, budget) for seed in seeds if store.get_path(seed, budget).exists()]
        if results:
            rows.append(format_row(store.method_name, results, best_score))
    return Table(title=problem_name, header=HEADER, rows=rows, note=f"The best known vector scores {best_score:.3f}.")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS), help="to run; all are shown")
    parser.add_argument("--budgets", nargs="+", type=int, choices=BUDGETS, default=BUDGETS)
    parser.add_argument("--seeds", type=int, default=SEED_COUNT, help="the number of seeds")
    parser.add_argument("--out", type=Path, default=Path("runs/small-budgets"), help="where results are kept")
    options = parser.parse_args(arguments)

    seeds = range(1, options.seeds + 1)
    budgets = sorted(set(options.budgets))
    for problem_name in options.problems:
        stores = {
            name: ResultStore(directory=options.out, problem_name=problem_name, method_name=name) for name in METHODS
        }
        for method_name in options.methods:
            run_missing_seeds(stores[method_name], seeds, budgets)
        print(create_table(list(stores.values()), seeds, budgets), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
