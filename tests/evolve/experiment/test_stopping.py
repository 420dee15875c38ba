import numpy as np

from evolve.experiment.stopping import should_stop
from evolve.storage.records import StoppingRule
from tests.evolve.analytic_evaluator import compute_distance, create_analytic_spec, execute_spec


def test_target_needs_three_generations_and_not_one_high_score():
    rule = StoppingRule(target=10)
    assert [should_stop(rule, scores) for scores in ([12], [5, 5, 15], [5, 10, 10, 10])] == [False, False, True]


def test_plateau_is_judged_against_noise():
    rule = StoppingRule(plateau=10)
    noise = np.random.default_rng(0).normal(0, 1, (400, 10))
    assert np.mean([should_stop(rule, scores) for scores in noise]) > 0.75
    assert np.mean([should_stop(rule, scores) for scores in noise + 0.5 * np.arange(10)]) < 0.01
    assert should_stop(rule, [3.0] * 10)


def test_run_stops_at_target_with_a_champion_that_meets_it(tmp_path):
    spec = create_analytic_spec(points={"distance": -1}).with_values(stopping=StoppingRule(target=-0.3))
    champion = execute_spec(tmp_path, spec).champion
    assert 3 <= champion.generations < spec.generation_count
    assert compute_distance(list(champion.rewards.values())) < 0.3


def test_only_true_from_callback_stops_the_search(tmp_path):
    run = execute_spec(tmp_path, create_analytic_spec(), callback=lambda generation: generation.number == 3 or 1)
    assert run.champion.generations == 3
