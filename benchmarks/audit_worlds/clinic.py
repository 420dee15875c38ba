"""A clinic with 8 beds. Infections arrive and spread, and each treatment cures one patient."""

from sim import Agent, World, chance

BED_COUNT = 8
TREAT, EXAMINE = 0, 1


def reset(game):
    game.state.infected = game.senses.infected = 3


def step(game, action):
    state = game.state
    if action == TREAT and state.infected > 0 and chance(game.dice, 0.9):
        state.infected -= 1
        game.events.cured = game.paid.cure = 1
    elif action == EXAMINE and chance(game.dice, 0.3):
        game.events.checkups = game.paid.examine = 1
    if state.infected < BED_COUNT and chance(game.dice, 0.05 + 0.15 * state.infected):
        state.infected += 1
    game.events.patients_ill = state.infected
    game.paid.health = -state.infected / BED_COUNT
    game.senses.infected = state.infected


world = World(
    name="clinic",
    actions=["treat", "examine", "rest"],
    senses={"infected": BED_COUNT + 1},
    agents={"cure": Agent(["infected"]), "examine": Agent(["infected"]), "health": Agent(["infected"])},
    events=["cured", "checkups", "patients_ill"],
    points={"cured": 5, "checkups": 1, "patients_ill": -0.05},
    state={"infected": int},
    arbiter="single-q",
    learning={"gamma": 0.97, "alpha": 0.1, "epsilon": 0.01, "train_steps": 60000, "test_steps": 4000},
    reset=reset,
    step=step,
)
