"""Telling an outage, in which every call fails, from failures that are due to a call's rewards or its seed.

A failure is confirmed as the call's own once a later call succeeds. Many unconfirmed failures suggest an outage, and
only repeating a call that once succeeded can settle that.
"""

import re
from typing import NamedTuple

from evolve.storage.call_journal import CallRecord

MAX_FAILURE_COUNT = 8  # unconfirmed failures that prompt a probe, or that stop a run in which nothing has succeeded
MIN_SUSPICIOUS_COUNT = 3  # the same, before a result is computed from them
FAMILIAR_CAUSE_WEIGHT = 1 / 3  # of a failure like one that was confirmed earlier


class Failure(NamedTuple):
    record: CallRecord
    cause: str
    end_time: float


class FailureStreak:
    """The unconfirmed failures, and what earlier calls say about them."""

    def __init__(self) -> None:
        self.failures: list[Failure] = []
        self.last_success: CallRecord | None = None
        self._successful_vectors: set[bytes] = set()
        self._familiar_causes: set[str] = set()

    def add_familiar_cause(self, cause: str) -> None:
        self._familiar_causes.add(re.sub(r"\d+", "", cause))

    def add_success(self, record: CallRecord, start_time: float) -> list[Failure]:
        """Return the failures that this success confirms."""
        self.last_success = record
        self._successful_vectors.add(record.key[1])
        confirmed = [failure for failure in self.failures if failure.end_time <= start_time]
        self.failures = [failure for failure in self.failures if failure.end_time > start_time]
        for failure in confirmed:
            self.add_familiar_cause(failure.cause)
        return confirmed

    @property
    def weight(self) -> float:
        """The evidence of an outage, in failures. A vector that has never succeeded counts once."""
        weights = {}
        for record, cause, _ in self.failures:
            _, vector = record.key
            is_familiar = re.sub(r"\d+", "", cause) in self._familiar_causes
            weights[record.key if vector in self._successful_vectors else vector] = (
                FAMILIAR_CAUSE_WEIGHT if is_familiar else 1
            )
        return sum(weights.values())

    @property
    def is_long(self) -> bool:
        """One hard seed can fail a whole generation, so the failures must have two."""
        return self.weight >= MAX_FAILURE_COUNT and len({failure.record.seed for failure in self.failures}) > 1

    @property
    def is_suspicious(self) -> bool:
        return self.weight >= MIN_SUSPICIOUS_COUNT
