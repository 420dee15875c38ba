"""The public import path of `gym_world`, which makes a world from a Gymnasium environment."""

from sim.worlds.sampled.model import gym_world
from sim.worlds.sampled.terms import Transition

__all__ = ["Transition", "gym_world"]
