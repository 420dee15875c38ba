"""What a call's process and the run exchange, as JSON values. Both sides import this module, so it loads no library."""

import re
from collections.abc import Mapping
from typing import Any

from evolve.core.problem import Problem
from evolve.core.ranges import Categorical, Integer

MAX_METRIC_VALUE = 1e100  # so that sums of squares stay finite


def _convert_number(value: Any) -> float:
    """Return the one number in `value`, which may be a tensor, or an array or tuple with one element."""
    try:
        return float(value)
    except TypeError:
        (element,) = value
        return _convert_number(element)


def convert_metrics(result: Mapping[Any, Any]) -> dict[str, float | None]:
    """Return the entries of `result` that are numbers, with None for a number that is not finite."""
    metrics = {}
    for key, value in result.items():
        try:
            number = _convert_number("nan" if value is None else value)
        except Exception:  # each library has its own error for a value that is no number
            continue
        name = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", " ", str(key))
        metrics[name] = number if abs(number) <= MAX_METRIC_VALUE else None
    return metrics


def _convert_declaration(value: Any) -> Any:
    """Return `value` in the form that it has in a problem's TOML file."""
    if isinstance(value, Categorical):
        return {"choices": _convert_declaration(value.choices)}
    if isinstance(value, Integer):
        return {"integer": _convert_declaration([value.low, value.high, *filter(None, [value.requested_scale])])}
    if isinstance(value, Mapping):
        return {str(key): _convert_declaration(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_declaration, value))
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if value is None or isinstance(value, str | int | float) else {"object": repr(value)}


def declare_problem(problem: object) -> dict[str, Any]:
    """Return the fields of `problem` other than `evaluate`.

    Raises:
        TypeError: If it is not a `Problem` with a function.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"problem must be an evolve.Problem, not {type(problem).__name__}")
    if not callable(problem.evaluate):
        raise TypeError(f"evaluate must be a function, not {problem.evaluate!r}")
    return {name: _convert_declaration(value) for name, value in vars(problem).items() if name != "evaluate"}
