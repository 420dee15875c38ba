"""Checks around a user's arbiter, and locating the source line at which it failed.

Its own code is compiled with bounds checks. What remains is what it hands back: the action and the leader, which are
used as indices, and the read-only records. Compiled code has no line numbers, so the failed episode is run again in
the interpreter.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from sim.arbiters import RANDOM
from sim.arbiters.base import Phase, SharedState
from sim.engine.diagnosis import find_user_file, format_compile_error, replay_in_interpreter
from sim.engine.rollout import RolloutArguments, build_rollout
from sim.engine.simulator import Simulator
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray, Step
from sim.model.rng import RandomBits, mix_bits
from sim.model.settings import Setting
from sim.model.validating_records import ValidatingRecord, require_action
from sim.model.world import World
from sim.support.errors import ArbiterError, CompileError, InputError, format_user_error, prefix_errors
from sim.support.user_code import locate_function

COMPILE_ERROR_REPLAY_STEPS = 100


def get_read_only_values(step: Step) -> tuple[Any, ...]:
    return step.action, step.terminated, step.episode_step, step.completed_steps


@cache
def add_checks(phase: Phase, world: World) -> Phase:
    """Return `phase` with functions that raise an error before an invalid value reaches the rollout."""
    act: Any = phase.act
    update: Any = phase.update
    action_count = len(world.actions)
    agent_count = len(world.agents)

    def check_step(step: Step, expected_values: tuple[Any, ...]) -> None:
        if step.leader > agent_count or get_read_only_values(step) != expected_values:
            raise ValueError("step.leader is out of range, or another field of step was set")

    def act_with_checks(arbiter_state: Any, shared_state: SharedState, step: Step, random_bits: RandomBits) -> int:
        read_only_values = get_read_only_values(step)
        action = act(arbiter_state, shared_state, step, random_bits)
        check_step(step, read_only_values)
        if not (0 <= action < action_count and action == int(action)):
            raise ValueError("act must return an index into the world's actions")
        return int(action)

    def update_with_checks(arbiter_state: Any, shared_state: SharedState, step: Step) -> None:
        read_only_values = get_read_only_values(step)
        update(arbiter_state, shared_state, step)
        check_step(step, read_only_values)

    return replace(phase, act=act_with_checks, update=update_with_checks if update else None, rounds=None)


class _ValidatingStep(ValidatingRecord):
    def __setattr__(self, name: str, value: Any) -> None:
        if name != "leader":
            raise InputError(f"step.{name} is read-only: an arbiter may set only step.leader")
        super().__setattr__(name, value)


def _call_and_locate_return(function: Any, arguments: tuple[Any, ...]) -> tuple[Any, str]:
    """Return the result of the call, and the file and line of the statement that returned it."""
    line_numbers = []

    def record_return(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and frame.f_code is function.__code__:
            line_numbers.append(frame.f_lineno)

    previous_profiler = sys.getprofile()
    sys.setprofile(record_return)
    try:
        result = function(*arguments)
    finally:
        sys.setprofile(previous_profiler)
    return result, f"{function.__code__.co_filename}, line {line_numbers[-1]}"


def _add_interpreter_checks(function: Any, world: World, *, returns_action: bool) -> Callable[..., Any]:
    """Return a wrapper of `act` or `update`, for the interpreter, that raises ArbiterError at the faulty line."""
    step_ranges = {"leader": Setting(0, 0, len(world.agents))}

    def call_with_checks(arbiter_state: Any, shared_state: Any, step: Any, *random_bits: RandomBits) -> Any:
        arguments = (
            ValidatingRecord(arbiter_state, "arbiter_state field"),
            ValidatingRecord(shared_state, "shared_state field"),
            _ValidatingStep(step, "step field", step_ranges),
            *random_bits,
        )
        try:
            with np.errstate(over="ignore", divide="raise", invalid="raise"):
                result, location = _call_and_locate_return(function, arguments)
        except Exception as error:
            user_file = find_user_file(error)
            message = format_user_error(error, user_file) if user_file else f"{locate_function(function)}: {error}"
            raise ArbiterError(message) from error
        if not returns_action:
            return None
        with prefix_errors(location, ArbiterError):
            return require_action(function, result, world)

    return call_with_checks


def _copy_lanes(arguments: RolloutArguments, lanes: slice, scenes: slice) -> RolloutArguments:
    return arguments._replace(
        rollout_states=arguments.rollout_states[lanes].copy(),
        arbiter_states=arguments.arbiter_states[lanes].copy(),
        scenes=arguments.scenes[scenes],
    )


def _find_failing_episode(kernel: Callable[..., None], initial: RolloutArguments) -> RolloutArguments | None:
    """Return the arguments that run only the episode that fails, for the first candidate that has one."""
    for lane in range(len(initial.rollout_states)):
        arguments = _copy_lanes(initial, slice(lane, lane + 1), slice(None))
        try:
            kernel(*arguments)
        except Exception:
            completed_episodes = arguments.rollout_states["completed_episodes"][0]
            scene_index = completed_episodes - initial.rollout_states["completed_episodes"][lane]
            arguments = _copy_lanes(initial, slice(lane, lane + 1), slice(scene_index))
            kernel(*arguments)
            return arguments._replace(scenes=initial.scenes[scene_index : scene_index + 1])
    return None


def _locate_arbiter_error(simulator: Simulator, phase: Phase, arguments: RolloutArguments) -> None:
    """Raise ArbiterError if the arbiter fails. `diagnosis` reports a failure of the world."""
    world = simulator.world
    checked_phase = replace(
        phase,
        act=_add_interpreter_checks(phase.act, world, returns_action=True),
        update=_add_interpreter_checks(phase.update, world, returns_action=False) if phase.update else None,
        rounds=None,
    )
    shared_record = arguments.shared_record.view()
    shared_record.flags.writeable = False
    try:
        replay_in_interpreter(simulator, checked_phase, arguments._replace(shared_record=shared_record))
    except ArbiterError:
        raise
    except Exception:
        return


@contextmanager
def translate_arbiter_errors(
    simulator: Simulator, phase: Phase, kernel: Callable[..., None], arguments: RolloutArguments
) -> Iterator[None]:
    """Convert a failure of a user's arbiter in `kernel(*arguments)` to an ArbiterError that cites its file and line."""
    initial = _copy_lanes(arguments, slice(None), slice(None))
    shared_checksum = zlib.crc32(arguments.shared_record.view(np.uint8).data)
    try:
        yield
    except InputError, MemoryError:  # an InputError already cites a line
        raise
    except CompileError as error:  # the interpreter reports a misspelt name more clearly than numba does
        step_limit = int(initial.rollout_states["completed_steps"][0]) + COMPILE_ERROR_REPLAY_STEPS
        first_episode = _copy_lanes(initial, slice(1), slice(1))
        _locate_arbiter_error(simulator, phase, first_episode._replace(step_limit=step_limit))
        if simulator.is_checked:  # raises CompileError again if the fault is the world's
            world_rollout = build_rollout(
                simulator.table_layout, RANDOM.test, is_checked=True, counts_events=True, is_lockstep=False
            )
            world_kernel = get_kernel(world_rollout, initial.arbiter_states.dtype, initial.shared_record.dtype)
            world_kernel(*_copy_lanes(initial, slice(1), slice(0)))
        files = [function.__code__.co_filename for function in (phase.act, phase.update) if function]
        cited_file = next((file for file in files if Path(file).name in str(error.__cause__)), files[0])
        raise ArbiterError(format_compile_error(error.__cause__, cited_file, "the Arbiter")) from error
    except Exception as error:
        if failing_episode := _find_failing_episode(kernel, initial):
            _locate_arbiter_error(simulator, phase, failing_episode)
        if simulator.is_checked:
            raise
        raise ArbiterError(f"arbiter {simulator.arbiter_name!r} ({locate_function(phase.act)}): {error}") from error
    if shared_checksum != zlib.crc32(arguments.shared_record.view(np.uint8).data):
        _locate_arbiter_error(simulator, phase, _copy_lanes(initial, slice(1), slice(1)))
        raise ArbiterError(f"arbiter {simulator.arbiter_name!r} writes to shared_state, which is read-only")


@contextmanager
def translate_selection_errors(
    simulator: Simulator, arbiter_states: RecordArray, shared_record: RecordArray, rollout_states: RecordArray
) -> Iterator[None]:
    """Like `translate_arbiter_errors`, for one call of `act` by a Policy. The call is repeated on the present state."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        act: Any = simulator.arbiter.act
        act_in_interpreter = _add_interpreter_checks(act, simulator.world, returns_action=True)
        rollout_state = rollout_states.copy()[0]
        with np.errstate(over="ignore"):
            random_bits = mix_bits(rollout_state.rng.counter)
        act_in_interpreter(arbiter_states.copy()[0], shared_record.copy()[0], rollout_state.step, random_bits)
        if isinstance(error, CompileError):
            file = act.__code__.co_filename
            raise ArbiterError(format_compile_error(error.__cause__, file, "the Arbiter")) from error
        raise ArbiterError(f"{locate_function(act)}: {error}") from error
