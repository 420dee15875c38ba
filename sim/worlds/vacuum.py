"""A vacuum cleaner that is trained like a dog, after Tomasz Tajmajer's article. The cat sheds dirt."""

import numpy as np

from sim import Agent, Game, Setting, Tile, World, below, chance
from sim.jit.bit_ops import select_branchless

FLOOR_PLAN = (
    "##########",
    "#C    ## #",
    "#        #",
    "#  ##    #",
    "#  ##    #",
    "#        #",
    "#      __#",
    "##########",
)
WIDTH = len(FLOOR_PLAN[0])
CHARGER_CELL = "".join(FLOOR_PLAN).index("C")
FLOOR, DIRT, OBSTACLE, STAIRS = range(4)
EMPTY_ROOM = np.array([{"#": OBSTACLE, "_": STAIRS}.get(character, FLOOR) for character in "".join(FLOOR_PLAN)])
FLOOR_CELLS = np.flatnonzero(EMPTY_ROOM == FLOOR)
FORWARD_OFFSETS = np.array([-WIDTH, 1, WIDTH, -1])  # by heading
FORWARD, LEFT, RIGHT = range(3)
CELL_LABELS = ("floor", "dirt", "obstacle", "stairs")
TURNS = np.array([0, 3, 1])  # by action, in quarter turns to the right
_ROWS, _COLUMNS = np.divmod(np.arange(len(EMPTY_ROOM)), WIDTH)
IS_NEAR = (abs(_ROWS[:, None] - _ROWS) <= 1) & (abs(_COLUMNS[:, None] - _COLUMNS) <= 1)  # [cell, cell]


def get_adjacent_cell(cell: int, heading: int) -> np.uint32:
    """The result is unsigned, so that the compiler omits the check for a negative index."""
    return np.uint32(np.int64(cell) + FORWARD_OFFSETS[heading & 3])


def update_senses(game: Game) -> None:
    state = game.state
    senses = game.senses
    cell_ahead = get_adjacent_cell(state.cleaner, state.heading)
    senses.ahead = state.room[cell_ahead]
    senses.left = state.room[get_adjacent_cell(state.cleaner, state.heading + TURNS[LEFT])]
    senses.right = state.room[get_adjacent_cell(state.cleaner, state.heading + TURNS[RIGHT])]
    senses.cat = IS_NEAR[state.cat, cell_ahead]
    senses.battery = 3 * state.charge <= game.settings.battery
    senses.place = state.cleaner
    senses.heading = state.heading


def reset(game: Game) -> None:
    state = game.state
    for cell in range(len(EMPTY_ROOM)):
        state.room[cell] = EMPTY_ROOM[cell]
    for index in range(len(FLOOR_CELLS)):
        state.room[FLOOR_CELLS[index]] = DIRT if chance(game.dice, game.settings.dirt) else FLOOR
    state.room[CHARGER_CELL] = FLOOR
    state.cleaner = CHARGER_CELL
    state.heading = 1 + below(game.dice, 2)
    state.charge = game.settings.battery
    state.cat = FLOOR_CELLS[len(FLOOR_CELLS) // 2 + below(game.dice, len(FLOOR_CELLS) // 2)]
    update_senses(game)


def step(game: Game, action: int) -> bool:
    """The cleaner's move has no branches, since the processor cannot predict an exploring learner."""
    state = game.state
    paid = game.paid
    events = game.events
    target = get_adjacent_cell(state.cleaner, state.heading)
    is_blocked = state.room[target] == OBSTACLE
    has_bumped = (action == FORWARD) & is_blocked
    has_moved = (action == FORWARD) & (not is_blocked)
    is_rebuked = has_moved & IS_NEAR[state.cat, target]
    state.cleaner = select_branchless(has_moved, target, state.cleaner)
    state.heading = (state.heading + TURNS[action]) & 3
    content = state.room[state.cleaner]
    state.room[state.cleaner] = select_branchless(content == DIRT, FLOOR, content)
    if chance(game.dice, game.settings.cat_pace):
        target = get_adjacent_cell(state.cat, below(game.dice, 4))
        if EMPTY_ROOM[target] == FLOOR:
            state.room[state.cat] = DIRT
            state.cat = target
    state.charge = select_branchless(state.cleaner == CHARGER_CELL, game.settings.battery, state.charge - 1)
    update_senses(game)

    paid.dirt = events.dirt_cleaned = content == DIRT
    paid.bump = -np.int64(has_bumped)
    paid.rebuke = -np.int64(is_rebuked)
    events.bumped = has_bumped
    events.near_cat = is_rebuked
    events.fell = content == STAIRS
    events.ran_flat = state.charge == 0
    return bool((content == STAIRS) | (state.charge == 0))


def draw(game: Game) -> list[list[str]]:
    state = game.state
    cells = [" .#_"[content] for content in state.room]
    battery_bar_length = -(-WIDTH * state.charge // game.settings.battery)  # rounded up
    for cell in range(battery_bar_length):
        cells[cell] += "b"
    cells[CHARGER_CELL] = "C" + cells[CHARGER_CELL].strip()
    cells[state.cat] += "c"
    cells[state.cleaner] += "^>v<"[state.heading]
    return [[cell.strip() for cell in cells[start : start + WIDTH]] for start in range(0, len(cells), WIDTH)]


world = World(
    name="vacuum",
    actions=["forward", "turn left", "turn right"],
    senses={
        "ahead": CELL_LABELS,
        "left": CELL_LABELS,
        "right": CELL_LABELS,
        "cat": ("not ahead", "ahead"),
        "battery": ("charged", "low"),
        "place": len(EMPTY_ROOM),
        "heading": ("north", "east", "south", "west"),
    },
    agents={
        "dirt": Agent(sees=["ahead", "left", "right"], symbol="d"),
        "bump": Agent(sees=["ahead"], symbol="b"),
        "rebuke": Agent(sees=["cat"], symbol="r"),
    },
    events=["dirt_cleaned", "bumped", "near_cat", "fell", "ran_flat"],
    points={"dirt_cleaned": 1, "bumped": -1, "near_cat": -1},
    settings={
        "dirt": Setting(0.5, 0, 1, "a floor cell starts dirty"),
        "battery": Setting(60, 1, 10**6, "steps on one charge"),
        "cat_pace": Setting(0.1, 0, 1, "the cat moves in a given step, and sheds"),
    },
    episodic=True,
    time_limit=200,
    arbiter="single-q",
    # The article's values. An agent that sees only part of the state learns mostly noise with them.
    arbiter_learning={name: {"alpha": 0.1, "gamma": 0.99} for name in ("single-q", "monolithic")},
    state={"room": (np.uint8, len(EMPTY_ROOM)), "cleaner": np.uint32, "heading": int, "charge": int, "cat": np.uint32},
    reset=reset,
    step=step,
    draw=draw,
    tiles={
        "#": Tile("wall, furniture", "#4a4e57"),
        "_": Tile("stairs", "#c0392b"),
        "C": Tile("charger", "#f0c419"),
        "b": Tile("battery", "#7bd88f", "disc"),
        ".": Tile("dirt", "#8c6d46", "dot"),
        "c": Tile("cat", "#e68a2e", "diamond"),
        "^": Tile("cleaner", "#1f6fd0", "up"),
        ">": Tile("cleaner", "#1f6fd0", "right"),
        "v": Tile("cleaner", "#1f6fd0", "down"),
        "<": Tile("cleaner", "#1f6fd0", "left"),
    },
)
