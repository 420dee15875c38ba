"""From a user's `Problem` to an evaluator."""

import logging
import re
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace

from evolve.core.limits import MAX_REWARD_COUNT
from evolve.core.problem import Problem
from evolve.core.schema import Schema
from evolve.evaluation.function import FunctionEvaluator
from evolve.inputs.options import ProblemChoice
from evolve.inputs.ranges import parse_range, parse_reward
from evolve.storage.records import NAME_PATTERN, RESERVED_COLUMNS, WorldRecord
from sim.support.errors import CodeRequiredError, InputError
from sim.support.fingerprint import hash_user_code
from sim.support.user_code import CodeReference
from sim.support.validation import require_integer, require_known, require_number

logger = logging.getLogger(__name__)


def _create_schema(problem: Problem) -> Schema:
    if not callable(problem.evaluate):
        raise InputError(f"evaluate must be a function, not {problem.evaluate!r}")
    for field_name, value in (("rewards", problem.rewards), ("points", problem.points)):
        if not isinstance(value, Mapping):
            raise InputError(f"{field_name} must be a dict by name, not {value!r}")
    require_integer("the number of rewards", len(problem.rewards), 1, MAX_REWARD_COUNT)
    for name in problem.rewards:
        if not isinstance(name, str) or not re.match(NAME_PATTERN, name) or name in RESERVED_COLUMNS:
            raise InputError(
                f"a reward's name must have only letters, digits, spaces and _ . / -, and be none of "
                f"{', '.join(RESERVED_COLUMNS)}; not {name!r}"
            )
    return Schema(
        name="problem",
        reward_names=tuple(problem.rewards),
        event_names=(),
        default_points={name: require_number(f"points.{name}", value) for name, value in problem.points.items()},
        default_ranges={
            name: parse_range(name, value, allows_negative=True) for name, value in problem.rewards.items()
        },
        allows_negative_rewards=True,
        is_scale_invariant=False,
    )


def _parse_baseline(problem: Problem) -> list[float] | None:
    if problem.baseline is None:
        return None
    if not isinstance(problem.baseline, Mapping):
        raise InputError(f"baseline must be a dict by name, not {problem.baseline!r}")
    require_known("reward in baseline:", problem.baseline, problem.rewards)
    return [
        parse_reward(problem.baseline.get(name), f"{name} in baseline", allows_negative=True)
        for name in problem.rewards
    ]


def load_problem(choice: ProblemChoice) -> FunctionEvaluator:
    """Return the evaluator of a `Problem` or of its file. Its metrics are unknown until its first calls."""
    reference = CodeReference.create(choice, default_attribute="problem")
    with redirect_stdout(sys.stderr):  # what the file prints is not part of a command's result
        problem = reference.load()
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be an evolve.Problem, not {type(problem).__name__}")
    schema = _create_schema(problem)
    baseline = _parse_baseline(problem)
    return FunctionEvaluator(
        problem=reference,
        digest=reference.digest if reference.source else hash_user_code(problem.evaluate),
        schema=replace(schema, named_rewards={"baseline": baseline} if baseline else {}),
        baseline_rewards=baseline,
        timeout=None,
    )


def restore_problem(stored: WorldRecord, choice: ProblemChoice | None, must_match: bool) -> FunctionEvaluator:
    """Load `choice` as the problem of a stored run.

    Calls are too expensive to repeat as a check, so under `must_match` any edit is refused once a call has succeeded.

    Raises:
        CodeRequiredError: If `choice` is None.
    """
    if choice is None:
        raise CodeRequiredError(
            f"this run's problem is Python code: if you trust it, name it with --problem {stored.source}"
        )
    evaluator = load_problem(choice)
    if list(evaluator.schema.reward_names) != stored.agents:
        raise InputError(f"problem must have the rewards {stored.agents}, not {list(evaluator.schema.reward_names)}")
    if evaluator.digest != stored.sha256 and stored.events:
        if must_match:
            raise InputError(f"{evaluator.name} has changed since the run: restore it, or begin a new run with --start")
        logger.warning("%s has changed since the run.", evaluator.name)
    return evaluator
