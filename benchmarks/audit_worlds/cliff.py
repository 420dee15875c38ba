"""A walker starts beside a pit, 8 steps from the goal. Both end the episode, and with it the cost of each step."""

from sim import Agent, World

PIT = 0
GOAL = 9


def reset(game):
    game.senses.cell = PIT + 1


def step(game, action):
    game.senses.cell += 1 if action else -1
    game.paid.hurry = -0.1
    game.events.elapsed_steps = 1
    if game.senses.cell == GOAL:
        game.paid.arrive = game.events.arrived = 1
    elif game.senses.cell == PIT:
        game.events.fell = 1
    return not PIT < game.senses.cell < GOAL


world = World(
    name="cliff",
    actions=["left", "right"],
    senses={"cell": GOAL + 1},
    agents={name: Agent(["cell"]) for name in ("arrive", "hurry")},
    events=["arrived", "fell", "elapsed_steps"],
    points={"arrived": 5, "elapsed_steps": -1},
    state={},
    episodic=True,
    time_limit=50,
    arbiter="single-q",
    learning={"gamma": 0.99, "alpha": 0.1, "epsilon": 0, "train_steps": 20_000, "test_episodes": 10},
    reset=reset,
    step=step,
)
