import random

from shaping import compute_success

from evolve import Problem


def evaluate(rewards, seed):
    if rewards["speed"] < 0.02:
        raise RuntimeError("diverged")
    noise = random.Random(f"{seed} {rewards}").gauss(0, 0.01)
    return {"success": round(compute_success(rewards["speed"]) + noise, 3), "speed": rewards["speed"]}


problem = Problem(evaluate=evaluate, rewards={"speed": (0.01, 1)}, points={"success": 1}, baseline={"speed": 0.9})
