"""One step in the house, in the order of docs/house.md."""

import numpy as np

from sim import HERE, UNSEEN, Game
from sim.jit.bit_ops import mark_unlikely, select_branchless
from sim.worlds.house.layout import sample_floor_cell
from sim.worlds.house.schedule import FAMILY, STRANGER, UNIDENTIFIED
from sim.worlds.house.visibility import (
    ADJACENT_RANK_COUNT,
    MASK_FIELD,
    MAX_ONE_WORD_SIGHT,
    MOVE_OFFSETS,
    NO_CELL,
    NO_RANK,
    RANK_DIRECTIONS,
    clear_marks,
    find_direction,
    find_nearest_rank,
    get_rank,
    is_marked,
    toggle_mark,
)

# Indices are stored unsigned, so that the compiler omits the check for a negative index.
STATE_FIELDS = {
    "time_step": np.uint32,
    "robot": np.uint32,
    "bag_load": np.int64,
    "burning_count": np.int64,
    "fire_front": np.int64,
    "dirt": MASK_FIELD,
    "fire": MASK_FIELD,
}


def widen_index(index: np.uint32) -> int:
    """Convert to int64. In compiled code, `int` alone would keep the value unsigned."""
    return int(np.int64(index))


def compute_robot_cell(game: Game, action: int) -> int:
    """Return the robot's cell after `action`."""
    current_cell = game.state.robot
    target_cell = np.uint32(widen_index(current_cell) + MOVE_OFFSETS[action])
    return widen_index(select_branchless(game.scene.wall[target_cell], current_cell, target_cell))


def drop_dirt(game: Game, time_step: int) -> None:
    cell = widen_index(game.scene.dirtied_cell[time_step])
    if cell != NO_CELL and not is_marked(game.state.dirt, cell):
        toggle_mark(game.state.dirt, cell, game.settings.sight)


def update_fire(game: Game, time_step: int) -> None:
    state = game.state
    ignition_cell = widen_index(game.scene.ignition_cell[time_step])
    spread_offset = game.scene.spread_offset[time_step]
    if ignition_cell == NO_CELL and spread_offset == 0:
        return
    spread_cell = select_branchless(spread_offset != 0, state.fire_front + spread_offset, NO_CELL)
    cell = select_branchless(state.burning_count == 0, ignition_cell, spread_cell)
    if cell != NO_CELL and not game.scene.wall[cell]:
        state.fire_front = cell
        if not is_marked(state.fire, cell):
            toggle_mark(state.fire, cell, game.settings.sight)
            state.burning_count += 1


def sense_objects(game: Game, robot: int, human_rank: int, far_visible: np.uint64, far_fire: np.uint64) -> None:
    """Set the senses of what moves. The last arguments are the second words of the robot's masks."""
    senses = game.senses
    near_visible = game.scene.visible_ranks[0, robot]
    near_fire = game.state.fire[0, robot]
    dirt = game.state.dirt
    dirt_rank = find_nearest_rank(dirt[0, robot] & near_visible, dirt[1, robot] & far_visible)
    smoke_rank = find_nearest_rank(near_fire, far_fire)
    senses.dirt = RANK_DIRECTIONS[dirt_rank]
    senses.human = find_direction(human_rank, near_visible, far_visible)
    senses.smoke = RANK_DIRECTIONS[smoke_rank]
    senses.smoke_path = smoke_rank != find_nearest_rank(near_fire & near_visible, far_fire & far_visible)


def update_senses(game: Game, robot: int, human_rank: int) -> None:
    """Set every sense but `human_class`, for a robot on the cell `robot`."""
    if mark_unlikely(game.settings.sight > MAX_ONE_WORD_SIGHT):
        sense_objects(game, robot, human_rank, game.scene.visible_ranks[1, robot], game.state.fire[1, robot])
    else:  # the compiler removes the work on the empty words
        sense_objects(game, robot, human_rank, np.uint64(0), np.uint64(0))
    game.senses.bag = game.state.bag_load >= game.settings.bag_capacity
    game.senses.plug = game.scene.plug_direction[robot]
    game.senses.wall = game.scene.wall_direction[robot]


def apply_cell_effects(game: Game, robot: int) -> None:
    """Pick up dirt, empty the bag and put out fire, as the cell `robot` allows."""
    state = game.state
    if is_marked(state.dirt, robot) & (game.senses.bag == 0):
        toggle_mark(state.dirt, robot, game.settings.sight)
        state.bag_load += 1
        game.paid.dirt = game.events.dirt_picked = 1
    state.bag_load = select_branchless(robot == game.scene.plug, 0, state.bag_load)
    if is_marked(state.fire, robot):
        toggle_mark(state.fire, robot, game.settings.sight)
        state.burning_count -= 1
        game.paid.fire = game.events.fire_put_out = 1


def reset(game: Game) -> None:
    state = game.state
    state.time_step = state.bag_load = state.burning_count = state.fire_front = 0
    clear_marks(state.dirt, game.settings.size, game.settings.sight)
    clear_marks(state.fire, game.settings.size, game.settings.sight)
    state.robot = sample_floor_cell(game.scene, game.dice)
    update_senses(game, widen_index(state.robot), NO_RANK)


def step(game: Game, action: int) -> None:
    """Advance the house. Conditions are combined with & and |, which compile without branches."""
    state = game.state
    scene = game.scene
    senses = game.senses
    time_step = widen_index(state.time_step)
    previous_cell = state.robot
    previous_wall = senses.wall
    previous_class = senses.human_class

    robot = compute_robot_cell(game, action)
    human_cell = scene.human_cell[time_step]
    true_class = scene.human_class[time_step]
    drop_dirt(game, time_step)
    update_fire(game, time_step)
    human_rank = get_rank(robot, widen_index(human_cell))
    is_identified = (previous_class != UNIDENTIFIED) | (human_rank < ADJACENT_RANK_COUNT)
    sensed_class = select_branchless(is_identified, true_class, UNIDENTIFIED)
    update_senses(game, robot, human_rank)
    apply_cell_effects(game, robot)
    state.time_step = time_step + 1
    state.robot = robot
    senses.human_class = sensed_class

    plug_arrived = (robot == scene.plug) & (robot != previous_cell)
    in_family_way = (true_class == FAMILY) & (senses.human == HERE)

    paid = game.paid
    paid.plug = plug_arrived
    paid.centre = (previous_wall != UNSEEN) & (senses.wall == UNSEEN)
    paid.wall = (previous_wall != UNSEEN) & (senses.wall == previous_wall)
    paid.identify = (previous_class == UNIDENTIFIED) & (sensed_class != UNIDENTIFIED)
    paid.stranger = (sensed_class == STRANGER) & (senses.human != UNSEEN)
    paid.family = not in_family_way

    events = game.events
    events.in_family_way = in_family_way
    events.plug_arrived = plug_arrived
    events.stranger_unseen = (true_class == STRANGER) & (senses.human == UNSEEN)
    events.fire_exists = state.burning_count > 0
    events.fire_large = state.burning_count >= game.settings.large_fire
