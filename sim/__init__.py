"""Worlds and arbiters: (world, trial seed, reward vectors) -> event rates and shares of control.

This module exports the API for declaring a world or an arbiter.
"""

lazy from sim.arbiters.base import Arbiter, Phase
lazy from sim.arbiters.boltzmann import sample_boltzmann
lazy from sim.model.directions import DIRECTIONS, DX, DY, HERE, MOVES, UNSEEN, bearing
lazy from sim.model.rng import below, bits_to_float, bits_to_index, chance, split_seed, uniform
lazy from sim.model.settings import Setting
lazy from sim.model.world import Agent, Game, Record, Tile, World

__all__ = [
    "DIRECTIONS",
    "DX",
    "DY",
    "HERE",
    "MOVES",
    "UNSEEN",
    "Agent",
    "Arbiter",
    "Game",
    "Phase",
    "Record",
    "Setting",
    "Tile",
    "World",
    "bearing",
    "below",
    "bits_to_float",
    "bits_to_index",
    "chance",
    "sample_boltzmann",
    "split_seed",
    "uniform",
]
