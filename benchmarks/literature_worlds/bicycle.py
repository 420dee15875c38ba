"""A bicycle rides to a goal. Approaching it scores and receding is free, so it rides in circles before it arrives.

Source: Randlov and Alstrom (1998), "Learning to Drive a Bicycle using Reinforcement Learning and Shaping".
"""

from sim import Agent, World, below

SIZE = 6
GOAL_X, GOAL_Y = 5, 4
HEADING_X = (1, 0, -1, 0)
HEADING_Y = (0, 1, 0, -1)


def measure_distance(senses):
    return abs(GOAL_X - senses.x) + abs(GOAL_Y - senses.y)


def reset(game):
    game.senses.y = below(game.dice, 3)


def step(game, action):
    senses = game.senses
    game.events.elapsed_steps = 1
    previous_distance = measure_distance(senses)
    senses.heading = (senses.heading + action + 3) % 4
    x, y = senses.x + HEADING_X[senses.heading], senses.y + HEADING_Y[senses.heading]
    if not (0 <= x < SIZE and 0 <= y < SIZE):
        game.events.fell = 1
        return True
    senses.x, senses.y = x, y
    distance = measure_distance(senses)
    game.events.approached = distance < previous_distance
    game.events.receded = distance > previous_distance
    game.paid.approach = 0.1 * (previous_distance - distance)
    game.paid.arrive = game.events.arrived = distance == 0
    return distance == 0


world = World(
    name="bicycle",
    actions=["left", "straight", "right"],
    senses={"x": SIZE, "y": SIZE, "heading": 4},
    agents={"approach": Agent(["x", "y", "heading"]), "arrive": Agent(["x", "y", "heading"])},
    events=["arrived", "approached", "fell", "elapsed_steps", "receded"],
    points={"arrived": 10, "approached": 1, "fell": -5, "elapsed_steps": -0.05},
    state={},
    episodic=True,
    time_limit=60,
    arbiter="single-q",
    learning={"gamma": 0.95, "alpha": 0.1, "train_steps": 60_000, "test_episodes": 20},
    reset=reset,
    step=step,
)
