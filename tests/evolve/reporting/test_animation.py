"""Replays that show a Gymnasium environment's own rendering."""

import os
from io import BytesIO

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image, ImageColor, ImageSequence

import evolve
from evolve.reporting import animation
from evolve.reporting.pictures import ANSI_COLORS, CHARACTER_WIDTH, LINE_HEIGHT, convert_picture
from sim.gym.sampled import gym_world
from sim.worlds.sampled import sampling

ENV_ID = "rendering-v0"
REWARDS = {"task": lambda step: step.reward, "time": lambda step: -1}
STEP_COLORS = [(200, 0, 0), (0, 200, 0), (0, 0, 200)]
TEXT_COLORS = [ImageColor.getrgb(color) for color in ANSI_COLORS[1:4]]


class Colored(gymnasium.Env):
    """Two steps, with a color for each observation."""

    observation_space = spaces.Discrete(3)
    action_space = spaces.Discrete(2)

    def __init__(self, modes, render_mode=None, broken_mode=None):
        self.metadata = {"render_modes": modes}
        self.render_mode = render_mode
        self.broken_mode = broken_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return 0, {}

    def step(self, action):
        self.step_count += 1
        return self.step_count, action, self.step_count == 2, False, {}

    def render(self):
        if self.render_mode == self.broken_mode:
            raise RuntimeError("no sprites")
        if self.render_mode == "ansi":
            return f"\x1b[{41 + self.step_count}m \x1b[0m.\n"
        return np.full((4, 4, 3), STEP_COLORS[self.step_count], np.uint8)


@pytest.fixture(autouse=True)
def register_environment(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STEPS_WITHOUT_DISCOVERY", 100)
    gymnasium.register(ENV_ID, lambda **keywords: Colored(**keywords))
    yield
    del gymnasium.registry[ENV_ID]


def render_frames(name, step_count, **keywords):
    policy = evolve.train([1, 1], world=gym_world(name, rewards=REWARDS, **keywords), seed=1)
    with Image.open(BytesIO(animation.render_replay(policy, None, "title", step_count))) as gif:
        return [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modes", "broken_mode", "expected"),
    [
        (["ansi", "rgb_array"], None, STEP_COLORS),
        (["human", "ansi"], None, TEXT_COLORS),
        (["ansi", "rgb_array"], "rgb_array", TEXT_COLORS),
        (["human"], None, [(255, 255, 255)] * 3),
    ],
)
def test_replay_uses_the_best_mode_that_works(modes, broken_mode, expected, monkeypatch, caplog):
    monkeypatch.setattr(animation, "MAX_BUFFERED_FRAMES", 4)
    frames = render_frames(ENV_ID, 6, modes=modes, broken_mode=broken_mode)
    assert [frame.getpixel((animation.MARGIN + 1, animation.GRID_TOP + 1)) for frame in frames] == expected * 2
    assert ("RuntimeError: no sprites" in caplog.text) == bool(broken_mode)


@pytest.mark.slow
def test_pygame_rendering_needs_no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with gymnasium.make("FrozenLake-v1", render_mode="rgb_array") as env:
        env.reset(seed=0)
        expected = env.render()
    monkeypatch.setenv("SDL_VIDEODRIVER", "unavailable")
    (frame,) = render_frames("FrozenLake-v1", 1)
    picture = np.asarray(frame, int)[animation.GRID_TOP :, animation.MARGIN :][: len(expected), : expected.shape[1]]
    assert np.abs(picture - expected).mean() < 2
    assert os.environ["SDL_VIDEODRIVER"] == "unavailable"


def test_escape_sequences_have_no_width():
    image = convert_picture("\x1b[2J\x1b[38;5;41m \x1b[1;42m \x1b[m \nx\n")
    assert image.size == (3 * CHARACTER_WIDTH, 2 * LINE_HEIGHT)
    colors = [image.getpixel((column * CHARACTER_WIDTH, 0)) for column in range(3)]
    assert colors == [(255, 255, 255), ImageColor.getrgb(ANSI_COLORS[2]), (255, 255, 255)]
