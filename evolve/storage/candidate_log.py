"""candidates.csv: the log of a search, which is also its checkpoint."""

import csv
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.outcome import select_rates
from evolve.core.ranges import Value
from evolve.core.schema import Schema
from evolve.storage.files import encode_csv, unescape_formula
from evolve.storage.records import ProblemRecord, RunRecord
from sim.support.errors import InputError
from sim.support.files import add_path_to_os_errors, write_atomically

logger = logging.getLogger(__name__)

MAX_ROW_BYTES = 1_000_000


class Generation(NamedTuple):
    """The results of one generation's candidates, all on the same trial.

    Attributes:
        number: The generation's number, counted from 1.
        rewards: Array of shape (candidate_count, reward_count). A categorical value is the index of its choice.
        scores: Array of shape (candidate_count,). A failed call has NaN.
        rates: Array of shape (candidate_count, event_count). A metric that a call did not measure is NaN.
        shares: Array of shape (candidate_count, agent_count): the fraction of steps that each agent led.
        event_names: The name of each column of `rates`.
    """

    number: int
    rewards: FloatArray
    scores: FloatArray
    rates: FloatArray
    shares: FloatArray
    event_names: tuple[str, ...]

    def with_events(self, event_names: tuple[str, ...]) -> Generation:
        return self._replace(rates=select_rates(self, event_names), event_names=event_names)


@dataclass(frozen=True)
class CandidateLog:
    """The log of a run in a world, whose columns are declared."""

    path: Path
    record: RunRecord

    @cached_property
    def schema(self) -> Schema:
        return self.record.world.schema

    @property
    def event_names(self) -> tuple[str, ...]:
        return self.schema.event_names

    def list_columns(self, event_names: Sequence[str]) -> list[str]:
        schema = self.schema
        event_columns = map(schema.to_event_column, event_names)
        return ["generation", *schema.reward_names, "score", *event_columns, *schema.share_columns]

    def list_rows(self, generation: Generation) -> list[list[Value]]:
        """Return one row for each candidate, in the order of the columns."""
        table = np.column_stack([generation.rewards, generation.scores, generation.rates, generation.shares])
        return [[generation.number, *row] for row in table.tolist()]

    def create(self) -> None:
        write_atomically(self.path, encode_csv(self.list_columns(self.schema.event_names), []))

    def append(self, generation: Generation) -> None:
        with add_path_to_os_errors(self.path), self.path.open("ab") as file:
            file.write(self._encode_generation(generation))

    def _encode_generation(self, generation: Generation) -> bytes:
        # `repr` gives the shortest text that parses to the same float.
        return "".join(",".join(map(repr, row)) + "\n" for row in self.list_rows(generation)).encode()

    def __iter__(self) -> Iterator[Generation]:
        """Yield each complete generation."""
        if not self.path.exists():
            raise InputError(f"{self.path} is missing: resume the run to recreate it")
        with self.path.open("rb") as file:
            yield from self._read_generations(file, self._read_header(file))

    def recover(self, is_valid: Callable[[Generation], bool] = lambda _: True) -> Iterator[Generation]:
        """Yield the complete generations up to the first invalid one, and then truncate the file for `append`."""
        if not self.path.exists():
            logger.warning("%s is missing, so the run starts again from its seed.", self.path)
            self.create()
        with self.path.open("rb") as file:
            event_names = self._read_header(file)
            end_offset = file.tell()
            for generation in takewhile(is_valid, self._read_generations(file, event_names)):
                end_offset = file.tell()
                yield generation
        if self.path.stat().st_size > end_offset:
            logger.warning("%s ends in an incomplete generation, which will be run again.", self.path)
            with add_path_to_os_errors(self.path), self.path.open("r+b") as file:
                file.truncate(end_offset)

    def read_last_generation_number(self) -> int:
        """Return the generation of the last complete row without reading the others, or 0 if there is none."""
        with suppress(OSError, ValueError, IndexError), self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - MAX_ROW_BYTES))
            last_row = file.read().split(b"\n")[-2]
            return int(last_row.partition(b",")[0])
        return 0

    def _parse_event_names(self, columns: list[str]) -> tuple[str, ...]:
        return self.schema.event_names

    def _read_header(self, file: BinaryIO) -> tuple[str, ...]:
        """Return the names of the events."""
        header = file.readline(MAX_ROW_BYTES).decode("utf-8-sig", "replace").rstrip("\r\n")
        columns = list(map(unescape_formula, next(csv.reader(header.splitlines()), [])))
        event_names = self._parse_event_names(columns)
        if columns != self.list_columns(event_names):
            raise InputError(f"{self.path} is damaged: its header does not match run.json. Delete it, and resume")
        return event_names

    def _read_generations(self, file: BinaryIO, event_names: tuple[str, ...]) -> Iterator[Generation]:
        rows = iter(lambda: file.readline(MAX_ROW_BYTES), b"")
        for number in count(1):
            lines = list(islice(rows, self.record.population))
            if len(lines) < self.record.population or not lines[-1].endswith(b"\n"):
                return
            yield self._parse_generation(number, lines, event_names)

    def _parse_table(self, lines: list[str]) -> FloatArray:
        table = np.loadtxt(lines, delimiter=",", ndmin=2, comments=None)
        if not np.isfinite(table).all():
            raise ValueError("the table has a value that is not finite")
        return table

    def _parse_generation(self, number: int, lines: list[bytes], event_names: tuple[str, ...]) -> Generation:
        column_offsets = np.cumsum([1, len(self.schema.reward_names), 1, len(event_names)])
        with suppress(ValueError, csv.Error):
            table = self._parse_table([line.decode() for line in lines])
            numbers, rewards, scores, rates, shares = np.split(table, column_offsets, axis=1)
            is_complete = table.shape == (len(lines), len(self.list_columns(event_names)))
            if is_complete and (numbers == number).all() and np.isfinite(rewards).all():
                return Generation(number, rewards, scores[:, 0], rates, shares, event_names)
        first_line = 2 + (number - 1) * self.record.population
        raise InputError(f"{self.path} is damaged in generation {number}: delete from line {first_line} on, and resume")


