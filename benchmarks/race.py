"""What the race loses and saves by stopping once it is settled: python -m benchmarks.race"""

from unittest.mock import patch

import numpy as np

from benchmarks.searches import compute_true_scores
from benchmarks.timing import PROJECT_ROOT
from evolve.core.statistics import estimate_mean
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import Executor, create_executor
from evolve.experiment.generations import run_generations
from evolve.experiment.race import plan_race_rounds, run_race
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec
from evolve.storage.run import RaceResult

# The options of each case, and its number of seeds.
CASES = {
    "house, 100 generations": ({}, 6),
    "house, 17 generations": ({"generations": 17}, 8),
    "gardener, 10 generations": ({"world": PROJECT_ROOT / "examples/gardener.py", "generations": 10}, 10),
}


def run_both_races(executor: Executor, spec: RunSpec) -> tuple[RaceResult, RaceResult]:
    """Return the race that may stop and the one that may not, among the finalists of one search."""
    batches = SimulationBatches(executor=executor, seed=spec.evaluation.seed)
    loop = SearchLoop(spec)
    list(run_generations(loop, batches, is_overdue=bool))
    rounds = plan_race_rounds(spec.generation_count * spec.population_size)
    arguments = batches, spec.evaluation, loop.get_finalists(), spec.get_controls(loop.ranked_starts), rounds
    with patch("evolve.experiment.race.is_settled", return_value=False):
        full_race, _ = run_race(*arguments)
    return run_race(*arguments)[0], full_race


def main() -> None:
    with create_executor() as executor:
        for name, (options, seed_count) in CASES.items():
            spec = create_run_spec(create_evaluation_spec(options), options)
            races = [
                race for seed in range(1, seed_count + 1) for race in run_both_races(executor, spec.with_seed(seed))
            ]
            champions, indices = np.unique([race.rewards[0] for race in races], axis=0, return_inverse=True)
            settled, full = compute_true_scores(executor, spec, champions).mean(axis=0)[indices].reshape(-1, 2).T
            trial_counts = np.reshape([race.trial_counts[0] for race in races], (-1, 2)).mean(axis=0)
            print(
                f"{name}: {trial_counts[0]:.0f} trials in place of {trial_counts[1]:.0f}; "
                f"true score {settled.mean():.3f} against {full.mean():.3f}, "
                f"a change of {estimate_mean(settled - full):+.3f}; "
                f"{np.sum(settled != full)} of {seed_count} champions differ",
                flush=True,
            )


if __name__ == "__main__":
    main()
