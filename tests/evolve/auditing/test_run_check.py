import numpy as np
import pytest

import evolve
from evolve.auditing.run_check import check_champion
from evolve.core.outcome import Outcome
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.experiment.exploit_check import MeasuredPolicy
from fitness import ORIGINAL, REVISED, Function
from sim.engine.simulator import Simulator
from tests.helpers import CORRIDOR_WORLD, SMALL_RUN_OPTIONS

EXPLOIT_RATES = [0.51, 2.55, 35.9, 3.00, 28.0, 35.2, 16.1]
INTENDED_RATES = [0.92, 6.89, 20.6, 3.11, 23.4, 29.6, 9.8]
HIERARCHY_RATES = [0.34, 6.49, 0.69, 3.58, 17.3, 40.2, 18.6]
ORIGINAL_AS_FUNCTION = Function("code", lambda rates: ORIGINAL(rates, np.array([*rates.values()])).item(), "")
HOPPING_REWARDS = [0.3, 1, 0.01, 0.01, 0.01, 0.01, 0.01, 0.01]


def check_rates(fitness, champion_rates, trial_count=50):
    """Check noisy copies of known rates, with the traces of a policy that hops on the plug."""
    evaluator = SimulatorEvaluator(Simulator.create())
    noise = np.random.default_rng(0).normal(1, 0.05, (2, trial_count, 7))
    champion = MeasuredPolicy(
        label="the champion",
        evaluator=evaluator,
        rewards=np.array(HOPPING_REWARDS),
        outcome=Outcome(noise[0] * champion_rates, np.empty(0), evaluator.schema.event_names),
        seed=0,
    )
    baseline_outcome = champion.outcome._replace(rates=noise[1] * HIERARCHY_RATES)
    baseline = MeasuredPolicy.from_baseline(evaluator.baseline, baseline_outcome, seed=0)
    return check_champion(fitness, champion, [baseline])


@pytest.mark.parametrize(
    ("fitness", "champion_rates", "expected_loopholes"),
    [
        (ORIGINAL, EXPLOIT_RATES, ["plug_arrived"]),
        (ORIGINAL_AS_FUNCTION, EXPLOIT_RATES, ["plug_arrived"]),
        (REVISED, INTENDED_RATES, []),
        (REVISED, EXPLOIT_RATES, []),  # these rates score below the hierarchy's
    ],
)
def test_check_finds_loopholes_in_known_rates(fitness, champion_rates, expected_loopholes):
    verdict = check_rates(fitness, champion_rates)
    assert verdict.loopholes == expected_loopholes
    assert verdict.sentence.startswith("Exploit in" if expected_loopholes else "No exploit of")


def test_too_few_trials_are_reported_as_not_checked():
    verdict = check_rates(ORIGINAL, EXPLOIT_RATES, trial_count=3)
    assert verdict.loopholes == []
    assert "was not checked" in verdict.sentence


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fitness", "min_score", "expected_loopholes"), [("revised", 12, []), ("original", 35, ["plug_arrived"])]
)
def test_short_search_beats_hierarchy_and_exploits_only_original(
    working_directory, fitness, min_score, expected_loopholes
):
    champion = evolve.run(fitness=fitness, generations=15, trials=30, seed=2, quiet=True).champion
    assert champion.score > min_score
    assert champion.loopholes == expected_loopholes
    assert (champion.events["plug_arrived"] > 30) == bool(expected_loopholes)


@pytest.mark.slow
@pytest.mark.parametrize("world", ["ant", "vacuum", pytest.param(CORRIDOR_WORLD, id="corridor"), "gym:fruit-tree-v0"])
def test_check_needs_no_hand_written_baseline(working_directory, world):
    verdict = evolve.run(**SMALL_RUN_OPTIONS, world=world).champion.verdict
    assert "not checked" not in verdict
    assert "`audit`" in verdict


@pytest.mark.slow
def test_sweep_reports_where_exploit_begins(run_cli):
    flags = "--generations 6 --population 24 --trials 12 --repeats 1 --seed 1 --quiet --out sweep"
    result = run_cli(f"compare revised --sweep plug_arrived=2,0 {flags}")
    assert "An exploit first shows between 0 and 2 points for plug_arrived." in result.stdout
    (legend,) = evolve.plot("sweep")["sweep"].legends
    assert "The exploit begins" in [text.get_text() for text in legend.get_texts()]
