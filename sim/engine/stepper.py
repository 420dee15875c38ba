"""Stepping a world from Python, with the same functions that the rollout uses."""

from copy import copy
from functools import cache
from typing import Any, Self

import numpy as np

from sim.engine.diagnosis import translate_world_errors
from sim.engine.scenes import create_scenes
from sim.engine.simulator import Simulator
from sim.engine.world_functions import build_world_functions, create_game
from sim.jit.kernel import Kernel
from sim.model.dtypes import RecordArray
from sim.model.rng import Seed, split_seed
from sim.model.world import Game, World
from sim.support.errors import InputError


@cache
def _build_kernels(world: World, is_checked: bool, rollout_dtype: np.dtype[Any]) -> tuple[Kernel, Kernel]:
    """Return the reset and step kernels for `rollout_dtype`. They take each record as an array of one element."""
    world_functions = build_world_functions(world, is_checked, is_interpreted=False)
    reset_episode = world_functions.reset_episode
    step_episode = world_functions.step_episode

    def reset(rollout_states: RecordArray, scenes: RecordArray, settings_record: RecordArray, seed: Seed) -> None:
        reset_episode(rollout_states[0], scenes[0], settings_record[0], split_seed(seed, 0))

    def step(rollout_states: RecordArray, scenes: RecordArray, settings_record: RecordArray, action: int) -> bool:
        rollout_states[0].action = action
        step_episode(rollout_states[0], scenes[0], settings_record[0])
        return bool(rollout_states[0].terminated)

    return Kernel(reset), Kernel(step)


class Stepper:
    """Runs one episode at a time.

    Attributes:
        rollout_states: An array of one RolloutState. It is updated in place, so views of its fields stay valid.
        done: Whether the episode has terminated, been truncated or not yet started.
    """

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        self.rollout_states = np.zeros(1, simulator.rollout_dtype)
        self.done = True
        self._settings_record = simulator.settings_record
        self._action_count = len(simulator.world.actions)
        self._reset_kernel, self._step_kernel = _build_kernels(
            simulator.world, simulator.is_checked, simulator.rollout_dtype
        )
        self._scenes = np.zeros(1, simulator.scene_dtype)
        self._seed = np.uint64(0)
        self._remaining_steps = 0

    def __reduce__(self) -> tuple[Any, ...]:
        # Records are pickled as bytes, because their fields overlap. The constructor finds the kernels again.
        progress = {name: vars(self)[name] for name in ("_seed", "_remaining_steps", "done")}
        return type(self), (self.simulator,), (self.rollout_states.tobytes(), self._scenes.tobytes(), progress)

    def __setstate__(self, state: tuple[bytes, bytes, dict[str, Any]]) -> None:
        rollout_bytes, scene_bytes, progress = state
        self.rollout_states = np.frombuffer(bytearray(rollout_bytes), self.rollout_states.dtype)
        self._scenes = np.frombuffer(bytearray(scene_bytes), self._scenes.dtype)
        vars(self).update(progress)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the simulator, which is immutable, so that the world is not loaded again."""
        return copy(self)

    def reset(self, seed: int) -> None:
        self._seed = np.uint64(seed)
        self._remaining_steps = self.simulator.world.time_limit
        self.done = False
        self._scenes = create_scenes(self.simulator, self._seed, first_episode=0, episode_count=1)
        with translate_world_errors(self.simulator, self._seed, self.rollout_states):
            self._reset_kernel(self.rollout_states, self._scenes, self._settings_record, self._seed)

    def step(self, action: int) -> bool:
        """Take `action`, and return whether the episode terminated."""
        if self.done:
            raise InputError("the episode is over: call reset before step")
        if not 0 <= action < self._action_count:
            raise InputError(f"action must be from 0 to {self._action_count - 1}, not {action}")
        try:
            terminated: bool = self._step_kernel(self.rollout_states, self._scenes, self._settings_record, action)
        except Exception:
            self.done = True
            # Entering the context manager at every step would double a step's cost.
            with translate_world_errors(self.simulator, self._seed, self.rollout_states):
                raise
        self._remaining_steps -= 1
        self.done = terminated or self._remaining_steps == 0
        return terminated

    @property
    def game(self) -> Game:
        """A live view of the episode. Its `dice` is the baseline's generator, so draws do not affect the world."""
        rollout_state = self.rollout_states[0]
        return create_game(rollout_state, self._scenes[0], self._settings_record[0], rollout_state.baseline_rng)
