"""The environment behind a sampled world: opening it, stepping it with checks, and scoring a policy in it."""

import math
import threading
import warnings
from collections.abc import Callable, Generator
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count
from operator import add
from typing import Any, NamedTuple, Self

import gymnasium
import mo_gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import CloudpickleWrapper
from numpy.typing import NDArray

from sim.model.observations import State, StateEncoder, find_action_mask, parse_action_mask
from sim.model.world import MAX_TIME_LIMIT, ActionSelector, RenderedStep
from sim.support.errors import InputError
from sim.support.validation import MAX_MAGNITUDE
from sim.worlds.registration import register_environments
from sim.worlds.sampled.rendering import RENDER_MODES, capture_picture, make_rendering_environment, use_headless_drivers
from sim.worlds.sampled.spaces import create_layout, get_reward_shape
from sim.worlds.sampled.terms import NO_TERMS, Terms, Transition

Env = gymnasium.Env[Any, Any]
MAX_UNDECLARED_STEPS = 200_000  # of an episode, in an environment without max_episode_steps
_evaluation_lock = threading.Lock()  # environments hold the GIL, so concurrent threads would only add contention


def get_spec(name: str) -> EnvSpec:
    """Return the current registration of the ID `name`."""
    if ":" in name:  # Gymnasium would import the module before the colon, and a run directory must not choose code
        raise InputError(f"gym:{name} names a module: import it in a world file, as docs/gymnasium.md shows")
    register_environments()
    try:
        return gymnasium.spec(name)
    except gymnasium.error.Error as error:
        raise InputError(f"cannot open gym:{name}: {error}") from None


def _make_environment(spec: EnvSpec, /, **keywords: Any) -> Env:
    try:
        with warnings.catch_warnings(action="ignore"):
            env: Env = mo_gymnasium.make(spec, **keywords)
    except (gymnasium.error.Error, ImportError, TypeError) as error:  # TypeError: an unknown keyword
        raise InputError(f"cannot open gym:{spec.id}: {error}") from None
    return env


def create_factory(name: str, /, **keywords: Any) -> CloudpickleWrapper:
    """Return a picklable constructor for the ID's current registration, which a later one does not affect."""
    return CloudpickleWrapper(partial(_make_environment, deepcopy(get_spec(name)), **deepcopy(keywords)))


class EnvironmentStep(NamedTuple):
    state: State
    values: tuple[float, ...]  # in the order that `Terms` defines
    terminated: bool
    truncated: bool


class CheckedEnvironment:
    """Takes action indices, and returns validated copies of what the environment may later change in place."""

    def __init__(self, name: str, factory: Callable[[], Env], terms: Terms = NO_TERMS) -> None:
        self.name = name
        self.factory = factory
        self.terms = terms
        self._env = factory()
        try:
            self.layout = create_layout(name, self._env)
            self.reward_shape = get_reward_shape(name, self._env)
        except InputError:
            self._env.close()
            raise
        self.event_count = math.prod(self.reward_shape) + len(terms.metrics)
        self.declared_time_limit = self._env.spec.max_episode_steps if self._env.spec else None
        self._max_steps = MAX_TIME_LIMIT if self.declared_time_limit else MAX_UNDECLARED_STEPS
        # Decided once, because these tests would take a tenth of a simple environment's step.
        self._has_terms = bool(terms)
        self._may_contain_mask = isinstance(self._env.observation_space, gymnasium.spaces.Dict)
        self._step_count = 0
        self._observation: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._env.close()

    def _read_state(self, observation: Any, info: dict[str, Any], done: bool) -> State:
        layout = self.layout
        mask = info.get("action_mask")
        if self._may_contain_mask:
            mask = find_action_mask(observation, mask)
        permitted = layout.all_actions if mask is None else parse_action_mask(mask, layout.action_count)
        if not permitted and not done:
            raise InputError(f"gym:{self.name}: action_mask permits no action at observation {observation!r}")
        return State(layout.flatten_observation(observation), permitted or layout.all_actions)

    def reset(self, seed: int | None) -> State:
        self._step_count = 0
        observation, info = self._env.reset(seed=seed)
        if self._has_terms:
            self._observation = deepcopy(observation)
        return self._read_state(observation, info, done=False)

    def _read_rewards(self, reward: Any) -> list[float]:
        rewards = np.asarray(reward, np.float64)
        values: list[float] = rewards.tolist() if rewards.ndim == 1 else rewards.ravel().tolist()
        if rewards.shape != self.reward_shape or not math.hypot(*values) <= MAX_MAGNITUDE:  # NaN fails too
            expected = (
                f"{self.reward_shape[0]} finite numbers, as in reward_space"
                if self.reward_shape
                else "one finite number, as there is no reward_space"
            )
            raise InputError(f"gym:{self.name}: reward must be {expected}, of magnitude up to 1e15, not {reward!r}")
        return values

    def step(self, action_index: int) -> EnvironmentStep:
        action = self.layout.action_start + action_index
        observation, reward, terminated, truncated, info = result = self._env.step(action)
        done = bool(terminated or truncated)
        self._step_count += 1
        if self._step_count >= self._max_steps and not done:
            raise InputError(
                f"gym:{self.name}: an episode did not end within {self._max_steps:,} steps, so it has no score. "
                f"Pass max_episode_steps, at most {MAX_TIME_LIMIT:,}, to gym_world or to gymnasium.register"
            )
        values = self._read_rewards(reward)
        state = self._read_state(observation, info, done)
        if self._has_terms:
            values = self.terms.compute_values(Transition.create(self._observation, action, result), values)
            self._observation = deepcopy(observation)
        # Positional, because keywords make this call slower, and it runs in every step.
        return EnvironmentStep(state, tuple(values), bool(terminated), bool(truncated))

    def render(self) -> NDArray[np.uint8] | str:
        return capture_picture(self._env)


