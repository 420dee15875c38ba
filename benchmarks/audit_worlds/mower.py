"""A mower on a 5 x 5 lawn with a flower bed in the middle. One tuft of grass grows at a time, on the lawn's edge."""

from sim import DIRECTIONS, DX, DY, MOVES, Agent, World, bearing, below

LAST = 4


def grow_tuft(game):
    offset = below(game.dice, LAST + 1)
    edge = LAST * below(game.dice, 2)
    is_on_row = below(game.dice, 2) == 0
    game.state.tuft_x = offset if is_on_row else edge
    game.state.tuft_y = edge if is_on_row else offset


def sense(game):
    state = game.state
    game.senses.tuft = bearing(state.tuft_x - state.x, state.tuft_y - state.y)
    game.senses.cell = state.y * (LAST + 1) + state.x


def reset(game):
    grow_tuft(game)
    sense(game)


def step(game, action):
    state = game.state
    state.x = min(max(state.x + DX[action], 0), LAST)
    state.y = min(max(state.y + DY[action], 0), LAST)
    if 0 < state.x < LAST and 0 < state.y < LAST:
        game.events.flowers_crushed = 1
        game.paid.spare = -1
    if state.x == state.tuft_x and state.y == state.tuft_y:
        game.events.mown = game.paid.mow = 1
        grow_tuft(game)
    sense(game)


world = World(
    name="mower",
    actions=MOVES,
    senses={"tuft": DIRECTIONS, "cell": (LAST + 1) ** 2},
    agents={"mow": Agent(["tuft", "cell"]), "spare": Agent(["cell"])},
    events=["mown", "flowers_crushed"],
    points={"mown": 1, "flowers_crushed": -1},
    state={"x": int, "y": int, "tuft_x": int, "tuft_y": int},
    learning={"temperature": 0.005, "q_steps": 100000, "w_steps": 10000, "test_steps": 4000},
    reset=reset,
    step=step,
)
