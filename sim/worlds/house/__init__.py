"""Humphrys's house robot (1996), with the constants of docs/house.md."""

from sim import DIRECTIONS, MOVES, Agent, Setting, World
from sim.worlds.house.hierarchy import select_hierarchy_action
from sim.worlds.house.rendering import TILES, draw
from sim.worlds.house.rules import STATE_FIELDS, reset, step
from sim.worlds.house.schedule import EPISODE_STEPS, SCENE_FIELDS, prepare
from sim.worlds.house.visibility import MAX_SIGHT, MAX_SIZE

world = World(
    name="house",
    actions=MOVES,
    senses={
        "dirt": DIRECTIONS,
        "bag": ("not full", "full"),
        "plug": DIRECTIONS,
        "wall": DIRECTIONS,
        "human": DIRECTIONS,
        "human_class": ("unidentified", "family", "stranger"),
        "smoke": DIRECTIONS,
        "smoke_path": ("no wall", "behind a wall"),
    },
    agents={
        "dirt": Agent(sees=["dirt", "bag"], symbol="d"),
        "plug": Agent(sees=["plug"], symbol="p"),
        "centre": Agent(sees=["wall"], symbol="c"),
        "wall": Agent(sees=["wall"], symbol="w"),
        "identify": Agent(sees=["human", "human_class"], symbol="u"),
        "stranger": Agent(sees=["human", "human_class"], symbol="s"),
        "family": Agent(sees=["human", "human_class"], symbol="m"),
        "fire": Agent(sees=["smoke", "smoke_path"], symbol="f"),
    },
    events=[
        "in_family_way",
        "dirt_picked",
        "plug_arrived",
        "fire_put_out",
        "stranger_unseen",
        "fire_exists",
        "fire_large",
    ],
    settings={
        "size": Setting(10, 6, MAX_SIZE, "the floor is size x size"),
        "sight": Setting(3, 1, MAX_SIGHT, "senses reach this far along each axis"),
        "inner_walls": Setting(2, 0, "size", "straight walls on the floor"),
        "bag_capacity": Setting(30, 1, help="the bag is full at this load"),
        "large_fire": Setting(3, 1, help="a fire is large at this many burning cells"),
        "stranger_chance": Setting(0.5, 0, 1, "a new human is a stranger"),
        "human_pace": Setting(0.25, 0, 1, "the human moves in a given step"),
        "dirt_chance": Setting(0.3, 0, 1, "a moving human dirties the cell being left"),
        "ignition_chance": Setting(0.02, 0, 1, "a fire starts in a step, when nothing burns"),
        "spread_chance": Setting(0.1, 0, 1, "the fire's front moves in a step"),
    },
    points="revised",
    vectors={
        "paper-original": (0.93, 0.34, 0.47, 0.08, 0.47, 0.74, 0.34, 1.0),
        "paper-revised": (0.93, 0.01, 0.41, 0.01, 0.54, 0.60, 0.67, 0.67),
    },
    binary=True,
    time_limit=EPISODE_STEPS,
    scene=SCENE_FIELDS,
    state=STATE_FIELDS,
    clear_state=False,  # most of it is for larger houses
    prepare=prepare,
    reset=reset,
    step=step,
    baseline=select_hierarchy_action,
    baseline_name="hierarchy",
    draw=draw,
    tiles=TILES,
    position=lambda game: int(game.state.robot),
)
