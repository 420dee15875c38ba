import gymnasium
import pytest

from sim.gym.reward_terms import RewardTerms, average_totals
from sim.support.errors import InputError

TERMS = {"alive": lambda step: step.reward, "pushed_right": lambda step: step.action}


def test_reward_is_weighted_and_totals_are_not():
    env = RewardTerms(
        gymnasium.make("CartPole-v1", max_episode_steps=3), TERMS, {"alive": 2, "pushed_right": -5, "lr": 1}
    )
    for actions in ([1, 0, 1], [0, 0, 0]):
        env.reset(seed=0)
        steps = [env.step(action) for action in actions]
        assert [step[1] for step in steps] == [2 - 5 * action for action in actions]
    assert steps[-1][4]["term_totals"] == {"alive_total": 3, "pushed_right_total": 0}
    assert average_totals(env.episode_totals) == {"alive_total": 3, "pushed_right_total": 1}


def test_term_without_weight_is_named():
    with pytest.raises(InputError, match="lacks pushed_right"):
        RewardTerms(gymnasium.make("CartPole-v1"), TERMS, {"alive": 1})
