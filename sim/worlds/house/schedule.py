"""What does not depend on the robot: the humans' paths and the fire's random draws, sampled once for all candidates."""

import numpy as np
from numpy.typing import NDArray

from sim import Record, below, chance
from sim.model.rng import RngState, compute_hazard, sample_geometric
from sim.worlds.house.layout import ENTRANCE_COUNT, LAYOUT_FIELDS, generate_layout, sample_floor_cell
from sim.worlds.house.visibility import MOVE_OFFSETS, NO_CELL

EPISODE_STEPS = 2000
UNIDENTIFIED, FAMILY, STRANGER = range(3)

# Each of these fields has a value for each step. 0 means that nothing happens.
SCENE_FIELDS = LAYOUT_FIELDS | {
    "human_cell": (np.uint16, (EPISODE_STEPS,)),
    "human_class": (np.uint8, (EPISODE_STEPS,)),  # the true class, whether or not it has been identified
    "dirtied_cell": (np.uint16, (EPISODE_STEPS,)),
    "ignition_cell": (np.uint16, (EPISODE_STEPS,)),  # applies if nothing burns
    "spread_offset": (np.int8, (EPISODE_STEPS,)),  # the move of the fire's front; applies if something burns
}


def sample_next_cell(cell: int, distance: NDArray[np.int16], rng: RngState) -> int:
    """Return a random neighbour of `cell` whose `distance` is one less."""
    closer_moves = 0  # packed, 3 bits each
    closer_count = 0
    for move in range(8):
        is_closer = int(distance[np.uint32(cell + MOVE_OFFSETS[move])] == distance[cell] - 1)
        closer_moves |= (move * is_closer) << (3 * closer_count)
        closer_count += is_closer
    selected_move = (closer_moves >> (3 * below(rng, closer_count))) & 7
    return int(cell + MOVE_OFFSETS[selected_move])


def schedule_humans(scene: Record, settings: Record, distances: NDArray[np.int16], rng: RngState) -> None:
    cell = NO_CELL
    human_class = UNIDENTIFIED
    exit_index = 0
    for time_step in range(EPISODE_STEPS):
        if cell == NO_CELL:
            entrance_index = below(rng, ENTRANCE_COUNT)
            cell = int(np.int64(scene.entrances[entrance_index]))
            exit_index = (entrance_index + 1 + below(rng, 2)) % ENTRANCE_COUNT
            human_class = STRANGER if chance(rng, settings.stranger_chance) else FAMILY
        elif chance(rng, settings.human_pace):
            scene.dirtied_cell[time_step] = cell * chance(rng, settings.dirt_chance)
            if cell == scene.entrances[exit_index]:
                cell = NO_CELL
                human_class = UNIDENTIFIED
            else:
                cell = sample_next_cell(cell, distances[exit_index], rng)
        scene.human_cell[time_step] = cell
        scene.human_class[time_step] = human_class


def schedule_fire(scene: Record, settings: Record, rng: RngState) -> None:
    hazard = compute_hazard(settings.ignition_chance)
    time_step = sample_geometric(rng, hazard)
    while time_step < EPISODE_STEPS:
        scene.ignition_cell[time_step] = sample_floor_cell(scene, rng)
        time_step += 1 + sample_geometric(rng, hazard)

    hazard = compute_hazard(settings.spread_chance)
    time_step = sample_geometric(rng, hazard)
    while time_step < EPISODE_STEPS:
        scene.spread_offset[time_step] = MOVE_OFFSETS[below(rng, 8)]
        time_step += 1 + sample_geometric(rng, hazard)


def prepare(scene: Record, settings: Record, rng: RngState) -> None:
    distances = generate_layout(scene, settings, rng)
    schedule_humans(scene, settings, distances, rng)
    schedule_fire(scene, settings, rng)
