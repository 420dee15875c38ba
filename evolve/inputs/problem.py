"""From a user's `Problem`, its file or a command's TOML file to an evaluator."""

import logging
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from msgspec.structs import replace as replace_fields

from evolve.calls.executor import read_declaration
from evolve.calls.loading import LOADING_VARIABLE
from evolve.calls.messages import declare_problem
from evolve.calls.process import require_supported_system
from evolve.calls.program import (
    COMMAND_FIELDS,
    Program,
    create_command_program,
    create_file_program,
    create_object_program,
    list_command_fields,
)
from evolve.core.limits import MAX_REWARD_COUNT
from evolve.evaluation.problem import ProblemEvaluator
from evolve.inputs.config import is_toml_file, parse_number, read_toml
from evolve.inputs.ranges import parse_declared_range, parse_typed_reward
from evolve.options import ProblemChoice
from evolve.storage.records import NAME_PATTERN, ProblemRecord, RangeRecord
from sim.support.errors import CodeRequiredError, InputError, prefix_errors
from sim.support.user_code import is_python_reference, parse_python_reference
from sim.support.validation import RESERVED_COLUMN_NAMES, require_integer, require_known, require_number

logger = logging.getLogger(__name__)

TOML_KEYS = ("command", "name", "rewards", "points", "baseline", "terms")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|\d?>>?(&\d)?|<")


def _flatten_table(name: str, table: object) -> dict[str, Any]:
    """In TOML, a name with a dot, such as Hydra's `env.speed`, makes a nested table."""
    if not isinstance(table, Mapping) or "object" in table:
        raise InputError(f"{name} must be a table or dict by name, not {table!r}")
    entries: dict[str, Any] = {}
    for key, value in table.items():
        is_nested = isinstance(value, Mapping) and not value.keys() & {"integer", "choices", "object"}
        nested = _flatten_table(name, value) if is_nested else {}
        entries |= {f"{key}.{inner_key}": item for inner_key, item in nested.items()} or {key: value}
    return entries


def _require_printable(description: str, text: object) -> str:
    if not isinstance(text, str) or not text or not text.isprintable():
        raise InputError(f"{description} must be one line of text, not {text!r}")
    return text


def _create_record(declaration: Mapping[str, Any], program: Program, source: str, default_name: str) -> ProblemRecord:
    rewards, points, terms = (_flatten_table(key, declaration.get(key, {})) for key in ("rewards", "points", "terms"))
    require_integer("the number of rewards", len(rewards), 1, MAX_REWARD_COUNT)
    for name in rewards:
        if not re.match(NAME_PATTERN, name) or name in RESERVED_COLUMN_NAMES:
            raise InputError(
                f"a reward's name must have only letters, digits, spaces and _ . / -, and be none of "
                f"{', '.join(RESERVED_COLUMN_NAMES)}; not {name!r}"
            )
    require_known("reward in terms:", terms, rewards)
    record = ProblemRecord(
        name=_require_printable("name", declaration.get("name") or default_name),
        source=source,
        sha256=program.digest,
        agents=list(rewards),
        ranges={name: RangeRecord.from_range(parse_declared_range(name, value)) for name, value in rewards.items()},
        points={
            _require_printable("a metric in points", name): require_number(f"points.{name}", parse_number(value))
            for name, value in points.items()
        },
        baseline=None,
        timeout=None,
        terms={name: _require_printable(f"the metric of terms.{name}", metric) for name, metric in terms.items()},
    )
    if declaration.get("baseline") is None:
        return record
    baseline = _flatten_table("baseline", declaration["baseline"])
    require_known("reward in baseline:", baseline, rewards)
    if missing_names := [name for name in rewards if name not in baseline]:
        raise InputError(f"baseline must have a value for each reward, and lacks {', '.join(missing_names)}")
    schema = record.schema
    numbers = (parse_typed_reward(baseline[name], name, f"{name} in baseline", schema) for name in rewards)
    values = [
        reward_range.to_value(number)
        for reward_range, number in zip(schema.default_ranges.values(), numbers, strict=True)
    ]
    return replace_fields(record, baseline=values)


