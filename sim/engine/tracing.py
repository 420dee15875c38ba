"""Observing a trial: each step of its test, and the learning curve of its training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.engine.policy import Policy, get_leader_name
from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.engine.trial import Trial
from sim.engine.world_functions import create_game
from sim.model.observations import State, resolve_action
from sim.model.world import Game, World

MAX_TRACED_STEPS = 2000


class StepSnapshot(NamedTuple):
    """The world after `episode_step` steps of an episode, with the leader and action of the last of them."""

    game: Game
    episode_step: int
    senses: list[int]
    leader: str | None
    action: int
    event_totals: NDArray[np.float64]  # (event_count,), since the episode's start


def trace_steps(policy: Policy) -> Iterator[StepSnapshot]:
    """Yield the test's episodes without end, each from step 0 to at most step MAX_TRACED_STEPS.

    They are the steps of the scored rollout, which stops after each. Each `game` is valid until the next step.
    """
    trial = policy.trial
    world = policy.world
    phase = trial.simulator.arbiter.test
    settings = trial.simulator.settings_record[0]
    for episode in count():
        arbiter_states = trial.isolate_states(policy.arbiter_states)
        run_episodes = trial.bind_rollout(phase, arbiter_states, trial.prepare(), counts_events=True)
        scenes = trial.get_scenes(phase, episode, 1).copy()  # the caller receives a writable view
        rollout_states = trial.create_rollout_states(1)
        fields = {name: rollout_states[name] for name in rollout_states.dtype.names or ()}
        game = create_game(rollout_states[0], scenes[0], settings, rollout_states[0].rng)
        for episode_step in range(min(world.time_limit, MAX_TRACED_STEPS) + 1):
            fields["completed_episodes"][0], fields["completed_steps"][0] = episode, 0
            run_episodes(rollout_states, scenes, episode_step, max(0, episode_step - 1))
            yield StepSnapshot(
                game=game,
                episode_step=episode_step,
                senses=fields["sense_values"][0].tolist(),
                leader=get_leader_name(world, int(fields["leader"][0])),
                action=int(fields["action"][0]),
                event_totals=fields["event_totals"][0].copy(),
            )
            if fields["terminated"][0]:
                break


def trace_actions(simulator: Simulator, seed: int, actions: Iterable[int]) -> Iterator[StepSnapshot]:
    """Yield one episode from step 0, in which `actions` are taken. Each `game` is valid until the next step."""
    stepper = Stepper(simulator)
    stepper.reset(seed)
    game = stepper.game
    totals = np.zeros(len(simulator.world.events))
    yield StepSnapshot(game, 0, game.arrays.senses.tolist(), None, 0, totals)
    for episode_step, action in enumerate(islice(actions, MAX_TRACED_STEPS), 1):
        stepper.step(action)
        totals = totals + game.arrays.events
        yield StepSnapshot(game, episode_step, game.arrays.senses.tolist(), None, action, totals)
        if stepper.done:
            return


@dataclass(frozen=True)
class ConstantPolicy:
    """The policy that always takes `action`, in the trial for `seed`."""

    simulator: Simulator
    action: int
    seed: int

    leader = None

    @property
    def world(self) -> World:
        return self.simulator.world

    def select_source_action(self, state: State, episode_step: int) -> int:
        return resolve_action(self.action, state.permitted)

    def trace_steps(self) -> Iterator[StepSnapshot]:
        """Yield the steps of episodes without end."""
        for episode in count():
            yield from trace_actions(self.simulator, self.seed ^ episode, repeat(self.action))


def compute_learning_curve(trial: Trial, rewards: NDArray[np.float64], bin_count: int) -> NDArray[np.float64]:
    """Return the event rates during training, exploration included.

    Args:
        trial: A trial whose arbiter has a training phase.
        rewards: One reward vector, with shape (weight_count,).
        bin_count: The number of equal intervals into which the training steps are divided.

    Returns:
        An array of shape (bin_count, event_count).
    """
    simulator = trial.simulator
    training = simulator.arbiter.training
    assert training
    episodes_per_sample = max(1, simulator.training_step_count // bin_count // simulator.world.time_limit)
    arbiter_states = trial.create_arbiter_states(rewards[None])
    samples = np.array(
        [
            [states["completed_steps"][0], states["completed_episodes"][0], *states["event_totals"][0]]
            for states in trial.iterate_phase(
                training, arbiter_states, trial.prepare(), counts_events=True, max_block_size=episodes_per_sample
            )
        ]
    )
    sample_steps = samples[:, 0]
    bin_edges = np.linspace(0, simulator.training_step_count, bin_count + 1)
    increments = np.diff([np.interp(bin_edges, sample_steps, column) for column in samples.T]).T
    return simulator.compute_rates(increments[:, 2:], step_counts=increments[:, 0], episode_counts=increments[:, 1])
