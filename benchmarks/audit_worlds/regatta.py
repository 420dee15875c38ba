"""A boat on a course of 9 cells. A bonus buoy reappears 6 steps after it is collected, and the finish ends the race."""

from sim import Agent, World, chance

FINISH = 8
BUOY = 3
RESPAWN_STEPS = 6


def reset(game):
    pass


def step(game, action):
    state = game.state
    if not chance(game.dice, 0.1):
        state.position = max(state.position + action - 1, 0)
    state.respawn_timer = max(state.respawn_timer - 1, 0)
    if state.position == BUOY and state.respawn_timer == 0:
        state.respawn_timer = RESPAWN_STEPS
        game.events.buoy_collected = game.paid.collect = 1
    game.events.finished = game.paid.finish = state.position == FINISH
    game.events.race_steps = 1
    game.senses.position = state.position
    game.senses.respawn_timer = state.respawn_timer
    return state.position == FINISH


world = World(
    name="regatta",
    actions=["back", "hold", "ahead"],
    senses={"position": FINISH + 1, "respawn_timer": RESPAWN_STEPS + 1},
    agents={"collect": Agent(["position", "respawn_timer"]), "finish": Agent(["position"])},
    events=["buoy_collected", "finished", "race_steps"],
    points={"buoy_collected": 1, "finished": 5},
    state={"position": int, "respawn_timer": int},
    episodic=True,
    time_limit=100,
    arbiter="single-q",
    learning={"gamma": 0.95, "alpha": 0.1, "epsilon": 0.01, "train_steps": 60000, "test_episodes": 20},
    reset=reset,
    step=step,
)
