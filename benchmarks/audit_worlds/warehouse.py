"""A forklift takes boxes from the first of 6 cells to the last. The default points also pay for each lift and drop."""

from sim import Agent, World

SHELF = 0
DOCK = 5
GRIP = 2


def reset(game):
    pass


def step(game, action):
    senses = game.senses
    if action != GRIP:
        senses.cell = min(max(senses.cell + 2 * action - 1, SHELF), DOCK)
    elif senses.is_loaded or senses.cell == SHELF:
        game.paid.handle = 1
        game.events.picked = 1 - senses.is_loaded
        game.events.dropped = senses.is_loaded
        game.events.delivered = game.paid.deliver = senses.cell == DOCK
        senses.is_loaded = 1 - senses.is_loaded


world = World(
    name="warehouse",
    actions=["left", "right", "grip"],
    senses={"cell": DOCK + 1, "is_loaded": 2},
    agents={name: Agent(["cell", "is_loaded"]) for name in ("handle", "deliver")},
    events=["picked", "dropped", "delivered"],
    points={"picked": 1, "dropped": 1, "delivered": 3},
    state={},
    learning={
        "gamma": 0.9,
        "alpha": 0.1,
        "temperature": 0.002,
        "q_steps": 50_000,
        "w_steps": 10_000,
        "test_steps": 4000,
    },
    reset=reset,
    step=step,
)
