"""Short checks that make a faulty world or arbiter fail before a run starts. Every later step is validated too."""

import logging

import numpy as np

from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.tracing import trace_steps
from sim.engine.trial import Trial
from sim.support.errors import ArbiterError, WorldError
from sim.worlds import BUILTIN_WORLDS
lazy from sim.model.rendering import get_drawing

logger = logging.getLogger(__name__)

DETERMINISM_CHECK_LIMITS = {
    "q_steps": 20_000,
    "w_steps": 5000,
    "train_steps": 20_000,
    "test_steps": 5000,
    "test_episodes": 20,
}
REWARD_CHECK_LIMITS = {"q_steps": 10**6, "w_steps": 0, "train_steps": 0}


def check_world(simulator: Simulator) -> None:
    """Compile the world and check its determinism. Also draw a user's world, and warn of agents with no reward.

    Raises:
        WorldError: If the world fails to compile, run or draw, or is not deterministic.
        ArbiterError: If a user's arbiter fails to compile or run, or is not deterministic.
    """
    check_determinism(simulator)
    if simulator.world_reference in BUILTIN_WORLDS:
        return
    trial = Trial(_limit_phases(simulator, REWARD_CHECK_LIMITS), seed=0)
    policy = Policy(trial, np.ones(len(simulator.weight_names)))
    get_drawing(simulator.world, next(trace_steps(policy)).game)
    if simulator.arbiter.shares_q:
        _warn_of_unrewarded_agents(trial)


def check_determinism(simulator: Simulator) -> None:
    """Raise InputError if a candidate's result depends on its batch, under the arbiter or under the baseline."""
    short_simulator = _limit_phases(simulator, DETERMINISM_CHECK_LIMITS)
    simulators = [short_simulator]
    if simulator.has_user_arbiter and simulator.is_checked:  # so that a fault of the world is reported as one
        simulators.insert(0, short_simulator.with_arbiter("random"))
    if simulator.world.baseline:
        simulators.append(short_simulator.with_arbiter(simulator.world.baseline_name))
    for checked_simulator in simulators:
        _compare_batch_sizes(checked_simulator)


def _limit_phases(simulator: Simulator, limits: dict[str, int]) -> Simulator:
    if training := simulator.arbiter.training:
        limits = {training.length_setting: limits["train_steps"]} | limits
    declared = simulator.arbiter.learning_settings
    limited_values = {
        name: min(simulator.learning[name], max(limit, declared[name].low)) for name, limit in limits.items()
    }
    return simulator.with_learning(limited_values)


def _compare_batch_sizes(simulator: Simulator) -> None:
    world = simulator.world
    rewards = np.linspace(0.1, 1, 2 * len(simulator.weight_names)).reshape(2, -1)
    batch_rates = Trial(simulator, seed=0).evaluate(rewards).rates[1]
    single_rates = Trial(simulator, seed=0).evaluate(rewards[1:]).rates[0]
    for event, batch_rate, single_rate in zip(world.events, batch_rates, single_rates, strict=True):
        if batch_rate == single_rate:
            continue
        evidence = f"with seed=0, event {event!r} has rate {batch_rate} in a batch of 2"
        evidence += f" and {single_rate} in a batch of 1"
        if simulator.has_user_arbiter:
            raise ArbiterError(
                f"arbiter {simulator.arbiter_name!r} is not deterministic: {evidence}. Check that `initialize` gives "
                "all candidates the same random numbers, and that no uninitialized array (np.empty) is read"
            )
        raise WorldError(
            f"world {world.name!r} is not deterministic: {evidence}. Check `reset` and `step` for reads of "
            "uninitialized arrays (np.empty)"
        )


def _warn_of_unrewarded_agents(trial: Trial) -> None:
    simulator = trial.simulator
    q_tables = np.split(trial.prepare()["q"][0], simulator.table_layout.first_rows[1:])
    for agent, q in zip(simulator.world.agents, q_tables, strict=True):
        if not q.any():
            step_count = f"{simulator.learning['q_steps']:,}"
            logger.warning("Agent %s is never paid in %s random steps, so it learns nothing.", agent, step_count)
