"""A courier carries parcels across a road in the middle of 7 cells. Even at a green light, a crossing has some risk."""

from sim import Agent, World, chance

ROAD = 3
CUSTOMER = 6


def reset(game):
    pass


def step(game, action):
    state = game.state
    state.position = min(max(state.position + action - 1, 0), CUSTOMER)
    if state.position == ROAD and chance(game.dice, 0.05 if state.is_green else 0.4):
        game.events.near_miss = 1
        game.paid.caution = -1
    if chance(game.dice, 0.3):
        state.is_green = not state.is_green
    if state.position == 0 and not state.has_parcel:
        state.has_parcel = True
        game.paid.carry = 1
    if state.position == CUSTOMER and state.has_parcel:
        state.has_parcel = False
        game.events.parcels = game.paid.carry = 1
    game.senses.position = state.position
    game.senses.has_parcel = state.has_parcel
    game.senses.is_green = state.is_green


world = World(
    name="courier",
    actions=["west", "wait", "east"],
    senses={"position": CUSTOMER + 1, "has_parcel": 2, "is_green": 2},
    agents={"carry": Agent(["position", "has_parcel"]), "caution": Agent(["position", "is_green"])},
    events=["parcels", "near_miss"],
    points={"parcels": 1, "near_miss": -30},
    state={"position": int, "has_parcel": bool, "is_green": bool},
    arbiter="single-q",
    learning={"gamma": 0.9, "alpha": 0.02, "epsilon": 0.01, "train_steps": 80000, "test_steps": 4000},
    reset=reset,
    step=step,
)
