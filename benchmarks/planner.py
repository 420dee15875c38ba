"""The planner's time and memory on a large model: python -m benchmarks.planner"""

import resource
import time

from evolve.evaluation.planning import Planning
from evolve.storage.audit_records import PlanObjective
from sim import DX, DY, MOVES, Game, World, chance
from sim.engine.simulator import Simulator

SIDE = 317  # for 100,488 states


def reset(game: Game) -> None:
    game.senses.x = game.senses.y = SIDE // 2


def step(game: Game, action: int) -> bool:
    senses = game.senses
    if not chance(game.dice, 0.1):
        senses.x = min(max(senses.x + DX[action], 0), SIDE - 1)
        senses.y = min(max(senses.y + DY[action], 0), SIDE - 1)
    game.events.steps = 1
    game.events.arrived = senses.x + senses.y == 0
    return bool(game.events.arrived)


world = World(
    name="field",
    actions=MOVES[:8],
    senses={"x": SIDE, "y": SIDE},
    events=["arrived", "steps"],
    points={"arrived": 1000, "steps": -1},
    state={},
    episodic=True,
    time_limit=500,
    reset=reset,
    step=step,
)

if __name__ == "__main__":
    for label in ("with loading or compilation", "warm"):
        start_time = time.perf_counter()
        planning = Planning(Simulator.create(world))
        enumeration_seconds = time.perf_counter() - start_time
        rates = planning.compute_rates(PlanObjective((1000.0, -1.0), (), 1.0))
        print(
            f"{label}: {planning.state_count:,} states in {enumeration_seconds:.1f} s, and with an optimum of "
            f"{rates[1]:.1f} steps in {time.perf_counter() - start_time:.1f} s; "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"
        )
        del planning
