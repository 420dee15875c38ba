"""Generating a house: its walls and entrances, and what is visible from each cell."""

import numpy as np
from numpy.typing import NDArray

from sim import Record, below
from sim.model.rng import RngState
from sim.worlds.house.visibility import (
    CELL_COUNT,
    MASK_FIELD,
    MAX_SIZE,
    MOVE_OFFSETS,
    OCCLUDED_RANKS,
    RANK_COUNT,
    RANK_DIRECTIONS,
    RANKS_IN_SIGHT,
    STRIDE,
    find_direction,
    get_cell,
    get_rank,
)

ENTRANCE_COUNT = 3
MAX_FLOOR_COUNT = MAX_SIZE**2
UNVISITED = 2**15 - 1

LAYOUT_FIELDS = {
    "plug": np.uint16,
    "entrances": (np.uint16, (ENTRANCE_COUNT,)),
    "floor_count": np.uint16,
    "floor": (np.uint16, (MAX_FLOOR_COUNT,)),
    "wall": (np.bool_, (CELL_COUNT,)),
    "wall_direction": (np.uint8, (CELL_COUNT,)),
    "plug_direction": (np.uint8, (CELL_COUNT,)),
    "visible_ranks": MASK_FIELD,  # for each cell, the ranks that are in sight and not hidden by a wall
}


def sample_floor_cell(scene: Record, rng: RngState) -> int:
    return int(np.int64(scene.floor[below(rng, scene.floor_count)]))


def place_walls(scene: Record, settings: Record, rng: RngState) -> None:
    size = settings.size
    for y in range(-1, size + 1):
        for x in range(-1, size + 1):
            scene.wall[get_cell(x, y)] = not (0 <= x < size and 0 <= y < size)
    for _ in range(settings.inner_walls):
        length = 3 + below(rng, 2)
        is_horizontal = below(rng, 2) == 0
        start = below(rng, size - length + 1)
        across = below(rng, size)
        for along in range(start, start + length):
            scene.wall[get_cell(along, across) if is_horizontal else get_cell(across, along)] = True


def place_entrances(scene: Record, size: int, rng: RngState) -> None:
    closed_side = below(rng, 4)
    for entrance in range(ENTRANCE_COUNT):
        side = (closed_side + 1 + entrance) % 4
        along = 1 + below(rng, size - 2)
        edge = size - 1 if side >= 2 else 0
        scene.entrances[entrance] = get_cell(along, edge) if side % 2 else get_cell(edge, along)


def list_floor_cells(scene: Record, size: int) -> None:
    count = 0
    for y in range(size):
        for x in range(size):
            if not scene.wall[get_cell(x, y)]:
                scene.floor[count] = get_cell(x, y)
                count += 1
    scene.floor_count = count


def compute_distances(scene: Record, goal: int, distance: NDArray[np.int16], queue: NDArray[np.uint16]) -> int:
    """Fill `distance` by breadth-first search from `goal`, with -1 off the floor. Return the reachable cell count."""
    for cell in range(scene.floor[scene.floor_count - 1] + STRIDE + 2):  # up to the last neighbour of the floor
        distance[cell] = -1
    for index in range(scene.floor_count):
        distance[scene.floor[index]] = UNVISITED
    distance[goal] = 0
    queue[0] = goal
    head = 0
    tail = 1
    while head < tail:
        cell = int(np.int64(queue[head]))
        head += 1
        for move in range(8):
            neighbour = np.uint32(cell + MOVE_OFFSETS[move])
            if distance[neighbour] == UNVISITED:
                distance[neighbour] = distance[cell] + 1
                queue[tail] = neighbour
                tail += 1
    return tail


def is_layout_valid(scene: Record, distances: NDArray[np.int16]) -> bool:
    """Return whether the plug and entrances are free and the floor is connected. Fill in `distances`."""
    queue = np.empty(MAX_FLOOR_COUNT, np.uint16)
    for entrance in range(ENTRANCE_COUNT):
        cell = scene.entrances[entrance]
        if scene.wall[scene.plug] or scene.wall[cell]:
            return False
        if compute_distances(scene, cell, distances[entrance], queue) < scene.floor_count:
            return False
    return True


def apply_occlusion(scene: Record, settings: Record, x: int, y: int, nearest_wall: NDArray[np.uint8]) -> None:
    """For each cell in sight of the wall at (x, y), update the nearest wall's rank, and remove the hidden ranks."""
    size = settings.size
    sight = settings.sight
    is_inner_wall = (0 <= x < size) & (0 <= y < size)  # the outer wall hides nothing that is in the house
    for viewer_y in range(max(0, y - sight), min(size, y + sight + 1)):
        for viewer_x in range(max(0, x - sight), min(size, x + sight + 1)):
            viewer = np.uint32(get_cell(viewer_x, viewer_y))
            rank = get_rank(get_cell(viewer_x, viewer_y), get_cell(x, y))
            nearest_wall[viewer] = min(int(np.int64(nearest_wall[viewer])), rank)
            if is_inner_wall:
                scene.visible_ranks[0, viewer] &= ~OCCLUDED_RANKS[rank, 0]
                scene.visible_ranks[1, viewer] &= ~OCCLUDED_RANKS[rank, 1]


def compute_visibility(scene: Record, settings: Record) -> None:
    """Compute what each floor cell sees. The nearest wall is never hidden, since only a nearer wall could hide it."""
    nearest_wall = np.full(CELL_COUNT, RANK_COUNT - 1, np.uint8)  # no offset has this rank
    for index in range(scene.floor_count):
        for word in range(2):
            scene.visible_ranks[word, scene.floor[index]] = RANKS_IN_SIGHT[settings.sight, word]
    for y in range(-1, settings.size + 1):
        for x in range(-1, settings.size + 1):
            if scene.wall[get_cell(x, y)]:
                apply_occlusion(scene, settings, x, y, nearest_wall)
    for index in range(scene.floor_count):
        cell = int(np.int64(scene.floor[index]))
        plug_rank = get_rank(cell, int(np.int64(scene.plug)))
        scene.wall_direction[cell] = RANK_DIRECTIONS[nearest_wall[cell]]
        scene.plug_direction[cell] = find_direction(
            plug_rank, scene.visible_ranks[0, cell], scene.visible_ranks[1, cell]
        )


def generate_layout(scene: Record, settings: Record, rng: RngState) -> NDArray[np.int16]:
    """Sample layouts until one is valid. Return each cell's distance from each entrance."""
    distances = np.empty((ENTRANCE_COUNT, CELL_COUNT), np.int16)
    scene.plug = get_cell(settings.size // 2, settings.size // 2)
    while True:
        place_entrances(scene, settings.size, rng)
        place_walls(scene, settings, rng)
        list_floor_cells(scene, settings.size)
        if is_layout_valid(scene, distances):
            compute_visibility(scene, settings)
            return distances
