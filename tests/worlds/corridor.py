"""Three cells. Stepping off the last pays 1 and ends the episode, and every step costs 1."""

from sim import Agent, World


def reset(game):
    game.senses.cell = 0


def step(game, action):
    game.paid.hurry = -1
    game.events.steps = 1
    if action == 1 and game.senses.cell == 2:
        game.paid.goal = game.events.arrived = 1
        return True
    game.senses.cell += action
    return False


world = World(
    name="corridor",
    actions=["wait", "go"],
    senses={"cell": 3},
    agents={"goal": Agent(["cell"]), "hurry": Agent(["cell"])},
    events=["arrived", "steps"],
    points={"arrived": 10, "steps": -1},
    episodic=True,
    time_limit=4,
    learning={"q_steps": 3000, "w_steps": 300, "train_steps": 3000, "gamma": 0.5, "alpha": 1, "temperature": 0.001},
    state={},
    reset=reset,
    step=step,
)
