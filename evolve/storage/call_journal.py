"""calls.jsonl: the result of every call of a training function, appended as it arrives."""

import threading
from collections.abc import Iterator
from pathlib import Path

import msgspec

from evolve.storage.files import add_path_to_os_errors, write_atomically, write_csv
from sim.support.errors import InputError

JOURNAL_FILE = "calls.jsonl"
FAILURES_FILE = "failures.csv"
OUTPUT_FILE = "output.log"

type CallKey = tuple[int, tuple[float, ...]]


class CallRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One call. It has either `metrics`, or an `error` and possibly a `traceback`."""

    seed: int
    rewards: dict[str, float]
    metrics: dict[str, float] = {}
    error: str = ""
    traceback: str = ""


def create_call_key(seed: int, rewards: dict[str, float]) -> CallKey:
    return seed, tuple(rewards.values())


def read_calls(directory: Path) -> Iterator[CallRecord]:
    """Yield the calls in the journal of `directory`, apart from a last line that is incomplete."""
    path = directory / JOURNAL_FILE
    if not path.exists():
        return
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            try:
                yield msgspec.json.decode(line, type=CallRecord)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{path} is damaged in line {line_number}: {error}. Delete that line") from None


class CallJournal:
    """The finished calls by seed and rewards. Without a directory, it is only in memory. It is thread-safe."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        stored_calls = read_calls(directory) if directory else ()
        self._calls = {create_call_key(call.seed, call.rewards): call for call in stored_calls}
        if directory and (directory / JOURNAL_FILE).exists():
            self.rewrite()  # drops an incomplete last line, which the next append would extend

    def get(self, key: CallKey) -> CallRecord | None:
        return self._calls.get(key)

    def append(self, call: CallRecord) -> None:
        with self._lock:
            if self._directory:
                path = self._directory / JOURNAL_FILE
                with add_path_to_os_errors(path), path.open("ab") as file:
                    file.write(msgspec.json.encode(call) + b"\n")
            self._calls[create_call_key(call.seed, call.rewards)] = call

    def clear(self) -> None:
        self._calls.clear()
        self.rewrite()

    def rewrite(self) -> None:
        """Sort the file, so that it does not depend on the order of arrival, and list the failures beside it."""
        if not self._directory:
            return
        with self._lock:
            calls = [call for _, call in sorted(self._calls.items())]
            write_atomically(self._directory / JOURNAL_FILE, msgspec.json.Encoder().encode_lines(calls))
        failures = [{**call.rewards, "call seed": call.seed, "call error": call.error} for call in calls if call.error]
        if failures:
            write_csv(self._directory / FAILURES_FILE, failures)
