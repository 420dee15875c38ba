"""Means of 400 trials from an independent implementation of docs/house.md."""

import numpy as np
import pytest

import evolve
from sim.worlds.house import world

pytestmark = pytest.mark.slow

TRIAL_COUNT = 40
REFERENCE_RESULTS = [
    ("random", None, -34.15, [0.53, 4.14, 0.87, 4.24, 33.2, 96.5, 92.2]),
    ("hierarchy", None, 9.08, [0.34, 6.49, 0.69, 3.58, 17.3, 40.2, 18.6]),
    ("w-learning", ".6 .4 .3 .02 .1 .2 .3 .8", 13.38, [0.92, 6.89, 20.6, 3.11, 23.4, 29.6, 9.8]),
    ("w-learning", ".05 .6 .1 .01 .05 .1 .02 .9", 6.24, [0.51, 2.55, 35.9, 3.00, 28.0, 35.2, 16.1]),
    ("w-learning", world.vectors["paper-original"], 8.94, [0.97, 6.75, 5.52, 3.43, 20.5, 38.2, 17.3]),
    ("w-learning", world.vectors["paper-revised"], 6.73, [0.74, 6.53, 0.81, 3.79, 21.8, 45.4, 22.8]),
    ("top-q", ".45 .45 .15 .01 .1 .1 .02 .8", 13.27, [0.89, 6.90, 16.5, 3.18, 21.4, 30.5, 10.2]),
    ("negotiated", ".35 .15 .1 .01 .25 .05 .4 .85", 14.69, [0.33, 6.90, 15.5, 3.10, 23.1, 27.2, 7.8]),
]


@pytest.mark.parametrize(("arbiter", "rewards", "expected_score", "expected_rates"), REFERENCE_RESULTS)
def test_scores_and_events_match_an_independent_implementation(arbiter, rewards, expected_score, expected_rates):
    result = evolve.score(rewards, arbiter=arbiter, trials=TRIAL_COUNT, seed=1, quiet=True).iloc[0]
    assert result["score"] == pytest.approx(expected_score, abs=3.5 * result["sd"] / np.sqrt(TRIAL_COUNT))
    assert result[world.events].tolist() == pytest.approx(expected_rates, rel=0.15)
