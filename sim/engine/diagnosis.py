"""Locating the source line at which a user's world failed.

Compiled code has no line numbers. But a world is plain Python, and a RolloutState records its episode's actions, so
the failed episode can be replayed in the interpreter, with every store validated.
"""

import linecache
import re
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sim.arbiters import RANDOM
from sim.arbiters.base import Phase
from sim.engine.rollout import RolloutArguments, build_rollout
from sim.engine.simulator import Simulator
from sim.engine.world_functions import (
    build_world_functions,
)
from sim.model.dtypes import RecordArray
from sim.model.rng import Seed
from sim.support.errors import CompileError, InputError, WorldError, format_user_error
from sim.support.fingerprint import is_library_module, is_sim_module

MAX_CAUSE_LENGTH = 300

# The lines with which numba introduces a nested error report.
_NUMBA_WRAPPER_PREFIXES = (
    "No implementation of function Function(<function",
    ">>>",
    "There are",
    "- Of which",
    "Overload in",
    "With argument",
    "Rejected as",
    "No match",
)


class _Episode(NamedTuple):
    number: int
    actions: Sequence[int]


def replay_in_interpreter(simulator: Simulator, phase: Phase, arguments: RolloutArguments) -> None:
    """Run the rollout of one candidate without compiling it, so that an error has a traceback."""
    rollout = build_rollout.__wrapped__(
        simulator.table_layout,
        phase,
        is_checked=simulator.is_checked,
        counts_events=False,
        is_lockstep=False,
        is_interpreted=True,
    )
    with np.errstate(over="ignore", divide="raise", invalid="raise"):
        rollout(*arguments)


def _replay_episode(simulator: Simulator, seed: Seed, episode: _Episode) -> None:
    """A baseline selects its actions again, since it may have failed after the last of them."""
    phase = simulator.arbiter.test
    if phase.act:
        phase = replace(RANDOM.test, act=lambda _state, _shared, step, _bits: episode.actions[step.episode_step])
    rollout_states = np.zeros(1, simulator.rollout_dtype)
    rollout_states["completed_episodes"] = episode.number
    scenes, settings_record = np.zeros(1, simulator.scene_dtype), simulator.settings_record.copy()
    prepare_scenes = build_world_functions(simulator.world, is_checked=True, is_interpreted=True).prepare_scenes
    with np.errstate(over="ignore", divide="raise", invalid="raise"):
        prepare_scenes(scenes, settings_record, rollout_states["rng"].view(np.recarray), seed, episode.number)
    unused = np.zeros(1, [])
    step_limit = len(episode.actions) + (phase.act is None)
    replay_in_interpreter(
        simulator, phase, RolloutArguments(rollout_states, unused, unused, scenes, settings_record, seed, step_limit)
    )


def find_user_file(error: BaseException) -> str | None:
    """Return the file of the innermost frame of user code, which may be another than that of `step`."""
    user_file = None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        module_name = frame.f_globals.get("__name__")
        if not is_library_module(module_name) and not is_sim_module(module_name):
            user_file = frame.f_code.co_filename
    return user_file


def format_compile_error(error: BaseException | None, file: str, declaration: str = "the World") -> str:
    """Return the cause and line from numba's nested reports, as one line."""
    if isinstance(error, KeyError):  # numba's only report of a store to an undeclared field
        numbered_lines = enumerate(linecache.getlines(file), 1)
        line_numbers = (number for number, line in numbered_lines if re.search(rf"\.{error.args[0]}\b", line))
        return f"{file}, line {next(line_numbers, 1)}: {error} is not declared in {declaration}"

    report = re.sub(r"\x1b\[\d*m", "", str(error))  # without ANSI colour codes
    line_match = re.search(rf"{re.escape(Path(file).name)}(?:\", line | \()(\d+)", report)
    location = f"{file}, line {line_match[1]}" if line_match else file
    lines = [line.strip() for line in report.splitlines() if line.strip() and "Failed in nopython mode" not in line]
    cause = next((line for line in lines if not line.startswith(_NUMBA_WRAPPER_PREFIXES)), "")
    if re.search(r'insertvalue|%"', cause):  # LLVM IR
        cause = "a value does not fit the type that its field is declared with"
    return f"{location}: numba cannot compile this: {cause[:MAX_CAUSE_LENGTH]}"


def _list_episodes(simulator: Simulator, error: Exception, progress: RecordArray | range) -> list[_Episode]:
    """Return the episodes whose replay may reproduce `error`."""
    if isinstance(error, CompileError):  # the interpreter reports a misspelt name more clearly than numba does
        return [_Episode(number=0, actions=[action]) for action in range(len(simulator.world.actions))]
    if isinstance(progress, range):
        return [_Episode(number=number, actions=[]) for number in progress]
    return [
        _Episode(number=int(state.completed_episodes), actions=state.action_history[: state.episode_step].tolist())
        for state in progress
    ]


@contextmanager
def translate_world_errors(simulator: Simulator, seed: Seed, progress: RecordArray | range) -> Iterator[None]:
    """Convert a failure in a user's world to a WorldError that cites the user's file and line.

    Args:
        simulator: The simulator that the block runs.
        seed: The seed of the phase.
        progress: The rollout states that the block advances, or the numbers of the episodes that it prepares.
    """
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        user_file = find_user_file(error)  # only the interpreter leaves frames of user code in a traceback
        if isinstance(error, InputError) and user_file:
            raise WorldError(format_user_error(error, user_file)) from error
        if isinstance(error, InputError) or not simulator.is_checked:
            raise
        step_file = simulator.world.step.__code__.co_filename
        episodes = _list_episodes(simulator, error, progress)
        try:
            for episode in episodes:
                _replay_episode(simulator, seed, episode)
        except Exception as cause:
            raise WorldError(format_user_error(cause, find_user_file(cause) or step_file)) from cause
        if isinstance(error, CompileError):
            raise WorldError(format_compile_error(error.__cause__, step_file)) from error
        raise WorldError(format_user_error(error, step_file)) from error
