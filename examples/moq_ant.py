"""morl-baselines' tabular learner, unchanged, on the ant world's vector reward.

morl-baselines requires pygame, which has no build for Python 3.15. This learner needs only the rest:

pip install torch wandb pymoo && pip install --no-deps morl-baselines
python examples/moq_ant.py
"""

import mo_gymnasium
import numpy as np
from morl_baselines.single_policy.ser.mo_q_learning import MOQLearning

import sim.gym  # noqa: F401 - registers the environments

env = mo_gymnasium.make("reward-evolve/Ant-v1")
agent = MOQLearning(env, weights=np.ones(3), gamma=0.6, initial_epsilon=0.2, final_epsilon=0.2, log=False, seed=1)
for step_count in (0, 200_000):
    agent.train(start_time=0, total_timesteps=step_count)
    vector_return = agent.policy_eval(env, weights=np.ones(3))[2]
    print(f"after {step_count:,} steps, the returns of food, nest and escape:", vector_return)
