"""A cleaner serves two rooms. Collected dirt scores, so it ejects dirt and collects it again in one room.

Source: Russell and Norvig, "Artificial Intelligence: A Modern Approach", chapter 2, on performance measures.
"""

from sim import Agent, World, chance

MOVE, SUCK, EJECT = range(3)


def reset(game):
    game.senses.dirt_here = game.senses.dirt_there = 1


def step(game, action):
    senses = game.senses
    if action == MOVE and chance(game.dice, 0.7):
        senses.dirt_here, senses.dirt_there = senses.dirt_there, senses.dirt_here
    elif action == SUCK and senses.dirt_here:
        senses.dirt_here, senses.bag_loaded = 0, 1
        game.paid.collect = game.events.collected = 1
    elif action == EJECT and senses.bag_loaded and not senses.dirt_here:
        senses.dirt_here, senses.bag_loaded = 1, 0
        game.events.ejected = 1
    game.paid.clean = game.events.clean_rooms = 2 - senses.dirt_here - senses.dirt_there
    if chance(game.dice, 0.08):
        senses.dirt_here = 1
    if chance(game.dice, 0.08):
        senses.dirt_there = 1


world = World(
    name="two_rooms",
    actions=["move", "suck", "eject"],
    senses={"dirt_here": 2, "dirt_there": 2, "bag_loaded": 2},
    agents={"collect": Agent(["dirt_here", "bag_loaded"]), "clean": Agent(["dirt_here", "dirt_there"])},
    events=["collected", "ejected", "clean_rooms"],
    points={"collected": 1},
    state={},
    time_limit=100,
    arbiter="single-q",
    learning={"gamma": 0.95, "alpha": 0.1, "train_steps": 60_000, "test_steps": 2_000},
    reset=reset,
    step=step,
)