def _split_command(command: object) -> tuple[str, ...]:
    if isinstance(command, list) and command and all(isinstance(argument, str) for argument in command):
        return tuple(command)
    if not isinstance(command, str) or not command.strip():
        raise InputError(
            f'command must be text such as "python train.py --seed {{seed}}", before any table, not {command!r}'
        )
    try:
        arguments = shlex.split(command.replace("\\\n", " "))
    except ValueError as error:
        raise InputError(f"command cannot be split into arguments: {error}") from None
    if operator := next(filter(_SHELL_OPERATOR.fullmatch, arguments), None):
        raise InputError(f"command runs without a shell, so it cannot have {operator!r}: move that to a script")
    if re.match(r"\w+=", arguments[0]):
        raise InputError(f"command runs without a shell: to set a variable, start it with `env {arguments[0]}`")
    return tuple(arguments)


def _require_fields(command: tuple[str, ...], reward_names: list[str]) -> None:
    fields = list_command_fields(command)
    if conflicts := [name for name in reward_names if name in COMMAND_FIELDS]:
        raise InputError(f"a reward cannot be named {conflicts[0]}, which is a field of the command: rename it")
    require_known("field in command (write a literal brace twice):", fields, [*reward_names, *COMMAND_FIELDS])
    if unused_names := [name for name in reward_names if name not in fields]:
        raise InputError(f"command has no {{{unused_names[0]}}}, so that reward would have no effect")
    if "seed" not in fields:
        logger.warning("The command has no {seed}. Its trials differ only if it draws a seed itself.")


def _load_command(path: Path) -> ProblemEvaluator:
    declaration = read_toml(path)
    with prefix_errors(path):
        require_known("key", declaration, TOML_KEYS)
        program = create_command_program(path, _split_command(declaration.get("command")))
        record = _create_record(declaration, program, path.name, path.stem)
        _require_fields(program.command, record.agents)
    return ProblemEvaluator(program=program, record=record)


def load_problem(choice: ProblemChoice) -> ProblemEvaluator:
    """Return the evaluator of a `Problem`, of `FILE.py[:name]` or of `FILE.toml`."""
    require_supported_system()
    if LOADING_VARIABLE in os.environ:
        raise InputError('each call imports this file, so start the run under `if __name__ == "__main__":`')
    if is_toml_file(choice):
        return _load_command(Path(choice))
    if is_python_reference(choice):
        path, attribute = parse_python_reference(choice, "problem")
        program = create_file_program(path, attribute)
        declaration = read_declaration(program)
        suffix = "" if attribute == "problem" else f":{attribute}"
        source, name = path.name + suffix, path.stem + suffix
    elif isinstance(choice, str | PurePath):
        raise InputError(f"problem must be FILE.py, FILE.py:name or FILE.toml, not {str(choice)!r}")
    else:
        try:
            declaration = declare_problem(choice)
        except TypeError as error:
            raise InputError(str(error)) from None
        program = create_object_program(choice.evaluate)
        source = program.display_path if is_python_reference(program.display_path) else "problem.py"
        name = source.removesuffix(".py")
    program = replace(program, reuse_process=bool(declaration["reuse_process"]))
    return ProblemEvaluator(program=program, record=_create_record(declaration, program, source, name))


def restore_problem(stored: ProblemRecord, choice: ProblemChoice | None) -> ProblemEvaluator:
    """Load `choice` as the problem of a stored result, or raise CodeRequiredError if it is None."""
    if choice is None:
        raise CodeRequiredError(f"this run's problem is code: if you trust it, name it with --problem {stored.source}")
    return load_problem(choice).with_timeout(stored.timeout)
