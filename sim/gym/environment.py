"""Any world as a Gymnasium environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim.engine.simulator import Simulator
from sim.engine.stepper import Stepper
from sim.model.rendering import get_drawing, render_pixels, render_text
from sim.model.world import World
from sim.support.errors import InputError
from sim.support.validation import require_known
from sim.worlds import WorldChoice

Observation = NDArray[np.int64]


class WorldEnv(gymnasium.Env[Observation, np.int64]):
    """A world as an environment. An observation holds the senses' values, and has shape (sense_count,).

    Args:
        world: The name of a built-in world, the path of a world file, or a World.
        settings: Overrides of the world's settings.
        points: A weight for each event. If given, the reward is the weighted sum of a step's events. By default, it
            is a vector of shape (agent_count,) that holds what each agent is paid, as in MO-Gymnasium.
        render_mode: "ansi" or "rgb_array", if the world has a `draw` function.
        cell_size: The side of a cell in pixels, for "rgb_array".

    Raises:
        InputError: If the world, a setting, an event or `render_mode` is invalid.
    """

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 8}  # noqa: RUF012

    def __init__(
        self,
        world: WorldChoice,
        settings: Mapping[str, float] | None = None,
        points: Mapping[str, float] | None = None,
        render_mode: str | None = None,
        cell_size: int = 24,
    ) -> None:
        self._stepper = Stepper(Simulator.create(world, "random", settings))
        self.render_mode = render_mode
        self._cell_size = cell_size
        if not self.world.draw:
            self.metadata = {**self.metadata, "render_modes": []}
        require_known("render mode", filter(None, [render_mode]), self.metadata["render_modes"])
        require_known("event", points or {}, self.world.events)
        self._points = None if points is None else np.array([points.get(event, 0) for event in self.world.events])
        self._bind_views()
        self.observation_space = spaces.MultiDiscrete(list(self.world.sense_sizes.values()))
        self.action_space = spaces.Discrete(len(self.world.actions))
        if points is None:
            self.reward_dim = len(self.world.agents)
            self.reward_space = spaces.Box(-np.inf, np.inf, (self.reward_dim,))

    @property
    def world(self) -> World:
        return self._stepper.simulator.world

    def _bind_views(self) -> None:
        rollout_states = self._stepper.rollout_states
        self._sense_values = rollout_states["sense_values"][0]
        self._unit_rewards = rollout_states["unit_rewards"][0]
        self._event_values = rollout_states["event_values"][0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Bind the views again, since copying or pickling detaches them from the stepper's record."""
        vars(self).update(state)
        self._bind_views()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Seeds this episode and the following ones.
            options: Ignored.

        Returns:
            The first observation, and an empty `info`.
        """
        super().reset(seed=seed)
        self._stepper.reset(int(self.np_random.integers(2**63)))
        return self._sense_values.astype(np.int64), {}

    def step(self, action: np.int64) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: An index into the world's actions.

        Returns:
            (observation, reward, terminated, truncated, info). `info["events"]` has shape (event_count,).

        Raises:
            InputError: If `action` is not in `action_space`, or no episode is in progress.
        """
        action_index = int(action)
        if action_index != action:
            raise InputError(f"action must be an integer, not {action!r}")
        terminated = self._stepper.step(action_index)
        truncated = self._stepper.done and not terminated
        points = self._points
        reward = self._unit_rewards.astype(np.float32) if points is None else float(points.dot(self._event_values))
        info = {"events": self._event_values.astype(np.float64)}
        return self._sense_values.astype(np.int64), reward, terminated, truncated, info

    def render(self) -> Any:
        """Return text for "ansi", a uint8 array of shape (height, width, 3) for "rgb_array", or else None."""
        if self.render_mode is None:
            return None
        drawing = get_drawing(self.world, self._stepper.game)
        if self.render_mode == "ansi":
            return render_text(drawing)
        return render_pixels(self.world, drawing, self._cell_size)
