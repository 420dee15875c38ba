"""The declaration of an arbiter, and the types of the records that its functions receive."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import FunctionType
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.model.dtypes import FieldTypes, RecordArray, Step, TableLayout
from sim.model.rng import RandomBits
from sim.model.settings import LEARNING_SETTINGS, Setting, resolve_settings
from sim.support.errors import ArbiterError, InputError, prefix_errors
from sim.support.validation import MAX_MAGNITUDE, require_integer, require_known

# An update of about 1 / steps is lost to rounding in a float32 table, which is faster and suffices for short phases.
MAX_FLOAT32_STEPS = 2**20


class ArbiterState(Protocol):
    """One candidate's record. An arbiter extends it with the fields that `Arbiter.declare_fields` returns."""

    rewards: NDArray[np.float32]  # (weight_count,), scaled so that the largest magnitude is 1


class SharedState(Protocol):
    """The read-only record that all candidates of a trial share. It has a field for each learning setting."""

    action_count: int
    train_steps: int
    gamma: float
    alpha: float
    temperature: float
    start_temperature: float
    epsilon: float

    # Only if `Arbiter.shares_q`. All are at a reward of 1.
    q: NDArray[np.float32]  # (row_count, action_count)
    v: NDArray[np.float32]  # (row_count,): the maximum of Q over actions
    regret: NDArray[np.float32]  # (action_count, row_count): V - Q
    cdf: NDArray[np.uint32]  # (row_count, action_count): see `build_sampling_tables`
    guide_table: NDArray[np.uint8]  # (2**GUIDE_BITS, row_count)


# The second parameter is a SharedState, which an arbiter extends with its own settings.
type ActFunction[State] = Callable[[State, Any, Step, RandomBits], int]
type UpdateFunction[State] = Callable[[State, Any, Step], None]
type InitializeFunction = Callable[[RecordArray, TableLayout, Mapping[str, float], np.random.Generator], None]
type ProbabilityFunction = Callable[[NDArray[Any], Mapping[str, float]], NDArray[np.float64]]

RESERVED_SETTING_NAMES = frozenset((*LEARNING_SETTINGS, *SharedState.__annotations__))


