"""Tune three shaping terms and the step size of a Q-learner on the slippery 8x8 FrozenLake. Needs the gym extra.

python -m evolve --problem examples/frozen_lake.py --budget 200 --seed 1
"""

import random

import gymnasium

from evolve import Problem

TRAINING_EPISODES = 200
TEST_EPISODES = 50
LAKE_SIZE = 8
GAMMA = 0.95
EPSILON = 0.1


def select_action(values: list[float], epsilon: float, rng: random.Random) -> int:
    """Epsilon-greedy, with ties broken at random."""
    if rng.random() < epsilon:
        return rng.randrange(len(values))
    best_value = max(values)
    return rng.choice([action for action, value in enumerate(values) if value == best_value])


def train_q_table(env: gymnasium.Env, rewards: dict[str, float], rng: random.Random) -> list[list[float]]:
    q = [[0.0] * env.action_space.n for _ in range(env.observation_space.n)]
    for _ in range(TRAINING_EPISODES):
        state, _ = env.reset()
        done = False
        while not done:
            action = select_action(q[state], EPSILON, rng)
            next_state, goal_reward, terminated, truncated, _ = env.step(action)
            # The goal is in the last row and column, so their sum measures progress.
            progress = sum(divmod(next_state, LAKE_SIZE)) - sum(divmod(state, LAKE_SIZE))
            fell = terminated and not goal_reward
            reward = goal_reward + rewards["step"] + rewards["hole"] * fell + rewards["progress"] * progress
            target = reward if terminated else reward + GAMMA * max(q[next_state])
            q[state][action] += rewards["alpha"] * (target - q[state][action])
            state = next_state
            done = terminated or truncated
    return q


def evaluate(rewards: dict[str, float], seed: int) -> dict[str, float]:
    """Train on the shaped reward, and measure the greedy policy on the task itself."""
    env = gymnasium.make("FrozenLake-v1", map_name="8x8", success_rate=0.8)
    env.reset(seed=seed)
    rng = random.Random(seed)
    q = train_q_table(env, rewards, rng)

    success_count = 0
    step_count = 0
    for _ in range(TEST_EPISODES):
        state, _ = env.reset()
        done = False
        while not done:
            state, goal_reward, terminated, truncated, _ = env.step(select_action(q[state], 0, rng))
            success_count += goal_reward
            step_count += 1
            done = terminated or truncated
    return {"success": success_count / TEST_EPISODES, "steps": step_count / TEST_EPISODES}


problem = Problem(
    evaluate=evaluate,
    rewards={"step": (-0.1, 0.1), "hole": (-2, 0), "progress": (-0.2, 0.2), "alpha": (0.01, 1)},
    points={"success": 1},
    baseline={"step": 0, "hole": 0, "progress": 0, "alpha": 0.2},
)
