"""A gardener carries water from a well to a dry bed, while a crow lands now and then to eat the seeds."""

from sim import DIRECTIONS, DX, DY, HERE, MOVES, UNSEEN, Agent, Setting, Tile, World, bearing, below, chance


def sample_position(game):
    return below(game.dice, game.settings.size), below(game.dice, game.settings.size)


def update_senses(game):
    state = game.state
    senses = game.senses
    senses.well = bearing(-state.x, -state.y)
    senses.bed = bearing(state.bed_x - state.x, state.bed_y - state.y)
    senses.crow = bearing(state.crow_x - state.x, state.crow_y - state.y) if state.crow_landed else UNSEEN


def reset(game):
    game.state.bed_x, game.state.bed_y = sample_position(game)
    update_senses(game)


def step(game, action):
    state = game.state
    senses = game.senses
    max_coordinate = game.settings.size - 1
    state.x = min(max(state.x + DX[action], 0), max_coordinate)
    state.y = min(max(state.y + DY[action], 0), max_coordinate)
    if not state.crow_landed and chance(game.dice, game.settings.crow_chance):
        state.crow_landed = True
        state.crow_x, state.crow_y = sample_position(game)
    update_senses(game)
    if senses.well == HERE and not senses.can:
        senses.can = game.paid.fill = 1
    if senses.bed == HERE and senses.can:
        senses.can = 0
        game.paid.water = game.events.watered = 1
        state.bed_x, state.bed_y = sample_position(game)
    if senses.crow == HERE:
        state.crow_landed = False
        game.paid.scare = 1
    game.events.seeds_eaten = state.crow_landed
    update_senses(game)


def draw(game):
    state = game.state
    cells = [[""] * game.settings.size for _ in range(game.settings.size)]
    cells[0][0] += "W"
    cells[state.bed_y][state.bed_x] += "*"
    cells[state.y][state.x] += "G"
    if state.crow_landed:
        cells[state.crow_y][state.crow_x] += "c"
    return cells


world = World(
    name="garden",
    actions=MOVES,
    senses={"well": DIRECTIONS, "bed": DIRECTIONS, "crow": DIRECTIONS, "can": ["empty", "full"]},
    agents={"fill": Agent(sees=["well", "can"]), "water": Agent(sees=["bed", "can"]), "scare": Agent(sees=["crow"])},
    events=["watered", "seeds_eaten"],
    points={"watered": 1, "seeds_eaten": -0.1},
    settings={"size": Setting(7, 3, 30), "crow_chance": Setting(0.05, 0, 1)},
    state={"x": int, "y": int, "bed_x": int, "bed_y": int, "crow_x": int, "crow_y": int, "crow_landed": bool},
    learning={"temperature": 0.005},
    reset=reset,
    step=step,
    draw=draw,
    tiles={"W": Tile("well", "#56b4e9"), "*": Tile("dry bed", "#d9b779"), "G": Tile("gardener", "#1f6fd0", "disc")},
)
