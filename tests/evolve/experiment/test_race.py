import numpy as np
import pytest

from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import Executor
from evolve.experiment.race import RaceRound, is_settled, plan_race_rounds, run_race
from tests.evolve.analytic_evaluator import OPTIMUM, compute_distance, create_analytic_spec

ROUNDS = [RaceRound(candidate_count=4, trial_count=3), RaceRound(candidate_count=2, trial_count=5)]


def race_multiples_of_optimum(finalist_factors, control_factors):
    return run_race(
        SimulationBatches(executor=Executor(1), seed=1),
        create_analytic_spec().evaluation,
        finalists=np.outer(finalist_factors, OPTIMUM),
        controls=np.outer(control_factors, OPTIMUM),
        rounds=ROUNDS,
    )[0]


def test_default_race_halves_candidate_count_each_round():
    assert plan_race_rounds(6400) == [(32, 6), (16, 12), (8, 24), (4, 24), (2, 24)]


def test_race_ranks_by_true_score_and_eliminates_worse_half():
    result = race_multiples_of_optimum([5, 2, 4, 3, 1], [])  # the fifth finalist does not fit in the first round
    assert result.rewards.tolist() == np.outer([2, 3, 4, 5], OPTIMUM).tolist()
    assert result.trial_counts == [8, 8, 3, 3]
    first_distance, second_distance = compute_distance(result.rewards[:2])
    assert result.mean_scores[0] - result.mean_scores[1] == pytest.approx(second_distance - first_distance)


def test_controls_enter_race_once_beside_finalists():
    result = race_multiples_of_optimum([5, 2, 4, 3], [1, 2])
    assert result.rewards.tolist() == np.outer([1, 2, 3, 4, 5], OPTIMUM).tolist()
    assert result.trial_counts == [8, 8, 3, 3, 3]


@pytest.mark.parametrize(
    ("entrant_gain", "noise", "trial_count", "expected"),
    [(-1, 0.5, 20, True), (0, 0, 20, True), (-0.01, 1, 20, False), (-1, 0.5, 8, False), (np.nan, 0, 20, False)],
)
def test_race_is_settled_only_if_no_entrant_can_be_usefully_better(entrant_gain, noise, trial_count, expected):
    leader = np.linspace(-2, 2, trial_count)
    entrant = leader + entrant_gain + noise * np.resize([1, -1], trial_count)
    assert is_settled(np.column_stack([leader, leader - 5, entrant])) == expected


def test_settled_race_skips_its_remaining_rounds():
    batches = SimulationBatches(executor=Executor(1), seed=1)
    finalists = np.outer([4, 1, 3, 2], OPTIMUM)
    rounds = [RaceRound(4, 12), RaceRound(2, 24)]
    result, _ = run_race(batches, create_analytic_spec().evaluation, finalists, finalists[:0], rounds)
    assert (result.rewards[0].tolist(), result.trial_counts) == (list(OPTIMUM), [12] * 4)
