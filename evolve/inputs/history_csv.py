"""Reading a table of earlier trainings: Optuna's `trials_dataframe`, a W&B export or a run's candidates.csv."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evolve.core.ranges import Categorical, Value
from evolve.core.schema import Schema
from evolve.inputs.config import parse_number
from evolve.inputs.reward_csv import (
    SUMMARY_LABEL,
    DecimalMarks,
    find_header,
    iterate_rows,
    match_headings,
    parse_csv_file,
)
from evolve.storage.files import unescape_formula
from sim.support.errors import InputError

FAILED_STATES = ("fail", "failed", "crashed")
FINISHED_STATES = ("", "complete", "completed", "finished")
_PARAMETER_PREFIX = re.compile(r"\A(params_|config[./])")
_METRIC_PREFIX = re.compile(r"\A(user_attrs_|summary[./]|metric_|values_(?!\d+\Z))")


class EarlierResult(NamedTuple):
    """A failed training has no metrics."""

    rewards: Mapping[str, Value]
    metrics: Mapping[str, float]
    skip_reason: str = ""


def _match_rewards(headings: Sequence[object], schema: Schema) -> list[str | None]:
    """Prefer `params_speed` to `speed`, which may be a metric, and both to a nested name such as `reward.speed`."""
    names = [str(heading).strip() for heading in headings]
    spellings = (
        [_PARAMETER_PREFIX.sub("", name) if _PARAMETER_PREFIX.match(name) else "" for name in names],
        names,
        ["" if _METRIC_PREFIX.match(name) else name.rpartition(".")[2] for name in names],
    )
    matches: list[str | None] = [None] * len(names)
    for spelling in spellings:
        found = set(matches)
        for index, match in enumerate(match_headings(spelling, schema)):
            if match not in found and matches[index] is None:
                matches[index] = match
    return matches


def _parse_results(text: str, schema: Schema) -> Iterator[EarlierResult]:
    header = find_header(text, lambda cells: _match_rewards(cells, schema))
    matches = _match_rewards(header.cells, schema)
    if duplicates := [name for name in matches if name and matches.count(name) > 1]:
        raise InputError(f"two columns hold the reward {duplicates[0]}")
    headings = [cell.strip() for cell in header.cells]
    state_column = next((index for index, heading in enumerate(headings) if heading.lower() == "state"), None)
    marks = DecimalMarks()
    for row_number, cells in iterate_rows(text, header):
        rewards: dict[str, Value] = {}
        metrics = {}
        for heading, name, cell in zip(headings, matches, cells, strict=False):
            location = f"row {row_number}, column {heading}"
            number = parse_number(cell.replace(",", "."))
            if name and isinstance(schema.default_ranges[name], Categorical):
                rewards[name] = unescape_formula(cell) or None
            elif not isinstance(number, str):
                marks.add_cell(cell, location)
                if name:
                    rewards[name] = number
                elif math.isfinite(number):
                    metrics[_METRIC_PREFIX.sub("", heading)] = float(number)
            elif name and cell not in ("", "-"):
                raise InputError(f"{location} must be a number, not {cell!r}")
            elif not name and cell.lower() in ("true", "false"):
                metrics[_METRIC_PREFIX.sub("", heading)] = float(cell.lower() == "true")
        state = "" if state_column is None else cells[state_column].lower().removeprefix("trialstate.")
        skip_reason = "" if state in (*FAILED_STATES, *FINISHED_STATES) else "unfinished"
        if any(map(SUMMARY_LABEL.fullmatch, cells[:1])):
            skip_reason = "with a summary label"
        elif len(rewards) < len(set(matches) - {None}):
            skip_reason = skip_reason or "without a value for each reward"
        yield EarlierResult(rewards, {} if state in FAILED_STATES else metrics, skip_reason)
    marks.require_one_mark()


def read_history_csv(path: Path, schema: Schema) -> list[EarlierResult]:
    return parse_csv_file(path, lambda text: list(_parse_results(text, schema)))
