import numpy as np
import pytest

import evolve
from evolve.inputs.ranges import parse_range
from evolve.search.space import SearchSpace
from tests.helpers import REFERENCE_REWARDS, SMALL_RUN_OPTIONS, TUG_WORLD


@pytest.mark.parametrize(
    ("bounds", "expected_midpoint"),
    [("0.01:1", 0.1), ("-1:-0.01", -0.1), ("0:1", 0.5), ("-1:3", 1), ("0.02:1:linear", 0.51), ("1000:1000.1", 1000.05)],
)
def test_scale_follows_the_signs_of_the_bounds(bounds, expected_midpoint):
    space = SearchSpace({"x": parse_range("x", bounds, allows_negative=True)})
    rewards = space.decode_genes(np.array([[0.5]]))
    assert rewards.item() == expected_midpoint
    assert space.encode_rewards(rewards).item() == pytest.approx(0.5, abs=1e-3)


@pytest.mark.slow
def test_zero_reward_turns_its_agent_off_in_a_run(working_directory):
    start = [*REFERENCE_REWARDS[:3], 0, *REFERENCE_REWARDS[4:]]
    start[1] = 0
    run = evolve.run(**SMALL_RUN_OPTIONS, fix={"plug": 0}, bounds={"dirt": (0, 1)}, start=start)
    assert run.candidates.iloc[0, 1:9].tolist() == start
    assert (run.candidates["share_plug"] == 0).all()
    assert evolve.resume(run, generations=5, quiet=True).champion.rewards["plug"] == 0


@pytest.mark.slow
def test_negative_reward_needs_an_arbiter_that_allows_it():
    options = {"world": TUG_WORLD, "trials": 1, "seed": 1, "quiet": True}
    assert evolve.score([-1, -0.1], arbiter="single-q", **options)["went_right"][0] > 90
    with pytest.raises(evolve.InputError, match="put the sign in the agent's pay"):
        evolve.score([-1, 1], **options)