@dataclass(frozen=True, kw_only=True)
class Rounds[State = Any]:
    """The parts of a built-in `act` that repeats a round an unpredictable number of times.

    The rollout runs each round for all candidates that need it, which saves a mispredicted branch for each of them.

    Attributes:
        start: Takes the arguments of `act`, and precedes the first round.
        run: `run(arbiter_state, shared_state, step)` returns an action, and whether another round will replace it.
    """

    start: Callable[[State, Any, Step, RandomBits], None]
    run: Callable[[State, Any, Step], tuple[int, bool]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Phase[State = Any]:
    """One stage of a trial, such as an arbiter's training. Its functions are compiled into the rollout.

    Args:
        act: Selects each action, like `Arbiter.act`.
        update: `update(arbiter_state, shared_state, step)` learns from the step that was just taken, from
            `step.state_rows` to `step.next_state_rows`. None only in the test, which does not learn.
        length_setting: The name of the learning setting that gives the number of steps.
        reads_events: Whether `step.event_values` is set. If not, the compiler removes the world's code for it.
        has_learning_curve: Whether `explain` plots the event rates during this phase.
        rounds: The parts of `act`, if it has rounds. Only a built-in arbiter's are used.
    """

    act: ActFunction[State] | None
    update: UpdateFunction[State] | None
    length_setting: str = "train_steps"
    reads_events: bool = True
    has_learning_curve: bool = True
    rounds: Rounds[State] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Arbiter[State = Any]:
    """A method that turns a reward vector into a policy. See docs/arbiters.md for a complete example.

    `State` is the type of a candidate's record.

    Args:
        name: Its name in results: letters, digits, `-` and `_`.
        act: `act(arbiter_state, shared_state, step, random_bits)` returns an index in range(action_count) in the
            scored test, and may set `step.leader`. None selects the world's baseline.
        rounds: The parts of `act`, as in `Phase`.
        summary: A one-line description, for the `settings` command.
        training: The phase that each candidate runs before the test, if any.
        settings: Its own learning settings, by name. They are fields of `shared_state`, like the common ones.
        shares_q: Whether a trial learns the agents' Q tables once, for all candidates.
        weights: What the elements of a reward vector apply to. None if the arbiter takes no rewards.
        allows_negative_rewards: Whether a negative weight is valid. It is not if Q is learnt at a reward of 1, since
            the maximum in Q's target does not commute with a negative factor.
        whole_state: Whether there is one table over the whole state, instead of one for each agent.
        has_sparse_tables: Whether the field `row_indices` gives each state's row in `q` and `visit_counts`.
        declare_fields: `declare_fields(table_layout, dtype)` returns the fields of `State` other than `rewards`, each
            as a type or (type, shape). `dtype` is the float type that is precise enough for the training's length.
        initialize: `initialize(arbiter_states, table_layout, learning, rng)` sets initial values in an array of shape
            (candidate_count,), in which `rewards` is set and all else is zero. It is not compiled.
        get_action_probabilities: `get_action_probabilities(q, learning)` returns the probability of each action in
            the test, when the table that has the row `q` leads. None if no single row determines the action.
        version: The version of the behaviour. Runs of another version cannot be resumed.

    Raises:
        ArbiterError: If an argument has the wrong type or value.
    """

    name: str
    act: ActFunction[State] | None
    rounds: Rounds[State] | None = None
    summary: str = ""
    training: Phase[State] | None = None
    settings: Mapping[str, Setting] = field(default_factory=dict)
    shares_q: bool = False
    weights: Literal["agents", "events"] | None = "agents"
    allows_negative_rewards: bool = False
    whole_state: bool = False
    has_sparse_tables: bool = False
    declare_fields: Callable[[TableLayout, type], FieldTypes] | None = None
    initialize: InitializeFunction | None = None
    get_action_probabilities: ProbabilityFunction | None = None
    version: int = 1

    def __post_init__(self) -> None:
        with prefix_errors(f"arbiter {self.name!r}", ArbiterError):
            self._check_values()
            self._check_settings()
            self._check_functions()

    def _check_values(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w-]{0,63}", self.name)):
            raise InputError("name must be 1 to 64 letters, digits, - and _")
        if self.weights not in ("agents", "events", None):
            raise InputError(f"weights must be 'agents', 'events' or None, not {self.weights!r}")
        if self.shares_q and self.whole_state:
            raise InputError("shares_q and whole_state cannot both be True: the shared Q has a table for each agent")
        require_integer("version", self.version, 1, MAX_MAGNITUDE)

    def _check_settings(self) -> None:
        for name, setting in self.settings.items():
            if not isinstance(setting, Setting):
                raise InputError(f"setting {name!r} must be declared as Setting(default, low, high), not {setting!r}")
            if not str(name).isidentifier() or name in RESERVED_SETTING_NAMES:
                reserved_names = ", ".join(sorted(RESERVED_SETTING_NAMES))
                raise InputError(f"the name of setting {name!r} must be an identifier other than {reserved_names}")
        resolve_settings("learning", self.learning_settings, {})

    def _check_functions(self) -> None:
        functions: dict[str, Any] = {} if self.act is None else {"act": self.act}
        if self.training is not None:
            if not isinstance(self.training, Phase):
                raise InputError(f"training must be Phase(act=..., update=...), not {self.training!r}")
            integer_settings = [name for name, setting in self.learning_settings.items() if setting.is_integer]
            require_known("length_setting", [self.training.length_setting], integer_settings)
            functions |= {"training.act": self.training.act, "training.update": self.training.update}
        for name, function in functions.items():
            if not isinstance(function, FunctionType):
                raise InputError(f"{name} must be a plain function, without decorators, not {function!r}")

    @cached_property
    def test(self) -> Phase[State]:
        """The final phase, which does not learn and is the only one that is scored."""
        return Phase(act=self.act, update=None, length_setting="test_steps", rounds=self.rounds)

    @property
    def learning_settings(self) -> dict[str, Setting]:
        """The common learning settings, and then its own."""
        return {**LEARNING_SETTINGS, **self.settings}

    @property
    def compiled_functions(self) -> list[Any]:
        return [self.act, *((self.training.act, self.training.update) if self.training else ())]


def select_table_dtype(step_count: float) -> type:
    """Return the dtype of tables that are updated for `step_count` steps."""
    return np.float32 if step_count <= MAX_FLOAT32_STEPS else np.float64


def declare_state_table(table_layout: TableLayout, dtype: type) -> tuple[type, tuple[int, ...]]:
    """Return the type of a field with shape (row_count,)."""
    return dtype, (table_layout.row_count,)


def declare_action_table(table_layout: TableLayout, dtype: type) -> tuple[type, tuple[int, ...]]:
    """Return the type of a field with shape (row_count, action_count)."""
    return dtype, (table_layout.row_count, table_layout.action_count)
