import pytest

import evolve
from tests.helpers import TUG_WORLD

pytestmark = pytest.mark.slow


def test_summary_says_when_search_gains_nothing_over_equal_rewards(run_cli):
    result = run_cli("--world gym:fruit-tree-v0 --generations 2 --population 4 --trials 2 --seed 1 --quiet --out run")
    assert evolve.Run("run").champion.score == pytest.approx(23.73, abs=0.01)
    assert "gained nothing" in result.stdout


def test_summary_names_reward_that_gains_beyond_its_bound(run_cli):
    result = run_cli(
        "--generations 12 --population 8 --trials 8 --seed 1 --quiet --arbiter greatest-mass "
        "--set learning.temperature=1 --fix left=1 --bounds right=0.05:0.5 --world",
        TUG_WORLD,
    )
    assert "right ended on its bound of 0.5" in result.stdout
