"""Small two-agent worlds, whose functions each test supplies."""

import numpy as np

from sim import Agent, World
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from tests.helpers import TUG_WORLD

# The last line of the tug world's `step`, and the number of the line after it in `write_modified_world`'s file.
LAST_STEP_LINE = "    game.events.went_right = action == 1\n"
APPENDED_LINE_NUMBER = 15


def reset_nothing(game):
    pass


def do_nothing(game, action):
    pass


def create_world(step, **fields):
    defaults = {
        "name": "minimal",
        "actions": ["left", "right"],
        "senses": {"level": 3},
        "agents": {"rare": Agent(["level"]), "frequent": Agent(["level"])},
        "events": ["amount"],
        "points": {"amount": 1},
        "state": {},
        "reset": reset_nothing,
        "time_limit": 10,
        "arbiter": "random",
        "learning": {"test_steps": 100},
    }
    return World(step=step, **defaults | fields)


def measure_amount(world, arbiter=None):
    """Return the mean of the event `amount` in a step."""
    return Trial(Simulator.create(world, arbiter), 1).evaluate(np.ones((1, 2))).rates[0, 0] / 100


def write_modified_world(directory, old, new):
    """Write the tug world with `old` replaced by `new`, and return its path."""
    text = TUG_WORLD.read_text()
    assert old in text
    path = directory / "my wörld.py"
    path.write_text("import numpy as np\n" + text.replace(old, new), encoding="utf-8")
    return path


def measure_rates(world):
    """Return each event's rate by name, for rewards under which the second agent leads."""
    simulator = Simulator.create(world)
    rates = Trial(simulator, 1).evaluate(np.array([[0.5, 1]])).rates[0]
    return dict(zip(simulator.world.events, rates.tolist(), strict=True))
