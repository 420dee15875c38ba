"""A world, an arbiter and their settings: everything that a trial needs but its seed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.arbiters import ArbiterChoice, ArbiterReference, load_arbiter, resolve_arbiter
from sim.arbiters.base import Arbiter, select_table_dtype
from sim.model.dtypes import (
    FieldTypes,
    RecordArray,
    TableLayout,
    build_record_dtype,
    build_rollout_dtype,
    build_table_layout,
    create_record,
)
from sim.model.settings import resolve_settings
from sim.model.world import World
from sim.support.errors import ArbiterError, InputError
from sim.support.files import MEGABYTE
from sim.support.user_code import call_user_function
from sim.support.validation import require_known
from sim.worlds import WorldChoice, WorldReference, load_world, resolve_world

MAX_TABLE_BYTES = 400 * MEGABYTE
MAX_STATE_BYTES = 64 * MEGABYTE
MAX_LANE_COUNT = 8  # more would overflow the L1 cache
MAX_BATCH_BYTES = 32 * MEGABYTE
MAX_SPARSE_BATCH_BYTES = MAX_TABLE_BYTES // 2  # most of it is never touched

# The peak memory of building the shared tables.
SHARED_BYTES_PER_ROW = 530
SHARED_BYTES_PER_Q_VALUE = 56


def _get_arbiter_reference(choice: ArbiterChoice) -> ArbiterReference:
    """A string is always a name, since it may come from a stored file. Pass a user's string to `resolve_arbiter`."""
    return choice if isinstance(choice, str) else resolve_arbiter(choice)


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """A validated configuration. Its pickle is small, since it omits the cached properties.

    Attributes:
        world_reference: Identifies the world on any machine.
        arbiter_reference: Identifies the arbiter on any machine.
        settings: The value of every setting that the world declares.
        learning: The value of every common learning setting, and of the arbiter's own.
        learning_overrides: Those that were given, which also apply under another arbiter.
    """

    world_reference: WorldReference
    arbiter_reference: ArbiterReference
    settings: dict[str, float]
    learning: dict[str, float]
    learning_overrides: dict[str, object] = field(compare=False)

    @classmethod
    def create(
        cls,
        world: WorldChoice = "house",
        arbiter: ArbiterChoice | None = None,
        settings: Mapping[str, object] | None = None,
        learning: Mapping[str, object] | None = None,
    ) -> Simulator:
        """Return a simulator that uses the world's default for whatever is not given.

        Raises:
            InputError: If a name or value is invalid, or the tables would exceed the memory limit.
        """
        world_reference = resolve_world(world)
        declaration = load_world(world_reference)
        arbiter_reference = _get_arbiter_reference(arbiter or declaration.arbiter)
        learning_settings = load_arbiter(arbiter_reference, declaration).learning_settings
        require_known("learning setting", learning or {}, learning_settings)
        simulator = cls(
            world_reference=world_reference,
            arbiter_reference=arbiter_reference,
            settings=resolve_settings(declaration.name, declaration.settings, settings or {}),
            learning={},
            learning_overrides=dict(learning or {}),
        )
        return simulator.with_arbiter(arbiter_reference)

    def with_learning(self, learning: Mapping[str, object]) -> Simulator:
        """Return a validated copy in which these learning settings are changed."""
        simulator = replace(self, learning_overrides={**self.learning_overrides, **learning})
        return simulator.with_arbiter(self.arbiter_reference)

    def with_arbiter(self, choice: ArbiterChoice) -> Simulator:
        """Return a validated copy that uses the chosen arbiter, and its default for each setting that was not given."""
        reference = _get_arbiter_reference(choice)
        arbiter = load_arbiter(reference, self.world)
        declared = arbiter.learning_settings
        overrides = {name: value for name, value in self.learning_overrides.items() if name in declared}
        learning = resolve_settings("learning", declared, self.world.get_learning_defaults(arbiter.name) | overrides)
        simulator = replace(self, arbiter_reference=reference, learning=learning)
        simulator._check_table_memory()
        simulator._check_state_memory()
        return simulator

    def _count_arbiter_bytes(self) -> float:
        """Validate the arbiter's fields, and return their size, which may be too large for a dtype."""
        declared = self._arbiter_fields
        byte_count = 0.0
        try:
            for name, field_type in declared.items():
                element_type, shape = field_type if isinstance(field_type, tuple) else (field_type, ())
                if not name.isidentifier() or name == "rewards" or np.dtype(element_type).kind not in "biuf":
                    raise ValueError(f"{name!r} has type {field_type!r}")
                np.broadcast_shapes(shape)  # raises unless it is a shape
                byte_count += np.dtype(element_type).itemsize * float(np.prod(shape, dtype=float))
        except (AttributeError, TypeError, ValueError) as error:
            raise ArbiterError(
                f"arbiter {self.arbiter_name!r}: declare_fields must map identifiers other than 'rewards' to a "
                f"numeric type or to (type, shape): {error}"
            ) from None
        return byte_count

    def _check_table_memory(self) -> None:
        row_count = self.table_layout.row_count
        byte_count = self._count_arbiter_bytes()
        if self.arbiter.has_sparse_tables:  # the index is not counted, since it leaves most rows untouched
            byte_count -= row_count * np.dtype(np.uint32).itemsize
        if self.arbiter.shares_q:
            byte_count += row_count * (SHARED_BYTES_PER_ROW + len(self.world.actions) * SHARED_BYTES_PER_Q_VALUE)
        if byte_count > MAX_TABLE_BYTES:
            raise InputError(
                f"{self.arbiter_name} would need {byte_count / MEGABYTE:,.0f} MB of tables for {row_count:,} states, "
                f"and the limit is {MAX_TABLE_BYTES // MEGABYTE} MB: give the senses fewer values, or choose another "
                "arbiter"
            )

    def _check_state_memory(self) -> None:
        try:
            sizes = {"state": self.rollout_dtype.itemsize, "scene": self.scene_dtype.itemsize}
        except (TypeError, ValueError) as error:
            raise InputError(f"state and scene must map names to a type or to (type, shape): {error}") from None
        for name, size in sizes.items():
            if size > MAX_STATE_BYTES:
                raise InputError(
                    f"the {name} of world {self.world.name!r} needs {size / MEGABYTE:,.0f} MB, "
                    f"and is limited to {MAX_STATE_BYTES // MEGABYTE} MB"
                )

    def __getstate__(self) -> dict[str, Any]:
        return {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}

    @cached_property
    def world(self) -> World:
        return load_world(self.world_reference)

    @cached_property
    def arbiter(self) -> Arbiter:
        return load_arbiter(self.arbiter_reference, self.world)

    @property
    def arbiter_name(self) -> str:
        return self.arbiter_reference if isinstance(self.arbiter_reference, str) else self.arbiter.name

    @cached_property
    def has_user_arbiter(self) -> bool:
        return not isinstance(self.arbiter_reference, str)

    @property
    def is_checked(self) -> bool:
        """Whether the world's outputs are validated at every step. A named world has none of a user's code."""
        return not isinstance(self.world_reference, str)

    @property
    def table_layout(self) -> TableLayout:
        return build_table_layout(self.world, self.arbiter.whole_state)

    @property
    def weight_names(self) -> list[str]:
        """The names of a reward vector's elements: the agents, the events, or none."""
        if self.arbiter.weights is None:
            return []
        return list(self.world.agents if self.arbiter.weights == "agents" else self.world.events)

    @property
    def _arbiter_fields(self) -> FieldTypes:
        if self.arbiter.declare_fields is None:
            return {}
        dtype = select_table_dtype(self.training_step_count)
        return call_user_function(self.arbiter.declare_fields, self.table_layout, dtype)

    @cached_property
    def arbiter_dtype(self) -> np.dtype[Any]:
        """The dtype of a candidate's ArbiterState."""
        return build_record_dtype({"rewards": (np.float32, (len(self.weight_names) or 1,)), **self._arbiter_fields})

    @property
    def rollout_dtype(self) -> np.dtype[Any]:
        """The dtype of a candidate's RolloutState."""
        return build_rollout_dtype(self.world, self.table_layout.table_count)

    @cached_property
    def scene_dtype(self) -> np.dtype[Any]:
        return build_record_dtype(self.world.scene)

    @cached_property
    def settings_record(self) -> RecordArray:
        """An array whose one element is `game.settings`."""
        return create_record({**self.settings, **self.world.tables})

    @cached_property
    def settings_digest(self) -> bytes:
        """A hash of the world's settings and of its `tables`, whose arrays a user may change between simulators."""
        return hashlib.sha256(self.settings_record.view(np.uint8).data).digest()

    @property
    def lane_count(self) -> int:
        """The number of candidates that one rollout runs in lockstep."""
        lane_bytes = self.arbiter_dtype.itemsize + self.rollout_dtype.itemsize
        max_bytes = MAX_SPARSE_BATCH_BYTES if self.arbiter.has_sparse_tables else MAX_BATCH_BYTES
        return max(1, min(MAX_LANE_COUNT, max_bytes // lane_bytes))

    @property
    def training_step_count(self) -> int:
        """The training steps of one candidate in one trial."""
        training = self.arbiter.training
        return int(self.learning[training.length_setting]) if training else 0

    def estimate_step_count(self, trial_count: int, candidate_count: int) -> int:
        """Return the total steps of these trials, assuming that episodes terminate at half the time limit."""
        shared_steps = self.learning["q_steps"] if self.arbiter.shares_q else 0
        if self.world.episodic:
            test_steps = self.learning["test_episodes"] * self.world.time_limit / 2
        else:
            test_steps = self.learning["test_steps"]
        return int(trial_count * (shared_steps + candidate_count * (self.training_step_count + test_steps)))

    def compute_rates(
        self, event_totals: NDArray[np.float64], step_counts: NDArray[Any], episode_counts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """Return each row of `event_totals` per episode or, if the world is not episodic, per 100 steps."""
        divisors = episode_counts if self.world.episodic else step_counts / 100
        return np.asarray(event_totals / divisors[:, None])
