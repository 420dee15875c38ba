"""Compare searches by the true score of their champions: python -m benchmarks.searches [CASE ...]"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.baseline_searches import SearchResult, run_builtin_search, run_ea_simple, run_tpe
from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream
from evolve.core.statistics import estimate_paired_difference
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import Executor, create_executor
from evolve.experiment.spec import RunSpec
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec
from evolve.options import RunOptions
from evolve.reporting.table import Table

SEED_COUNT = 10
TRUE_SCORE_TRIAL_COUNT = 400
SHORT_GENERATION_COUNT = 17  # with the race, a quarter of eaSimple's evaluations
BEST_KNOWN_REWARDS = [0.46, 0.36, 0.19, 0.02, 0.52, 0.135, 0.13, 0.75]  # from a long search in the default house
CAREFUL_POINTS = {"dirt_picked": 2, "fire_put_out": 1, "in_family_way": -5, "stranger_unseen": -0.5, "fire_large": -0.2}
REFERENCE_LABEL = "ga"


@dataclass(frozen=True)
class Method:
    run: Callable[[SimulationBatches, RunSpec], SearchResult]
    generation_count: int = 100


METHODS = {
    "ga": Method(partial(run_builtin_search, search_name="ga")),
    "ga, short": Method(partial(run_builtin_search, search_name="ga"), generation_count=SHORT_GENERATION_COUNT),
    "eaSimple": Method(run_ea_simple),
    "random": Method(partial(run_builtin_search, search_name="random")),
    "TPE, short": Method(run_tpe, generation_count=SHORT_GENERATION_COUNT),
    "cma": Method(partial(run_builtin_search, search_name="cma")),
}


@dataclass(frozen=True, kw_only=True)
class Case:
    options: RunOptions
    method_labels: Sequence[str] = tuple(METHODS)


CASES = {
    "default": Case(options={}),
    "large": Case(options={"settings": {"house.size": 14, "house.sight": 4, "house.inner_walls": 6}}),
    "busy": Case(options={"settings": {"house.size": 8, "house.sight": 2, "house.human_pace": 0.6}}),
    "careful": Case(options={"fitness": CAREFUL_POINTS}),
    "negotiated": Case(options={"arbiter": "negotiated"}, method_labels=["ga"]),
    "top-q": Case(options={"arbiter": "top-q"}, method_labels=["ga"]),
}


def compute_true_scores(executor: Executor, spec: RunSpec, rewards: FloatArray) -> FloatArray:
    """Return shape (trial_count, vector_count). Every call uses the same trials, which no search has used."""
    batches = SimulationBatches(executor=executor, seed=0)
    outcome = batches.evaluate_candidates(spec.evaluator, rewards, SeedStream.COMPARISON, range(TRUE_SCORE_TRIAL_COUNT))
    return spec.evaluation.compute_scores(outcome)


def compare_methods(executor: Executor, title: str, case: Case) -> Table:
    spec = create_run_spec(create_evaluation_spec(case.options), case.options)
    scores = {}
    evaluation_counts = {}
    for label in case.method_labels:
        method = METHODS[label]
        method_spec = spec.with_values(generations=method.generation_count)
        results = [
            method.run(SimulationBatches(executor=executor, seed=seed), method_spec.with_seed(seed))
            for seed in range(1, SEED_COUNT + 1)
        ]
        scores[label] = compute_true_scores(executor, spec, np.array([result.champion for result in results]))
        evaluation_counts[label] = np.mean([result.evaluation_count for result in results])

    rows = []
    for label, method_scores in scores.items():
        champion_scores = method_scores.mean(axis=0)
        difference = estimate_paired_difference(method_scores, scores[REFERENCE_LABEL])
        rows.append(
            [
                label,
                f"{evaluation_counts[label]:,.0f}",
                f"{champion_scores.mean():.2f}",
                f"{champion_scores.min():.2f}",
                f"{champion_scores.max():.2f}",
                "" if label == REFERENCE_LABEL else f"{difference:+.2f}",
            ]
        )
    best_known_score = compute_true_scores(executor, spec, np.array([BEST_KNOWN_REWARDS])).mean()
    return Table(
        title=title,
        header=["", "evaluations", "true score", "worst", "best", f"minus {REFERENCE_LABEL}"],
        rows=rows,
        note=f"On the same trials, {BEST_KNOWN_REWARDS} scores {best_known_score:.2f}.",
    )


def main() -> None:
    with create_executor() as executor:
        for name in sys.argv[1:] or CASES:
            print(compare_methods(executor, name, CASES[name]), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
