"""candidates.csv: the log of a search, which is also its checkpoint."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.storage.files import add_path_to_os_errors, write_atomically
from evolve.storage.records import RunRecord
from sim.support.errors import InputError

logger = logging.getLogger(__name__)

MAX_ROW_BYTES = 100_000


class Generation(NamedTuple):
    """The results of one generation's candidates, all on the same trial.

    Attributes:
        number: The generation's number, counted from 1.
        rewards: Array of shape (candidate_count, reward_count).
        scores: Array of shape (candidate_count,). A failed call has NaN here and in `rates`.
        rates: Array of shape (candidate_count, event_count).
        shares: Array of shape (candidate_count, agent_count): the fraction of steps that each agent led.
    """

    number: int
    rewards: FloatArray
    scores: FloatArray
    rates: FloatArray
    shares: FloatArray

    def to_rows(self) -> list[list[float]]:
        """Return one row for each candidate, in the log's column order."""
        table = np.column_stack([self.rewards, self.scores, self.rates, self.shares])
        return [[self.number, *row] for row in table.tolist()]


@dataclass(frozen=True)
class CandidateLog:
    path: Path
    record: RunRecord

    @property
    def columns(self) -> list[str]:
        world = self.record.world
        return ["generation", *world.agents, "score", *world.event_columns, *world.share_columns]

    def create(self) -> None:
        write_atomically(self.path, (",".join(self.columns) + "\n").encode())

    def append(self, generation: Generation) -> None:
        # `repr` gives the shortest text that parses to the same float.
        text = "".join(",".join(map(repr, row)) + "\n" for row in generation.to_rows())
        with add_path_to_os_errors(self.path), self.path.open("ab") as file:
            file.write(text.encode())

    def __iter__(self) -> Iterator[Generation]:
        """Yield each complete generation."""
        if not self.path.exists():
            raise InputError(f"{self.path} is missing: resume the run to recreate it")
        with self.path.open("rb") as file:
            self._read_header(file)
            yield from self._read_generations(file)

    def recover(self) -> Iterator[Generation]:
        """Yield each complete generation, and then truncate the file after the last, ready for `append`."""
        if not self.path.exists():
            logger.warning("%s is missing, so the run starts again from its seed.", self.path)
            self.create()
        with self.path.open("rb") as file:
            self._read_header(file)
            end_offset = file.tell()
            for generation in self._read_generations(file):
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

    def _read_header(self, file: BinaryIO) -> None:
        header = file.readline(MAX_ROW_BYTES).decode("utf-8-sig", "replace").rstrip("\r\n")
        if header.split(",") != self.columns:
            raise InputError(f"{self.path} is damaged: its header does not match run.json. Delete it, and resume")

    def _read_generations(self, file: BinaryIO) -> Iterator[Generation]:
        rows = iter(lambda: file.readline(MAX_ROW_BYTES), b"")
        for number in count(1):
            lines = list(islice(rows, self.record.population))
            if len(lines) < self.record.population or not lines[-1].endswith(b"\n"):
                return
            yield self._parse_generation(number, lines)

    def _parse_generation(self, number: int, lines: list[bytes]) -> Generation:
        world = self.record.world
        column_offsets = np.cumsum([1, len(world.agents), 1, len(world.events)])
        with suppress(ValueError):
            table = np.loadtxt([line.decode() for line in lines], delimiter=",", ndmin=2, comments=None)
            numbers, rewards, scores, rates, shares = np.split(table, column_offsets, axis=1)
            finite_values = rewards if world.problem else table  # a failed call has NaN as its score and rates
            is_complete = table.shape == (len(lines), len(self.columns)) and np.isfinite(finite_values).all()
            if is_complete and (numbers == number).all():
                return Generation(number=number, rewards=rewards, scores=scores[:, 0], rates=rates, shares=shares)
        first_line = 2 + (number - 1) * self.record.population
        raise InputError(f"{self.path} is damaged in generation {number}: delete from line {first_line} on, and resume")
