"""Reward vectors, in every form that users supply them."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical
from evolve.core.schema import Schema
from evolve.inputs.config import parse_number
from evolve.inputs.ranges import parse_typed_reward
from evolve.inputs.reward_csv import find_reward_columns, match_headings, read_reward_csv
from evolve.options import RewardsChoice
from evolve.storage.records import Score
from evolve.storage.run import Run
from sim.support.errors import InputError
from sim.support.validation import require_known


def find_run(choice: object) -> Run | None:
    """Return the run that `choice` is or names, if any."""
    if isinstance(choice, str | Path) and Path(choice).is_dir():
        return Run(choice)
    return choice if isinstance(choice, Run) else None


def _parse_rows(values: Any, schema: Schema) -> FloatArray:
    names = schema.reward_names
    rows = np.atleast_2d(np.array(values, object))
    if rows.ndim > 2 or rows.shape[1] != len(names) or not len(rows):
        raise InputError(f"rewards must be {len(names)} numbers, for {', '.join(names)}; not {rows.shape[-1]}")
    descriptions = [f"the reward of {name}" for name in names]
    parse = partial(parse_typed_reward, schema=schema)
    return np.array([list(map(parse, row, names, descriptions, strict=True)) for row in rows])


def _parse_named_values(values: Any, schema: Schema) -> FloatArray:
    """Parse a mapping, a series or a data frame. Only a mapping may not have extra keys."""
    keys = list(values.keys())
    if isinstance(values, Mapping):
        unmatched_keys = [key for key, match in zip(keys, match_headings(keys, schema), strict=True) if not match]
        require_known("agent", unmatched_keys, schema.reward_names)
    columns = [values[keys[index]] for index in find_reward_columns(keys, schema).values()]
    return _parse_rows(np.array(columns, object).T, schema)


def _split_vector(text: str, schema: Schema) -> list[str]:
    cells = re.split(r"\s*,\s*", text.strip(" []()"))
    is_complete = len(cells) == len(schema.reward_names) and not schema.event_names  # a choice may have a space
    return cells if is_complete else re.split(r"\s*[,;\s]\s*", text.strip(" []()"))


def _parse_text(text: str, schema: Schema) -> FloatArray:
    """Parse lists of values, which a slash separates, or read the CSV that `text` names."""
    rows = [_split_vector(part, schema) for part in text.split("/")]
    if any(len(row) != len(schema.reward_names) for row in rows):  # a path, or a choice with a slash
        rows = [_split_vector(text, schema)]
    categoricals = [bounds for bounds in schema.default_ranges.values() if isinstance(bounds, Categorical)]
    is_value = [
        not isinstance(parse_number(word), str) or any(choices.find_index(word) is not None for choices in categoricals)
        for word in rows[0]
    ]
    is_mostly_numeric = 2 * sum(is_value) >= len(is_value)
    if Path(text).is_file() or (Path(text).suffix and not is_mostly_numeric):
        return read_reward_csv(Path(text), schema)
    if not is_mostly_numeric:
        allowed = [*schema.named_rewards, f"{len(schema.reward_names)} numbers", "RUN_DIRECTORY", "FILE.csv"]
        require_known("rewards", [text], allowed)
    return _parse_rows(rows, schema)


def _read_any_form(choice: RewardsChoice, schema: Schema) -> FloatArray:
    if isinstance(choice, str) and choice in schema.named_rewards:
        return _parse_rows(schema.named_rewards[choice], schema)
    if isinstance(choice, Score):
        return _parse_named_values(choice.rewards, schema)
    if run := find_run(choice):
        return _parse_named_values(run.champion.rewards, schema)
    if isinstance(choice, str | Path):
        return _parse_text(str(choice), schema)
    return _parse_named_values(choice, schema) if hasattr(choice, "keys") else _parse_rows(choice, schema)


def read_rewards(choice: RewardsChoice, schema: Schema) -> FloatArray:
    """Return an array of shape (vector_count, reward_count)."""
    rewards = _read_any_form(choice, schema)
    if schema.is_scale_invariant and not (has_agent := rewards.any(axis=1)).all():
        raise InputError(
            f"rewards must not all be 0, which turns every agent off, as in vector {has_agent.argmin() + 1}"
        )
    return rewards
