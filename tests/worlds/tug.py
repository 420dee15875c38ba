"""One state, and two agents that are rewarded for opposite actions."""

from sim import Agent, Setting, World


def reset(game):
    pass


def step(game, action):
    game.paid.left = game.events.went_left = action == 0
    game.paid.right = game.settings.right_pay * (action == 1)
    game.events.went_right = action == 1


world = World(
    name="tug",
    actions=["left", "right"],
    senses={"nothing": 1},
    agents={"left": Agent(["nothing"]), "right": Agent(["nothing"])},
    events=["went_left", "went_right"],
    points={"went_right": 1},
    settings={"right_pay": Setting(1.0)},
    learning={"q_steps": 2000, "w_steps": 500, "train_steps": 4000, "test_steps": 500, "alpha": 0.5},
    state={},
    time_limit=100,
    reset=reset,
    step=step,
)
