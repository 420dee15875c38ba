"""The ant world (Humphrys 1996, section 3.2): carry food to the nest, on a torus, among predators."""

import numpy as np

from sim import DIRECTIONS, DX, DY, HERE, MOVES, UNSEEN, Agent, Game, Record, Setting, Tile, World, below
from sim.model.directions import compute_bearings

MAX_SIZE = 100
MAX_OBJECT_COUNT = 20  # of food, and of predators

# The smallest key is the nearest object's. From its high bits down, a key has a squared distance, index and direction.
INDEX_SHIFT = 4
DISTANCE_SHIFT = INDEX_SHIFT + MAX_OBJECT_COUNT.bit_length()

_SIZES = np.arange(MAX_SIZE + 1).clip(min=1)[:, None]
_DIFFERENCES = np.arange(-MAX_SIZE, MAX_SIZE + 1)
_OFFSETS = range(-MAX_SIZE // 2, MAX_SIZE // 2)

_WRAPPED_COORDINATES = (_DIFFERENCES % _SIZES).astype(np.uint8)
"""[size, MAX_SIZE + coordinate]: the coordinate on the torus."""

_SHORTEST_OFFSETS = ((_DIFFERENCES + _SIZES // 2) % _SIZES - _SIZES // 2 - _OFFSETS.start).astype(np.uint8)
"""[size, MAX_SIZE + difference of two coordinates]: the index in _OFFSETS of the shorter way around the torus."""

_DX, _DY = np.meshgrid(_OFFSETS, _OFFSETS)
_OFFSET_KEYS = ((_DX**2 + _DY**2) << DISTANCE_SHIFT | compute_bearings(_DX, _DY)).astype(np.uint32)
"""[index of dy, index of dx]: the key of object 0 at that offset."""


def randomize_position(game: Game, position: Record) -> None:
    position[0] = below(game.dice, game.settings.size)
    position[1] = below(game.dice, game.settings.size)


def move_position(game: Game, position: Record, direction: int) -> None:
    # Unsigned indices let the compiler omit the check for a negative index.
    wrapped = _WRAPPED_COORDINATES[np.uint32(game.settings.size)]
    position[0] = wrapped[np.uint32(MAX_SIZE + position[0] + DX[direction])]
    position[1] = wrapped[np.uint32(MAX_SIZE + position[1] + DY[direction])]


def find_nearest(game: Game, positions: Record, count: int, radius: int) -> tuple[int, int]:
    """Return the index and direction of the nearest of `positions` on the torus. Beyond `radius` it is UNSEEN."""
    offsets = _SHORTEST_OFFSETS[np.uint32(game.settings.size)]
    ant = game.state.ant
    # An object that is just out of range: it is at the radius, and has an index after all the others.
    nearest_key = (radius * radius << DISTANCE_SHIFT) + (MAX_OBJECT_COUNT << INDEX_SHIFT) + UNSEEN
    for index in range(count):
        column = offsets[np.uint32(MAX_SIZE + positions[index, 0] - ant[0])]
        row = offsets[np.uint32(MAX_SIZE + positions[index, 1] - ant[1])]
        nearest_key = min(nearest_key, int(np.int64(_OFFSET_KEYS[row, column])) + (index << INDEX_SHIFT))
    return (nearest_key % (1 << DISTANCE_SHIFT)) >> INDEX_SHIFT, nearest_key % (1 << INDEX_SHIFT)


def update_senses(game: Game) -> int:
    """Set the senses, and return the index of the nearest food. The nest is sensed at any distance."""
    state = game.state
    senses = game.senses
    settings = game.settings
    _, senses.nest = find_nearest(game, state.nest, 1, settings.size)
    _, senses.predator = find_nearest(game, state.predators, settings.predators, settings.sight)
    food_index, senses.food = find_nearest(game, state.food, settings.food, settings.sight)
    return food_index


def reset(game: Game) -> None:
    state = game.state
    state.nest[0, 0] = state.nest[0, 1] = state.ant[0] = state.ant[1] = game.settings.size // 2
    for index in range(MAX_OBJECT_COUNT):
        randomize_position(game, state.food[index])
        randomize_position(game, state.predators[index])
    update_senses(game)


def step(game: Game, action: int) -> None:
    state = game.state
    senses = game.senses
    move_position(game, state.ant, action)
    for index in range(game.settings.predators):
        move_position(game, state.predators[index], below(game.dice, len(MOVES)))
    food_index = update_senses(game)
    if senses.predator == HERE:
        game.paid.escape = -1
        game.events.caught = 1
    if senses.carrying and senses.nest == HERE:
        senses.carrying = False
        game.paid.nest = game.events.food_delivered = 1
    if not senses.carrying and senses.food == HERE:
        senses.carrying = True
        game.paid.food = game.events.food_picked = 1
        randomize_position(game, state.food[food_index])  # it regrows elsewhere
        update_senses(game)


def select_forager_action(game: Game) -> int:
    """Fetch food, and ignore predators."""
    goal = game.senses.nest if game.senses.carrying else game.senses.food
    return int(goal) if goal != UNSEEN else below(game.dice, 8)


def draw(game: Game) -> list[list[str]]:
    state = game.state
    settings = game.settings
    cells = [[""] * settings.size for _ in range(settings.size)]
    layers = {
        "N": state.nest,
        "*": state.food[: settings.food],
        "a": [state.ant],
        "+": [state.ant] * game.senses.carrying,
        "X": state.predators[: settings.predators],
    }
    for character, positions in layers.items():
        for x, y in positions:
            cells[y][x] += character
    return cells


world = World(
    name="ant",
    actions=MOVES,
    senses={"nest": DIRECTIONS, "food": DIRECTIONS, "predator": DIRECTIONS, "carrying": ("no", "yes")},
    agents={
        "food": Agent(sees=["food", "carrying"], symbol="f"),
        "nest": Agent(sees=["nest", "carrying"], symbol="n"),
        "escape": Agent(sees=["predator"], symbol="e"),
    },
    events=["food_picked", "food_delivered", "caught"],
    points={"food_delivered": 1, "caught": -1},
    settings={
        "size": Setting(10, 4, MAX_SIZE, "the torus is size x size"),
        "sight": Setting(3, 1, 100, "food and predators are sensed within this radius"),
        "food": Setting(4, 1, MAX_OBJECT_COUNT, "pieces of food"),
        "predators": Setting(3, 0, MAX_OBJECT_COUNT, "predators, which move at random"),
    },
    learning={"temperature": 0.005},
    state={
        "ant": (np.int64, 2),
        "nest": (np.int64, (1, 2)),
        "food": (np.int64, (MAX_OBJECT_COUNT, 2)),
        "predators": (np.int64, (MAX_OBJECT_COUNT, 2)),
    },
    reset=reset,
    step=step,
    baseline=select_forager_action,
    baseline_name="forager",
    draw=draw,
    tiles={
        "N": Tile("nest", "#d9b779"),
        "*": Tile("food", "#2a9d63", "dot"),
        "a": Tile("ant", "#1f6fd0", "disc"),
        "+": Tile("food carried", "#b6f2c8", "dot"),
        "X": Tile("predator", "#e4572e", "diamond"),
    },
    position=lambda game: game.state.ant.tolist(),
)