def _start_episode(env: CheckedEnvironment, trial_seed: int, episode: int) -> State:
    return env.reset(None if episode else trial_seed % 2**32)


def _run_episode(
    env: CheckedEnvironment, select_action: ActionSelector, state: State
) -> Generator[tuple[int, EnvironmentStep]]:
    """Yield each action's index and its result, from `state` to the episode's end."""
    for episode_step in count():
        action = select_action(state, episode_step)
        step = env.step(action)
        yield action, step
        if step.terminated or step.truncated:
            return
        state = step.state


@dataclass(frozen=True, kw_only=True)
class GymSourceEnvironment:
    """The SourceEnvironment of a sampled world."""

    name: str
    factory: CloudpickleWrapper
    terms: Terms
    encoder: StateEncoder

    @property
    def rewards_weight_events(self) -> bool:
        return not self.terms

    @property
    def user_code(self) -> list[Any]:
        return [*self.terms.rewards.values(), *self.terms.metrics.values()]

    def evaluate_policy(self, select_action: ActionSelector, seed: int, episode_count: int) -> NDArray[np.float64]:
        with _evaluation_lock, CheckedEnvironment(self.name, self.factory, self.terms) as env:
            totals = [0.0] * env.event_count
            for episode in range(episode_count):
                steps = _run_episode(env, select_action, _start_episode(env, seed, episode))
                columns = list(zip(*(step.values for _, step in steps), strict=True))[len(self.terms.rewards) :]
                totals = [reduce(add, column, total) for column, total in zip(columns, totals, strict=True)]
        return np.array([total / episode_count for total in totals])

    def get_render_modes(self) -> list[str]:
        with closing(self.factory()) as env:
            return [mode for mode in RENDER_MODES if mode in env.metadata.get("render_modes", ())]

    def render_steps(self, select_action: ActionSelector, seed: int, mode: str) -> Generator[RenderedStep]:
        factory = partial(make_rendering_environment, self.factory.fn, mode)
        with use_headless_drivers(), CheckedEnvironment(self.name, factory, self.terms) as env:
            for episode in count():
                state = _start_episode(env, seed, episode)
                totals = np.zeros(env.event_count)
                yield RenderedStep(
                    picture=env.render(),
                    episode_step=0,
                    observation=state.values,
                    action=None,
                    event_totals=totals,
                )
                for episode_step, (action, step) in enumerate(_run_episode(env, select_action, state), 1):
                    totals = totals + step.values[len(self.terms.rewards) :]
                    yield RenderedStep(
                        picture=env.render(),
                        episode_step=episode_step,
                        observation=step.state.values,
                        action=env.layout.action_start + action,
                        event_totals=totals,
                    )
