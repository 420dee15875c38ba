"""Validating options, and merging them with a config file's."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, cast

from evolve.core.limits import MAX_JOB_COUNT, MAX_SWEEP_LENGTH
from evolve.options import ALL_OPTIONS, Option, get_declared_options
from sim.support.errors import InputError, prefix_errors
from sim.support.files import read_text
from sim.support.user_code import is_python_reference
from sim.support.validation import require_integer, require_known, require_number


def parse_number(value: Any) -> Any:
    """Return the number that `value` spells. Anything else is returned unchanged, for a later check to report."""
    if isinstance(value, str):
        for number_type in (int, float):
            with suppress(ValueError):
                return number_type(value)
    return value


def is_toml_file(value: object) -> bool:
    return isinstance(value, str | PurePath) and str(value).lower().endswith(".toml")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'{path} is not valid TOML: {error}. Write numbers as 0.5, and text in "quotes"') from None


def _require_type(name: str, value: Any, expected_type: Any, description: str) -> Any:
    if not isinstance(value, expected_type):
        raise InputError(f"{name} must be {description}, not {value!r}")
    return value


def _split_choices(choices: Iterable[Any]) -> list[Any]:
    """Split names that commas join, and drop repeats. The name of an existing file may contain a comma."""
    parts: list[Any] = []
    for choice in choices:
        is_file = is_python_reference(choice) and Path(re.sub(r":\w*\Z", "", str(choice))).is_file()
        is_joined = isinstance(choice, str) and not is_file
        parts += choice.split(",") if is_joined else [choice]
    return [part for index, part in enumerate(parts) if part not in parts[:index]]


def _parse_device(device: object) -> str:
    text = str(device).strip()
    if not re.fullmatch(r"\d+(,\d+)*|(GPU|MIG)-[\w/-]+", text):
        raise InputError(f"each of devices must be a GPU's index or UUID, as in 0,1,2,3, not {text!r}")
    return text


def _parse_option(name: str, option: Option, value: Any) -> Any:
    match option.kind:
        case "list" if name in ("arbiters", "searches") and isinstance(value, str | list | tuple):
            return _split_choices([value] if isinstance(value, str) else value)
        case range(start=start, stop=stop):
            return require_integer(name, parse_number(value), start, stop - 1)
        case "number":
            return require_number(name, parse_number(value))
        case "seconds":
            return require_number(name, parse_number(value), low=0)
        case "jobs":
            if parse_number(value) == 0:
                raise InputError(f"{name} must be a number of parallel jobs, or -1 for all cores, not 0")
            return require_integer(name, parse_number(value), -MAX_JOB_COUNT, MAX_JOB_COUNT)
        case "devices":
            devices = (
                str(value).split(",")
                if isinstance(value, str | int)
                else _require_type(name, value, Iterable, "a list")
            )
            return [_parse_device(device) for device in devices] or [_parse_device("")]
        case "list":
            return list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
        case "text":
            return _require_type(name, value, str | os.PathLike, "text")
        case "flag":
            return _require_type(name, value, bool, "true or false")
        case "pairs":
            return _require_type(name, value, Mapping, "a table of names and values")
    return value


def _resolve_relative_path(directory: Path, option: Option, value: Any) -> Any:
    """Return `value` relative to `directory` if it is a path, and not a name or numbers."""
    if isinstance(value, list):
        return [_resolve_relative_path(directory, option, item) for item in value]
    if not option.path or not isinstance(value, str):
        return value
    is_file = is_python_reference(value) or value.lower().endswith((".toml", ".csv"))
    is_run = option.path == "run" and ((directory / value).exists() or re.match(r"[^\d,]*/", value))
    return str(directory / value) if is_file or is_run or option.path == "always" else value


def _flatten_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert {"house": {"size": 8}} to {"house.size": 8}."""
    flat_settings: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat_settings |= {f"{key}.{name}": setting for name, setting in value.items()}
        else:
            flat_settings[str(key)] = value
    return flat_settings


def _read_config(path: Path) -> dict[str, Any]:
    """Keys are options, and other tables are settings. One file can hold the options of every command."""
    declarations = {name: option for name, option in ALL_OPTIONS.items() if name not in ("config", "settings")}
    content = read_toml(path)
    options: dict[str, Any] = {}
    with prefix_errors(path):
        for key, value in content.items():
            name = key.replace("-", "_")
            if isinstance(value, dict) and name not in declarations:
                options.setdefault("settings", {}).update(_flatten_settings({key: value}))
                continue
            require_known("option", [name], declarations)
            value = _resolve_relative_path(path.parent, declarations[name], value)
            options[name] = _parse_option(name, declarations[name], value)
    return options


def resolve_options[T](options_type: type[T], raw_options: Mapping[str, Any]) -> T:
    """Validate the options that are not None, and add the config file's. Options passed directly take precedence."""
    declarations = get_declared_options(cast(type, options_type))
    require_known("option", raw_options, declarations)
    options = {
        name: _parse_option(name, declarations[name], value) for name, value in raw_options.items() if value is not None
    }
    if "settings" in options:
        options["settings"] = _flatten_settings(options["settings"])
    config = _read_config(Path(options.pop("config"))) if "config" in options else {}
    for name in config.keys() & declarations.keys():
        if declarations[name].kind == "pairs" and name != "sweep":
            options[name] = {**config[name], **options.get(name, {})}
        else:
            options.setdefault(name, config[name])
    return cast(T, options)


def parse_sweep(sweep: Mapping[str, str | float | Sequence[float]]) -> tuple[str, list[float]]:
    """Return the one name that is swept, and its distinct values."""
    if len(sweep) != 1:
        raise InputError(f"sweep takes one name, as in plug_arrived=0,0.1,1, not {len(sweep)}")
    ((name, raw_values),) = sweep.items()
    if isinstance(raw_values, str):
        values = [parse_number(value) for value in raw_values.split(",")]
    else:
        values = list(map(parse_number, raw_values)) if isinstance(raw_values, Iterable) else [raw_values]
    require_integer("the number of swept values", len(values), 1, MAX_SWEEP_LENGTH)
    for value in values:
        require_number(f"each value of {name}", value)
    return name, list(dict.fromkeys(values))


def refuse_problem_options(options: Iterable[str]) -> None:
    """Raise InputError if `options`, which are a world's, have one that needs a problem."""
    for name in options:
        if name in ALL_OPTIONS and ALL_OPTIONS[name].needs_problem:
            remedy = ": use generations or time_limit" if name in ("budget", "timeout") else ""
            raise InputError(f"{name} applies to the calls of a --problem, and a world makes none{remedy}")
