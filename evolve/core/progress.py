"""Progress reports. They count evaluation cost, so that the time remaining covers every phase of a run."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

from evolve.core.ranges import Value, describe_value

BAR_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
# Without a terminal, a line is printed after this fraction of the work, or after this long.
LINE_INTERVAL_FRACTION = 0.1
LINE_INTERVAL_SECONDS = 15
MAX_LISTED_VALUE_COUNT = 6


class _ProgressBar(tqdm):  # type: ignore[type-arg]
    _lock = threading.RLock()  # tqdm's default is a multiprocessing lock, which starts a resource tracker process


class Progress:
    """The interface for progress reports. This implementation discards them."""

    def advance(self, cost: int) -> None:
        """Record finished work."""

    def skip(self, cost: int) -> None:
        """Remove work that is not needed from the total."""

    def set_status(self, status: str) -> None:
        """Describe the current phase."""

    def finish_call(self, rewards: Mapping[str, Value], metrics: Mapping[str, float], failure: str) -> None:
        """Record a call of a problem, whose cost is 1. `failure` is empty unless it failed."""

    def set_running_count(self, count: int) -> None:
        """Record the number of calls that are running."""


def _format_values(values: Mapping[str, Value]) -> str:
    pairs = [f"{name}={describe_value(value)}" for name, value in values.items()]
    return " ".join(pairs[:MAX_LISTED_VALUE_COUNT]) + " ..." * (len(pairs) > MAX_LISTED_VALUE_COUNT)


class _TerminalProgress(Progress):
    def __init__(self, bar: _ProgressBar, total_cost: int) -> None:
        self._bar = bar
        self._total_cost = total_cost
        self._finished_cost = 0
        self._start_time = time.monotonic()
        self._last_line_time = self._start_time
        self._last_line_fraction = -1.0
        self._running_count = 0

    def advance(self, cost: int) -> None:
        self._finished_cost += cost
        self._bar.update(min(self._finished_cost, self._total_cost) - self._bar.n)

    def skip(self, cost: int) -> None:
        self._total_cost -= cost
        self._bar.total = self._total_cost

    def _format_time_left(self) -> str:
        remaining_cost = max(0, self._total_cost - self._finished_cost)
        return tqdm.format_interval((time.monotonic() - self._start_time) * remaining_cost / self._finished_cost)

    def finish_call(self, rewards: Mapping[str, Value], metrics: Mapping[str, float], failure: str) -> None:
        self.advance(1)
        result = f"failed: {failure:.200}" if failure else _format_values(metrics)
        count = f"{self._finished_cost}/{max(self._finished_cost, self._total_cost)}"
        line = f"call {count}  {_format_values(rewards)} -> {result}"
        if self._bar.disable:
            line += f"  ({self._running_count - 1} running, {self._format_time_left()} left)"
        self._bar.write("".join(filter(str.isprintable, line)), file=sys.stderr)

    def set_running_count(self, count: int) -> None:
        self._running_count = count
        self._bar.set_description_str(f"{count} running ", refresh=False)
        self._bar.update(0)

    def set_status(self, status: str) -> None:
        self._bar.set_postfix_str(status, refresh=False)
        now = time.monotonic()
        fraction = min(1, self._finished_cost / max(1, self._total_cost))
        is_line_due = (
            fraction >= self._last_line_fraction + LINE_INTERVAL_FRACTION
            or now > self._last_line_time + LINE_INTERVAL_SECONDS
        )
        if self._bar.disable and fraction and is_line_due:
            print(f"{fraction:4.0%}  {status}  ({self._format_time_left()} left)", file=sys.stderr, flush=True)
            self._last_line_fraction = fraction
            self._last_line_time = now


@contextmanager
def show_progress(total_cost: int, quiet: bool) -> Iterator[Progress]:
    """Show a progress bar on a terminal, and plain lines anywhere else."""
    if quiet:
        yield Progress()
        return
    with _ProgressBar(
        total=total_cost, bar_format=BAR_FORMAT, disable=None, leave=False, delay=0.3, smoothing=0, miniters=0
    ) as bar:
        yield _TerminalProgress(bar, total_cost)
