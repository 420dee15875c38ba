"""Checks that an environment's spaces fit a table, and their layout as plain data."""

import math
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sim.model.observations import SpaceLayout
from sim.model.world import MAX_ACTIONS, MAX_AGENTS
from sim.support.errors import InputError

MAX_COLUMNS = 4096
Space = spaces.Space[Any]


def _iterate_leaves(space: Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Space]]:
    """Yield each non-composite space with its path, in the order that `gymnasium.spaces.flatten` uses."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, subspace in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _iterate_leaves(subspace, (*path, key))
    else:
        yield path, space


def _is_discrete(space: Space) -> bool:
    is_integer_box = isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub"
    return is_integer_box or isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def create_layout(name: str, env: gymnasium.Env[Any, Any]) -> SpaceLayout:
    """Return the layout of `env`'s spaces, or raise InputError if a table cannot represent them."""
    leaves = dict(_iterate_leaves(env.observation_space))
    action_space = env.action_space
    unsupported = [space for space in leaves.values() if not _is_discrete(space)]
    if unsupported or not isinstance(action_space, spaces.Discrete):
        raise InputError(
            f"gym:{name} has a continuous or compound {type([*unsupported, action_space][0]).__name__} space, and "
            "tables need Discrete actions and discrete observations (integer Box, Discrete, Dict). To tune the rewards "
            "of your own learner in this environment, use evolve.Problem: see docs/problems.md"
        )
    if not 2 <= action_space.n <= MAX_ACTIONS:
        raise InputError(f"gym:{name} must have from 2 to {MAX_ACTIONS} actions, not {action_space.n}")

    shapes = {path: space.shape or () for path, space in leaves.items()}
    column_count = sum(map(math.prod, shapes.values()))
    if not 1 <= column_count <= MAX_COLUMNS:
        raise InputError(
            f"gym:{name} has {column_count:,} values in an observation, and tables need from 1 to {MAX_COLUMNS:,}: "
            "reduce an image to a few discrete features with a wrapper"
        )
    column_names = [
        "observation" + "".join(f"[{key!r}]" for key in (*path, *index))
        for path, shape in shapes.items()
        for index in np.ndindex(shape)
    ]
    return SpaceLayout(
        paths=list(leaves),
        first_ndim=len(next(iter(shapes.values()))),
        column_names=column_names,
        action_start=int(action_space.start),
        action_count=int(action_space.n),
    )


def get_reward_shape(name: str, env: gymnasium.Env[Any, Any]) -> tuple[int, ...]:
    """Return the shape of the outermost `reward_space`, which a wrapper may declare, or () if there is none."""
    if not env.has_wrapper_attr("reward_space"):
        return ()
    shape = getattr(env.get_wrapper_attr("reward_space"), "shape", None)
    if shape is None or len(shape) != 1 or not 2 <= shape[0] <= MAX_AGENTS:
        raise InputError(f"gym:{name}: reward_space must have shape (n,) with n from 2 to {MAX_AGENTS}, not {shape}")
    return (int(shape[0]),)
