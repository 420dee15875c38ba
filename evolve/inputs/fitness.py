"""Loading the fitness function that a user names."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evolve.core.schema import Schema
from evolve.inputs.config import is_toml_file, parse_number, read_toml
from evolve.options import FitnessChoice
from evolve.storage.records import FitnessRecord
from fitness import BUILTIN_FITNESSES, Fitness, FitnessError, Function, MissingRateError, Points
from sim.support.errors import CodeRequiredError, InputError, format_user_error, prefix_errors
from sim.support.user_code import CodeReference, is_python_reference
from sim.support.validation import require_known, require_number

logger = logging.getLogger(__name__)

NO_POINTS = Points("", {})
_INLINE_POINTS = re.compile(r"(?P<name>.+)=(?P<terms>[^=]+:[^=:]+)")  # NAME=EVENT:POINTS,EVENT:POINTS


class EventRates(dict[str, float]):
    """One trial's rates, as `events["dirt_picked"]` or `events.dirt_picked`. A misspelt name is always an error."""

    def __missing__(self, name: str) -> Any:
        require_known("event", [name], self)

    def __getattr__(self, name: str) -> float:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def get(self, name: str, default: Any = None) -> float:
        return self[name]


class CallMetrics(EventRates):
    """One call's finite metrics. Reading any other fails the call, unless `get` has a default for it."""

    def __missing__(self, name: str) -> Any:
        raise MissingRateError(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if default is None or name in self else default


@dataclass(frozen=True)
class _UserFitnessAdapter:
    """Calls a user's function with `EventRates`, and reports its exceptions with their line."""

    reference: CodeReference
    rates_class: type[EventRates]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reference, self.rates_class)

    @cached_property
    def _function(self) -> Any:
        return self.reference.load()

    def __call__(self, rates: dict[str, float]) -> object:
        try:
            return self._function(self.rates_class(rates))
        except MissingRateError:
            raise
        except Exception as error:
            location = format_user_error(error, self.reference.file or self.reference.name)
            raise FitnessError(f"the fitness function failed: {location}") from error


def _load_function(choice: FitnessChoice, schema: Schema) -> Function:
    reference = CodeReference.create(choice, default_attribute="fitness")
    if not callable(function := reference.load()):
        raise InputError(f"fitness {reference.name} must be a function, not {type(function).__name__}")
    return Function(
        reference.name,
        _UserFitnessAdapter(reference, EventRates if schema.event_names else CallMetrics),
        reference.digest,
    )


def override_points(base: Fitness, name: str, points: object, schema: Schema) -> Points:
    """Return `base` with some of its points replaced, under a new name."""
    if not isinstance(base, Points):
        raise InputError(f"fitness {base.name} is Python code, and has no points to change")
    if not isinstance(points, Mapping):
        raise InputError(f"points must be a table of event names and numbers, not {points!r}")
    numbers = {event: require_number(f"points.{event}", parse_number(value)) for event, value in points.items()}
    fitness = base.with_points(name, numbers)
    schema.require_events(fitness.points)
    return fitness


def _load_named_points(name: str, schema: Schema) -> Points:
    applicable_names = [
        builtin.name for builtin in BUILTIN_FITNESSES.values() if set(builtin.points) <= set(schema.event_names)
    ]
    if name == "default":
        if not isinstance(schema.default_points, str):
            return Points("default", schema.default_points)
        require_known(f"fitness for the points of {schema.name}", [schema.default_points], applicable_names)
        return BUILTIN_FITNESSES[schema.default_points]
    similar_files = [path.name for path in Path().glob("*.toml") if path.stem == name]
    allowed = [*applicable_names, *similar_files, "default", "FILE.toml", "FILE.py:function"]
    require_known(f"{schema.name} fitness", [name], allowed)
    return BUILTIN_FITNESSES[name]


def _load_points_file(path: Path, schema: Schema) -> Points:
    content = read_toml(path)
    with prefix_errors(path):
        require_known("key", content, ["base", "points"])
        points = content.get("points", {})
        if isinstance(points, dict) and "base" in points and "base" not in schema.event_names:
            raise InputError("the base line must come before [points]")
        base = _load_named_points(str(content["base"]), schema) if "base" in content else NO_POINTS
        fitness = override_points(base, path.stem, points, schema)
        if not fitness.points:
            raise InputError("it needs a base, or a [points] table")
    return fitness


def load_fitness(choice: FitnessChoice, schema: Schema) -> Fitness:
    if isinstance(choice, Function):
        return choice
    if isinstance(choice, Points):
        return override_points(NO_POINTS, choice.name, choice.points, schema)
    if isinstance(choice, Mapping):
        return override_points(NO_POINTS, "points", choice, schema)
    if callable(choice) or is_python_reference(choice):
        return _load_function(choice, schema)
    if is_toml_file(choice):
        return _load_points_file(Path(choice), schema)
    if match := _INLINE_POINTS.fullmatch(str(choice)):
        points = {event: weight for event, _, weight in (term.rpartition(":") for term in match["terms"].split(","))}
        return override_points(NO_POINTS, match["name"], points, schema)
    return _load_named_points(str(choice), schema)


def _is_bare_name(choice: FitnessChoice) -> bool:
    is_file = is_python_reference(choice) or is_toml_file(choice) or _INLINE_POINTS.fullmatch(str(choice))
    return isinstance(choice, str) and choice != "default" and not is_file


def load_objective(choice: FitnessChoice, schema: Schema, main_fitness: Fitness) -> Fitness:
    """Load a fitness function or an event. A bare event is maximized, unless `main_fitness` penalizes it."""
    direction, _, event = str(choice).rpartition(":")
    is_event = choice in schema.event_names or (not schema.event_names and _is_bare_name(choice))
    if direction not in ("min", "max") and not is_event:
        return load_fitness(choice, schema)
    if not direction:
        direction = "min" if isinstance(main_fitness, Points) and main_fitness.points.get(event, 0) < 0 else "max"
    return override_points(NO_POINTS, f"{direction}:{event}", {event: 1 if direction == "max" else -1}, schema)


def _get_function_name(fitness_name: str) -> str:
    """Return `score` for `mine.py:score #2`, since the file may have been renamed."""
    return fitness_name.rpartition(":")[2].partition(" #")[0]


def restore_fitness(record: FitnessRecord, trusted_code: Iterable[Fitness], warn_if_edited: bool = False) -> Fitness:
    """Return a stored table of points, or the function in `trusted_code` that matches a stored name.

    Raises:
        CodeRequiredError: If `record` is of Python code, and `trusted_code` has no function of its name.
    """
    if record.points is not None:
        return Points(record.name, record.points)
    matches = [
        function
        for function in trusted_code
        if isinstance(function, Function) and _get_function_name(function.name) == _get_function_name(record.name)
    ]
    if not matches:
        raise CodeRequiredError.create("fitness", record.name)
    match = max(matches, key=lambda function: (function.digest == record.sha256, function.name == record.name))
    if warn_if_edited and match.digest != record.sha256:
        logger.warning("Fitness %s has changed since the run.", match.name)
    return replace(match, name=record.name)
