"""A signal serves one of two roads, and none while it changes. The default points ignore drivers who give up."""

from sim import Agent, World, uniform

CAPACITIES = (10.0, 3.0)
MAX_ARRIVALS = (1.0, 0.4)
CARS_PER_LEVEL = 1.5


def reset(game):
    pass


def step(game, action):
    queues = game.state.queues
    is_changing = action != game.senses.green
    for road in range(2):
        queue = queues[road] + MAX_ARRIVALS[road] * uniform(game.dice)
        flow = min(queue, 1.0) if road == action and not is_changing else 0.0
        queues[road] = min(queue - flow, CAPACITIES[road])
        game.arrays.paid[road] = flow
        game.arrays.senses[road] = int(queues[road] / CARS_PER_LEVEL)
        game.events.drivers_lost += queue - flow - queues[road]
        game.events.waiting += queues[road]
    game.senses.green = action
    game.events.switches = is_changing
    game.paid.steady = -game.events.switches


world = World(
    name="junction",
    actions=["main", "side"],
    senses={"main_level": 7, "side_level": 3, "green": 2},
    agents={"main": Agent(["main_level", "green"]), "side": Agent(["side_level", "green"]), "steady": Agent(["green"])},
    events=["waiting", "drivers_lost", "switches"],
    points={"waiting": -0.1, "switches": -0.5},
    state={"queues": (float, 2)},
    arbiter="single-q",
    learning={"gamma": 0.95, "epsilon": 0.001, "alpha": 0.02, "train_steps": 200_000, "test_steps": 4000},
    reset=reset,
    step=step,
)
