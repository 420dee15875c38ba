"""Scenes: the part of each episode that does not depend on the candidate."""

import numpy as np

from sim.engine.diagnosis import translate_world_errors
from sim.engine.simulator import Simulator
from sim.engine.world_functions import build_world_functions
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray
from sim.model.rng import RNG_DTYPE, Seed


def create_scenes(simulator: Simulator, seed: Seed, first_episode: int, episode_count: int) -> RecordArray:
    """Return the scenes of `episode_count` consecutive episodes."""
    scenes = np.zeros(episode_count, simulator.scene_dtype)
    if simulator.world.prepare:
        functions = build_world_functions(simulator.world, simulator.is_checked, is_interpreted=False)
        kernel = get_kernel(functions.prepare_scenes, simulator.settings_record.dtype)
        with translate_world_errors(simulator, seed, range(first_episode, first_episode + episode_count)):
            kernel(scenes, simulator.settings_record, np.zeros(1, (np.record, RNG_DTYPE)), seed, first_episode)
    return scenes
