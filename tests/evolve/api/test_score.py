import json

import pandas as pd

import evolve
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_FLAGS, SHORT_PHASE_SETTINGS

SCORE_COMMAND = f"score --trials 3 --seed 1 --json {SHORT_PHASE_FLAGS}"


def test_batch_scores_equal_individual_scores():
    vectors = [REFERENCE_REWARDS, REFERENCE_REWARDS[::-1]]
    options = {"settings": SHORT_PHASE_SETTINGS, "seed": 3, "trials": 3, "quiet": True}
    expected = pd.concat([evolve.score(vector, **options) for vector in vectors], ignore_index=True)
    pd.testing.assert_frame_equal(evolve.score(vectors, **options), expected)


def test_json_output_has_rewards_interval_and_events(run_cli):
    (score,) = json.loads(run_cli(f"{SCORE_COMMAND} --rewards paper-revised").stdout)
    assert score["rewards"]["plug"] == 0.01
    assert score["trials"] == 3
    assert score["sd"] > 0
    assert score["ci95"][0] < score["score"] < score["ci95"][1]
    assert len(score["events"]) == 7


def test_rewards_may_be_separated_by_spaces(run_cli):
    result = run_cli(f"{SCORE_COMMAND} --rewards .93, .01, .41, .01, .54, .6, .67, .67")
    assert json.loads(result.stdout)[0]["rewards"]["dirt"] == 0.93
    assert result == run_cli(f"{SCORE_COMMAND} --rewards paper-revised")


def test_sweep_scores_baseline_at_each_value(run_cli):
    small, large = json.loads(run_cli(f"{SCORE_COMMAND} --rewards paper-revised --sweep house.size=8,20").stdout)
    assert small["sweep"] == {"house.size": 8}
    assert large["sweep"] == {"house.size": 20}
    assert small["beside"]["hierarchy"]["score"] > large["beside"]["hierarchy"]["score"]
