"""One state, in which every action costs `left` and `right` something. `bystander` is paid for a third action."""

from sim import Agent, Setting, World


def reset(game):
    pass


def step(game, action):
    game.paid.bystander = game.settings.bystander_pay * (action == 2)
    game.paid.left = -1 - (action != 0)
    game.paid.right = -1 - (action != 1)
    game.arrays.events[action] = 1


world = World(
    name="toll",
    actions=["left", "right", "stop"],
    senses={"nothing": 1},
    agents={name: Agent(["nothing"]) for name in ("bystander", "left", "right")},
    events=["went_left", "went_right", "stopped"],
    points={"went_right": 1},
    settings={"bystander_pay": Setting(1.0)},
    learning={"q_steps": 2000, "w_steps": 500, "train_steps": 4000, "test_steps": 500, "alpha": 0.5},
    state={},
    time_limit=100,
    reset=reset,
    step=step,
)
