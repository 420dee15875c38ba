"""The memory layout of a world's declarations. One flat record for each candidate keeps pointers out of the rollout."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.model.rng import RNG_DTYPE, RngState
from sim.model.world import Record, World

RecordArray = NDArray[Any]
FieldTypes = Mapping[str, Any]
"""For each field name, a type or (type, shape)."""
Index = int | np.uint32


class AttributeRecord(np.record):  # type: ignore[misc]
    """A record in which, as in compiled code, a field named `size` or `max` hides NumPy's attribute."""

    def __getattribute__(self, name: str) -> Any:
        if name not in np.void.__getattribute__(self, "dtype").fields:
            return super().__getattribute__(name)
        value = np.void.__getitem__(self, name)
        return np.void.view(value, (AttributeRecord, value.dtype)) if isinstance(value, np.void) else value


def _build_struct_dtype(fields: FieldTypes) -> np.dtype[Any]:
    fields = fields or {"unused": np.uint8}  # numba needs at least one field
    return np.dtype([(name, np.dtype(field_type)) for name, field_type in fields.items()], align=True)


def _build_overlapping_dtype(fields: Mapping[str, Any], **options: int) -> np.dtype[Any]:
    """Return a struct in which each field is given as (type, offset)."""
    formats, offsets = zip(*fields.values(), strict=True)
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, **options}
    dtype: np.dtype[Any] = np.dtype(layout, align=True)
    return dtype


def build_record_dtype(fields: FieldTypes) -> np.dtype[Any]:
    """Return an aligned dtype whose elements expose `fields` as attributes."""
    return np.dtype((AttributeRecord, _build_struct_dtype(fields)))


def create_record(values: Mapping[str, Any]) -> RecordArray:
    """Return an array of one record that holds these numbers and arrays."""
    arrays = {name: np.asarray(value) for name, value in values.items()}
    record = np.zeros(1, build_record_dtype({name: (array.dtype, array.shape) for name, array in arrays.items()}))
    for name, array in arrays.items():
        record[name][0] = array
    return record


