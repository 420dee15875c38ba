"""Reading a CSV of reward vectors, as spreadsheets and people save it."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical
from evolve.core.schema import Schema
from evolve.inputs.ranges import parse_typed_reward
from evolve.storage.files import unescape_formula
from sim.support.errors import InputError
from sim.support.files import MEGABYTE, read_text

MAX_FILE_BYTES = 64 * MEGABYTE
MAX_TITLE_ROW_COUNT = 100
DELIMITERS = ",;\t"
AMBIGUOUS_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# A row with such a label is skipped if it is the sum of the rows above it, and is ambiguous otherwise.
SUMMARY_LABEL = re.compile(r"(?i)((grand|sub)[ -]?)?(totale?s?|sum(m?[ae])?|gesamt|average|avg|mean|median)[ :.]*")


class Header(NamedTuple):
    row_number: int
    delimiter: str
    cells: list[str]


def _normalize_heading(heading: object) -> str:
    return re.sub(r"[\s_]", "", str(heading)).lower()


def match_headings(headings: Iterable[object], schema: Schema) -> list[str | None]:
    """Return the reward that each heading names, by its name or as the paper's r_d, in any case and spacing."""
    aliases = {_normalize_heading(f"r{symbol}"): name for name, symbol in schema.reward_symbols.items()}
    aliases |= {_normalize_heading(f"r{name}"): name for name in schema.reward_names}
    aliases |= {_normalize_heading(name): name for name in schema.reward_names}
    exact_names: dict[object, str | None] = dict.fromkeys(schema.event_names)
    exact_names |= {name: name for name in schema.reward_names}
    return [exact_names.get(heading, aliases.get(_normalize_heading(heading))) for heading in headings]


def find_reward_columns(headings: Sequence[object], schema: Schema) -> dict[str, int]:
    """Return the index of each reward's column."""
    matches = match_headings(headings, schema)
    for name in schema.reward_names:
        if matches.count(name) > 1:
            raise InputError(f"two columns hold the reward of {name}")
        if name not in matches:
            unmatched = [str(heading).strip() for heading, match in zip(headings, matches, strict=True) if not match]
            hint = "".join(f" (is {heading!r} misspelt?)" for heading in get_close_matches(name, unmatched, 1))
            raise InputError(f"there is no column for {name}{hint}; needed: {', '.join(schema.reward_names)}")
    return {name: matches.index(name) for name in schema.reward_names}


def _read_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    return enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1)


def find_header(text: str, match_rewards: Callable[[list[str]], list[str | None]]) -> Header:
    """Return the first row that names the most rewards, under any delimiter."""
    candidates = (
        Header(row_number=row_number, delimiter=delimiter, cells=cells)
        for delimiter in DELIMITERS
        for row_number, cells in islice(_read_rows(text[:MEGABYTE] + "\n", delimiter), MAX_TITLE_ROW_COUNT)
    )
    return max(candidates, key=lambda row: (len(set(match_rewards(row.cells)) - {None}), -row.row_number))


def iterate_rows(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each row below `header` that is not empty, with a cell for each heading."""
    for row_number, row in islice(_read_rows(text, header.delimiter), header.row_number, None):
        cells = [cell.strip() for cell in row]
        if any(cells[len(header.cells) :]):
            raise InputError(f"row {row_number} has more cells than the header: are its decimal commas unquoted?")
        if any(cells):
            yield row_number, cells + [""] * (len(header.cells) - len(cells))


class DecimalMarks:
    """Where a table first has each kind of decimal mark."""

    def __init__(self) -> None:
        self._first_locations: dict[str, str] = {}

    def add_cell(self, cell: str, location: str) -> None:
        mark = "ambiguous" if AMBIGUOUS_THOUSANDS.fullmatch(cell) else next((mark for mark in ",." if mark in cell), "")
        self._first_locations.setdefault(mark, location)

    def require_one_mark(self) -> None:
        first_locations = self._first_locations
        comma_location = first_locations.get(",") or first_locations.get("ambiguous")
        if comma_location and "." in first_locations:
            raise InputError(f"{first_locations['.']} has a decimal point, but {comma_location} has a comma")
        if comma_location and "," not in first_locations:
            raise InputError(f"the comma in {comma_location} could mark decimals or thousands: write it another way")


def _parse_table(text: str, schema: Schema) -> FloatArray:
    header = find_header(text, lambda cells: match_headings(cells, schema))
    columns = find_reward_columns(header.cells, schema)
    choice_names = {name for name, bounds in schema.default_ranges.items() if isinstance(bounds, Categorical)}
    values = array("d")
    marks = DecimalMarks()
    for row_number, cells in iterate_rows(text, header):
        vector = []
        for name, column in columns.items():
            cell = cells[column]
            location = f"row {row_number}, column {name}"
            if name in choice_names:
                vector.append(parse_typed_reward(unescape_formula(cell) or None, name, location, schema))
            else:
                vector.append(parse_typed_reward(cell.replace(",", "."), name, location, schema))
                marks.add_cell(cell, location)
        labels = (cell for index, cell in enumerate(cells) if not choice_names or index not in columns.values())
        summary_label = next(filter(SUMMARY_LABEL.fullmatch, labels), None)
        if summary_label is None:
            values.extend(vector)
        elif not np.allclose(np.reshape(values, (-1, len(columns))).sum(axis=0), vector, rtol=1e-3):
            raise InputError(
                f"row {row_number} is labelled {summary_label!r}: delete it if it is a summary, or rename it"
            )
    marks.require_one_mark()
    if not values:
        raise InputError("there are no rows below the header")
    return np.array(values).reshape(-1, len(columns))


def parse_csv_file[T](path: Path, parse: Callable[[str], T]) -> T:
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return parse(text)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


def read_reward_csv(path: Path, schema: Schema) -> FloatArray:
    return parse_csv_file(path, lambda text: _parse_table(text, schema))
