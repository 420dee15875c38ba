"""Training one policy, for use outside the simulator."""

from typing import Unpack

from evolve.api.command import declare_command
from evolve.inputs.candidates import load_single_candidate
from evolve.inputs.config import resolve_options
from evolve.options import EvaluationOptions, RewardsChoice
from sim.engine.policy import Policy


@declare_command(EvaluationOptions, 'evolve.train("paper-revised").act([2, 0, 9, 9, 9, 0, 9, 0])')
def train(rewards: RewardsChoice = None, **raw_options: Unpack[EvaluationOptions]) -> Policy:
    """Train a policy in one trial.

    Args:
        rewards: One reward vector, or a run.
        **raw_options: The world, arbiter, settings and seed. A run supplies its own.

    Returns:
        The trained policy.

    Raises:
        InputError: If an option or the world is invalid, or `rewards` is not exactly one vector.
    """
    return load_single_candidate(rewards, resolve_options(EvaluationOptions, raw_options)).train_policy()