@dataclass(frozen=True, eq=False, kw_only=True)
class TableLayout:
    """An arbiter's tables, stacked so that one row index identifies both a table and a state.

    Attributes:
        world: The world that declares the senses.
        senses: For each table, the names of the senses that index it.
    """

    world: World
    senses: Sequence[Sequence[str]]

    @property
    def table_count(self) -> int:
        return len(self.senses)

    @property
    def action_count(self) -> int:
        return len(self.world.actions)

    @cached_property
    def shapes(self) -> list[tuple[int, ...]]:
        """For each table, the sizes of its senses."""
        return [tuple(self.world.sense_sizes[sense] for sense in senses) for senses in self.senses]

    @cached_property
    def sizes(self) -> list[int]:
        """The number of rows of each table."""
        return [math.prod(shape) for shape in self.shapes]

    @cached_property
    def row_count(self) -> int:
        return sum(self.sizes)

    @cached_property
    def first_rows(self) -> NDArray[np.int64]:
        return np.cumsum([0, *self.sizes[:-1]])

    def compute_index_terms(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return (sense_indices, strides), each of shape (term_count, table_count) and padded with zeros.

        A state's row is its table's first row plus the sum of sense value * stride.
        """
        term_count = max(1, *map(len, self.senses))
        sense_indices = np.zeros((term_count, self.table_count), np.int32)
        strides = np.zeros_like(sense_indices)
        for table, (senses, shape) in enumerate(zip(self.senses, self.shapes, strict=True)):
            for term, sense in enumerate(senses):
                sense_indices[term, table] = list(self.world.senses).index(sense)
                strides[term, table] = math.prod(shape[term + 1 :])
        return sense_indices, strides


@cache
def build_table_layout(world: World, whole_state: bool) -> TableLayout:
    """Return the layout of one table over the whole state, or else of one table for each agent."""
    if whole_state:
        return TableLayout(world=world, senses=[list(world.whole_state or world.senses)])
    return TableLayout(world=world, senses=[agent.sees for agent in world.agents.values()])


class Step(Protocol):
    """The fields of a RolloutState that an arbiter sees. It may set only `leader`."""

    state_rows: NDArray[np.uint32]  # each table's row before the step
    next_state_rows: NDArray[np.uint32]  # each table's row after the step
    unit_rewards: NDArray[np.float32 | np.uint8]  # a view of `paid`
    event_values: NDArray[np.float64 | np.uint8]  # a view of `events`
    action: Index
    leader: Index  # the number of agents if there is no leader
    terminated: bool
    episode_step: int
    completed_steps: int  # in completed episodes


class RolloutState(Step, Protocol):
    """One candidate's progress through a phase: a record of `build_rollout_dtype`."""

    step: Step  # a view, which keeps an arbiter out of the state that a built-in world indexes without checks

    # What a world accesses through `Game`.
    state: Record
    senses: Record
    paid: Record
    events: Record
    arrays: Record
    rng: RngState
    baseline_rng: RngState

    # Array views of `state` and `senses`.
    state_bytes: NDArray[np.uint8]
    sense_values: NDArray[np.int32]

    is_waiting: bool  # for the other candidates to end this episode
    completed_episodes: int
    event_totals: NDArray[np.float64]
    leader_counts: NDArray[np.int64]
    action_history: NDArray[np.uint8]  # of this episode, so that a failure can be replayed


@cache
def build_rollout_dtype(world: World, table_count: int, rng_dtype: np.dtype[Any] = RNG_DTYPE) -> np.dtype[Any]:
    """Return the dtype of a RolloutState. Worlds use named fields, and arbiters read the same bytes as arrays."""
    agent_count = len(world.agents)
    event_count = len(world.events)
    state_dtype = _build_struct_dtype(world.state)
    reward_type = np.bool_ if world.binary else np.float32
    event_type = np.bool_ if world.binary else np.float64
    base_dtype = _build_struct_dtype(
        {
            "senses": _build_struct_dtype(dict.fromkeys(world.senses, np.int32)),
            "paid": _build_struct_dtype(dict.fromkeys(world.agents, reward_type)),
            "events": _build_struct_dtype(dict.fromkeys(world.events, event_type)),
            "state_rows": (np.uint32, (table_count,)),
            "next_state_rows": (np.uint32, (table_count,)),
            "action": np.uint32,
            "leader": np.uint32,
            "terminated": np.bool_,
            "is_waiting": np.bool_,
            "rng": rng_dtype,
            "baseline_rng": RNG_DTYPE,
            "episode_step": np.uint32,
            "completed_steps": np.int64,
            "completed_episodes": np.int64,
            "event_totals": (np.float64, (event_count,)),
            "leader_counts": (np.int64, (agent_count + 1,)),
            "state": state_dtype,
            "action_history": (np.uint8, (world.time_limit,)),
        }
    )

    # The remaining fields overlap those above. Each entry of `fields` is (type, offset).
    fields: dict[str, Any] = dict(base_dtype.fields or {})
    array_types = {
        "senses": (np.int32, (len(world.senses),)),
        "paid": (reward_type, (agent_count,)),
        "events": (event_type, (event_count,)),
    }
    fields["arrays"] = (_build_struct_dtype(array_types), 0)
    for view_name, name in {"sense_values": "senses", "unit_rewards": "paid", "event_values": "events"}.items():
        element_type, shape = array_types[name]
        # Arbiters load these into vector registers, which hold booleans as bytes.
        fields[view_name] = ((np.uint8 if element_type is np.bool_ else element_type, shape), fields[name][1])
    fields["state_bytes"] = ((np.uint8, (state_dtype.itemsize,)), fields["state"][1])
    fields["step"] = (_build_overlapping_dtype({name: fields[name] for name in Step.__annotations__}), 0)
    return np.dtype((AttributeRecord, _build_overlapping_dtype(fields, itemsize=base_dtype.itemsize)))


@cache
def build_scene_buffer_dtype(world: World) -> np.dtype[Any]:
    """Return a record in which `named` is a scene, and `data_bytes` is the same memory as an array."""
    scene_dtype = _build_struct_dtype(world.scene)
    fields = {"named": (scene_dtype, 0), "data_bytes": ((np.uint8, (scene_dtype.itemsize,)), 0)}
    return np.dtype((AttributeRecord, _build_overlapping_dtype(fields)))
