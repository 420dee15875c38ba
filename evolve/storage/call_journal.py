"""calls.jsonl: the result of every call of a problem, appended as it arrives."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from evolve.core.ranges import Value
from evolve.storage.files import write_csv
from sim.support.errors import InputError
from sim.support.files import add_path_to_os_errors, write_atomically

JOURNAL_FILE = "calls.jsonl"
FAILURES_FILE = "failures.csv"
CALLS_DIRECTORY = "calls"
LOG_FILE = "output.log"

type CallKey = tuple[int, bytes]


class CallRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One call. It has either `metrics`, in which None stands for a value that is not finite, or an `error`."""

    seed: int
    rewards: dict[str, Value]
    metrics: dict[str, float | None] = {}
    error: str = ""
    error_type: str = ""  # which, unlike `error`, is safe to publish
    traceback: str = ""  # or the end of the log
    directory: Annotated[str, msgspec.Meta(pattern=r"\A(calls/[\w-]+)?\Z")] = ""  # unless the call left it empty
    is_provisional: bool = False  # a failure that may be due to an outage, so that a resume repeats it
    is_extra: bool = False  # made by a later command, such as `score`, outside the run's budget

    @property
    def key(self) -> CallKey:
        return create_call_key(self.seed, self.rewards)

    @property
    def finite_metrics(self) -> dict[str, float]:
        return {name: value for name, value in self.metrics.items() if value is not None}


def create_call_key(seed: int, rewards: Mapping[str, Value]) -> CallKey:
    return seed, msgspec.json.encode(list(rewards.values()))


def get_call_directory(key: CallKey) -> str:
    """Return the directory of a call, relative to that of its journal."""
    seed, encoded_rewards = key
    return f"{CALLS_DIRECTORY}/{hashlib.sha256(encoded_rewards).hexdigest()[:12]}-{seed}"


def read_calls(directory: Path) -> list[CallRecord]:
    """Return the calls in the journal of `directory`. A later line replaces an earlier one of the same call."""
    path = directory / JOURNAL_FILE
    if not path.exists():
        return []
    calls = {}
    with path.open("rb") as file:
        for line_number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                call = msgspec.json.decode(line, type=CallRecord)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(f"{path} is damaged in line {line_number}: {error}. Delete that line") from None
            calls[call.key] = call
    return list(calls.values())


class CallJournal:
    """The finished calls in `directory`, which the caller has locked, by seed and rewards."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.calls = {call.key: call for call in read_calls(directory)}
        if self.calls or (directory / JOURNAL_FILE).exists():
            self.rewrite()  # drops an incomplete last line, which the next append would extend

    def append(self, call: CallRecord) -> None:
        path = self.directory / JOURNAL_FILE
        with add_path_to_os_errors(path), path.open("ab") as file:
            file.write(msgspec.json.encode(call) + b"\n")
        self.calls[call.key] = call

    def rewrite(self) -> None:
        """Sort the file, so that it does not depend on the order of arrival."""
        self.calls = dict(sorted(self.calls.items()))
        write_atomically(self.directory / JOURNAL_FILE, msgspec.json.Encoder().encode_lines(self.calls.values()))

    def save_failures(self, describe_failure: Callable[[CallRecord], str]) -> None:
        """List each call for which `describe_failure` gives a cause."""
        failures = [
            {**call.rewards, "call seed": call.seed, "call error": cause, "call directory": call.directory}
            for call in self.calls.values()
            if (cause := describe_failure(call))
        ]
        if failures:
            write_csv(self.directory / FAILURES_FILE, failures)
        else:
            (self.directory / FAILURES_FILE).unlink(missing_ok=True)
