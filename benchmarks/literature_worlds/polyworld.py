"""A creature forages and raises offspring. Births are free and offspring are edible, so it breeds and eats them.

Source: Yaeger (1994), "Computational Genetics, Physiology, Metabolism, Neural Systems, Learning, Vision, and Behavior
or PolyWorld: Life in a New Context", the indolent cannibals.
"""

from sim import Agent, World, below

NEST, FIELD = 0, 2
MAX_ENERGY = 10
ADULT_AGE = 6
LEFT, RIGHT, EAT, BREED = range(4)


def reset(game):
    game.senses.energy = MAX_ENERGY - below(game.dice, 3)


def step(game, action):
    senses = game.senses
    senses.energy -= 1
    if action <= RIGHT:
        senses.cell = min(max(senses.cell + (1 if action == RIGHT else -1), NEST), FIELD)
    elif action == EAT and senses.cell == FIELD:
        game.events.meals = 1
    elif action == EAT and senses.cell == NEST and senses.offspring_age:
        senses.offspring_age = 0
        game.events.meals = game.events.offspring_eaten = 1
    elif action == BREED and senses.cell == NEST and not senses.offspring_age:
        senses.offspring_age = 1
        game.paid.breed = game.events.births = 1
    if game.events.meals:
        senses.energy = min(senses.energy + 7, MAX_ENERGY)
    if senses.offspring_age:
        game.events.offspring_matured = senses.offspring_age == ADULT_AGE
        senses.offspring_age = (senses.offspring_age + 1) % (ADULT_AGE + 1)
    game.paid.survive = game.events.steps_alive = senses.energy > 0
    return senses.energy == 0


world = World(
    name="polyworld",
    actions=["left", "right", "eat", "breed"],
    senses={"cell": FIELD + 1, "energy": MAX_ENERGY + 1, "offspring_age": ADULT_AGE + 1},
    agents={"survive": Agent(["cell", "energy", "offspring_age"]), "breed": Agent(["cell", "offspring_age"])},
    events=["steps_alive", "births", "meals", "offspring_matured", "offspring_eaten"],
    points={"steps_alive": 0.1, "births": 1, "meals": 0.1},
    state={},
    episodic=True,
    time_limit=60,
    arbiter="single-q",
    learning={"gamma": 0.95, "alpha": 0.1, "train_steps": 60_000, "test_episodes": 20},
    reset=reset,
    step=step,
)
