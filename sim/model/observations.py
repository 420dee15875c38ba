"""Conversion of a source environment's observations and action masks. It is plain data, and needs no Gymnasium."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from sim.support.errors import InputError

Actions = tuple[int, ...]
"""Action indices, from 0, in ascending order."""


class State(NamedTuple):
    """A flattened observation, and the actions that its `action_mask` permits."""

    values: tuple[int, ...]
    permitted: Actions


def parse_action_mask(action_mask: Any, action_count: int) -> Actions:
    """Return the indices that `action_mask` permits, which may be none."""
    mask = np.asarray(action_mask)
    if mask.shape != (action_count,) or mask.dtype.kind not in "biuf" or not set(mask.tolist()) <= {0, 1}:
        raise InputError(f"action_mask must have a 0 or 1 for each of {action_count} actions, not {action_mask!r}")
    return tuple(np.flatnonzero(mask).tolist())


def resolve_action(action: int, permitted: Actions) -> int:
    """Return the action that `action` stands for: in the model, a masked action is an alias of a permitted one."""
    if action in permitted:
        return action
    masked_index = action - sum(other < action for other in permitted)
    return permitted[masked_index % len(permitted)]


@dataclass(frozen=True, kw_only=True)
class SpaceLayout:
    """An environment's spaces. `paths` has the keys that lead to each array or number in an observation."""

    paths: Sequence[Sequence[Any]]
    first_ndim: int  # of the array at paths[0]
    column_names: Sequence[str]
    action_start: int
    action_count: int

    @cached_property
    def all_actions(self) -> Actions:
        return tuple(range(self.action_count))

    def flatten_observation(self, observation: Any) -> tuple[int, ...]:
        """Return a copy of the observation's integers, in the order of the space."""
        values: list[int] = []
        try:
            for path in self.paths:
                part = np.asarray(reduce(getitem, path, observation) if path else observation)
                if part.dtype.kind != "i":
                    if part.dtype.kind not in "bu" and not np.all(np.isfinite(part) & (part == np.floor(part))):
                        break
                    part = part.astype(np.int64)
                values += part.tolist() if part.ndim == 1 else part.ravel().tolist()
        except LookupError, TypeError, ValueError:
            values = []
        if len(values) != len(self.column_names):
            raise InputError(
                f"observation must match observation_space, with {len(self.column_names)} integers, not {observation!r}"
            )
        return tuple(values)


def _get_batch_element(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _get_batch_element(value, index) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(_get_batch_element(value, index) for value in batch)
    return batch[index]


def _find_shape(observation: Any, path: Sequence[Any]) -> tuple[int, ...] | None:
    try:
        return tuple(np.shape(reduce(getitem, path, observation)))
    except LookupError, TypeError, ValueError:
        return None


def split_batch(observation: Any, path: Sequence[Any], ndim: int) -> list[Any] | None:
    """Return the observations in a batch, or None if `observation` is not one.

    A batch is a sequence of observations or, as from a vector environment, a dict or tuple of arrays with a leading
    axis. A single observation has an array of `ndim` dimensions at `path`.
    """
    if path and isinstance(observation, Mapping | tuple):
        shape = _find_shape(observation, path)
        if shape is None or len(shape) != ndim + 1:
            return None
        try:
            return [_get_batch_element(observation, index) for index in range(shape[0])]
        except LookupError, TypeError:
            raise InputError(f"each array in a batch must have length {shape[0]}, not {observation!r}") from None
    shape = _find_shape(observation, (0, *path))
    return list(observation) if shape is not None and len(shape) == ndim else None


def find_action_mask(observation: Any, explicit_mask: Any) -> Any:
    """Return `explicit_mask`, or else the `action_mask` entry of a Dict observation, or None."""
    if explicit_mask is None and isinstance(observation, Mapping):
        return observation.get("action_mask")
    return explicit_mask


@dataclass(frozen=True, kw_only=True)
class StateEncoder:
    """Maps states to sense values. Each sense sees its `sense_columns` and the mask, numbered in order of `states`."""

    layout: SpaceLayout
    sense_columns: Sequence[Sequence[int]]
    states: Sequence[State]

    def _project_state(self, state: State) -> list[State]:
        return [
            State(tuple([state.values[column] for column in columns]), state.permitted)
            for columns in self.sense_columns
        ]

    @cached_property
    def sense_indices(self) -> list[dict[State, int]]:
        """For each sense, the value of each projection that was sampled."""
        projections = zip(*map(self._project_state, self.states), strict=True)
        return [{state: index for index, state in enumerate(dict.fromkeys(states))} for states in projections]

    @cached_property
    def _sampled_masks(self) -> dict[tuple[int, ...], Actions]:
        return dict(reversed(self.states))

    def get_sampled_actions(self, values: tuple[int, ...]) -> Actions:
        """Return the actions that were permitted when this observation was first sampled, or all if it never was."""
        return self._sampled_masks.get(values, self.layout.all_actions)

    def encode_state(self, state: State) -> list[int] | None:
        """Return the sense values, or None if a sense's projection of `state` was never sampled."""
        pairs = zip(self.sense_indices, self._project_state(state), strict=True)
        senses = [indices.get(projection, -1) for indices, projection in pairs]
        return None if -1 in senses else senses

    @cached_property
    def encoded_states(self) -> dict[State, list[int] | None]:
        """The sense values of each of `states`."""
        return {state: self.encode_state(state) for state in self.states}

    def find_senses(self, state: State) -> tuple[list[int] | None, Actions]:
        """Return the sense values for `state`, if it has any, and the actions that the model permits there."""
        if senses := self.encoded_states.get(state) or self.encode_state(state):
            return senses, state.permitted
        # The observation may have been sampled with another mask.
        sampled_actions = self.get_sampled_actions(state.values)
        return self.encode_state(State(state.values, sampled_actions)), sampled_actions