class ProblemLog(CandidateLog):
    """The log of a problem's run. It has a column for each metric that any of its calls has returned."""

    @property
    def event_names(self) -> tuple[str, ...]:
        if not self.path.exists():
            return ()
        with self.path.open("rb") as file:
            return self._read_header(file)

    def list_rows(self, generation: Generation) -> list[list[Value]]:
        results = np.column_stack([generation.scores, generation.rates]).tolist()
        return [
            [generation.number, *self.schema.to_values(rewards).values(), *result]
            for rewards, result in zip(generation.rewards, results, strict=True)
        ]

    def append(self, generation: Generation) -> None:
        stored_names = self.event_names
        names = tuple(dict.fromkeys([*stored_names, *generation.event_names]))
        if names == stored_names:
            super().append(generation.with_events(names))
            return
        blocks = [self._encode_generation(logged.with_events(names)) for logged in (*self, generation)]
        write_atomically(self.path, b"".join([encode_csv(self.list_columns(names), []), *blocks]))

    def _encode_generation(self, generation: Generation) -> bytes:
        first_row, *other_rows = self.list_rows(generation)
        return encode_csv(first_row, other_rows)

    def _parse_event_names(self, columns: list[str]) -> tuple[str, ...]:
        return tuple(map(self.schema.to_event_name, columns[2 + len(self.schema.reward_names) :]))

    def _parse_table(self, lines: list[str]) -> FloatArray:
        names = dict(enumerate(self.schema.reward_names, 1))
        rows = [
            [
                self.schema.to_number(names[index], unescape_formula(cell) or None) if index in names else float(cell)
                for index, cell in enumerate(row)
            ]
            for row in csv.reader(lines)
        ]
        return np.array(rows, ndmin=2)


def open_candidate_log(path: Path, record: RunRecord) -> CandidateLog:
    return (ProblemLog if isinstance(record.world, ProblemRecord) else CandidateLog)(path, record)
