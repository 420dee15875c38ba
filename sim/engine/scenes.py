"""Scenes: the part of each episode that does not depend on the candidate."""

from typing import Any

import numpy as np

from sim.engine.diagnosis import translate_world_errors
from sim.engine.simulator import Simulator
from sim.engine.world_functions import build_world_functions
from sim.jit.kernel import Kernel, get_kernel
from sim.model.dtypes import RecordArray
from sim.model.rng import RNG_DTYPE, Seed


def _get_scene_kernel(simulator: Simulator) -> Kernel:
    world_functions = build_world_functions(simulator.world, simulator.is_checked, is_interpreted=False)
    return get_kernel(world_functions.prepare_scenes, simulator.settings_record.dtype)


def _list_arguments(simulator: Simulator, scenes: RecordArray, seed: Seed, first_episode: int) -> list[Any]:
    return [scenes, simulator.settings_record, np.zeros(1, (np.record, RNG_DTYPE)), seed, first_episode]


def create_scenes(simulator: Simulator, seed: Seed, first_episode: int, episode_count: int) -> RecordArray:
    """Return the scenes of `episode_count` consecutive episodes."""
    scenes = np.zeros(episode_count, simulator.scene_dtype)
    if simulator.world.prepare:
        with translate_world_errors(simulator, seed, range(first_episode, first_episode + episode_count)):
            _get_scene_kernel(simulator)(*_list_arguments(simulator, scenes, seed, first_episode))
    return scenes


def are_scenes_compiled(simulator: Simulator) -> bool:
    """Return whether `create_scenes` has nothing to compile."""
    arguments = _list_arguments(simulator, np.zeros(0, simulator.scene_dtype), np.uint64(0), first_episode=0)
    return not simulator.world.prepare or _get_scene_kernel(simulator).is_cached(*arguments)
