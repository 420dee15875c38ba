"""Progress reports. They count evaluation cost, so that the time remaining covers every phase of a run."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

BAR_FORMAT = "{desc}{percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
# Without a terminal, a line is printed after this fraction of the work, or after this long.
LINE_INTERVAL_FRACTION = 0.1
LINE_INTERVAL_SECONDS = 15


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


class _TerminalProgress(Progress):
    def __init__(self, bar: _ProgressBar, total_cost: int) -> None:
        self._bar = bar
        self._total_cost = total_cost
        self._finished_cost = 0
        self._start_time = time.monotonic()
        self._last_line_time = self._start_time
        self._last_line_fraction = -1.0

    def advance(self, cost: int) -> None:
        self._finished_cost += cost
        self._bar.update(min(self._finished_cost, self._total_cost) - self._bar.n)

    def skip(self, cost: int) -> None:
        self._total_cost -= cost
        self._bar.total = self._total_cost

    def set_status(self, status: str) -> None:
        self._bar.set_postfix_str(status, refresh=False)
        now = time.monotonic()
        fraction = min(1, self._finished_cost / max(1, self._total_cost))
        is_line_due = (
            fraction >= self._last_line_fraction + LINE_INTERVAL_FRACTION
            or now > self._last_line_time + LINE_INTERVAL_SECONDS
        )
        if self._bar.disable and fraction and is_line_due:
            remaining = tqdm.format_interval((now - self._start_time) * (1 - fraction) / fraction)
            print(f"{fraction:4.0%}  {status}  ({remaining} left)", file=sys.stderr, flush=True)
            self._last_line_fraction = fraction
            self._last_line_time = now


@contextmanager
def show_progress(total_cost: int, quiet: bool) -> Iterator[Progress]:
    """Show a progress bar on a terminal, and plain lines anywhere else."""
    if quiet:
        yield Progress()
        return
    with _ProgressBar(
        total=total_cost, bar_format=BAR_FORMAT, disable=None, leave=False, delay=0.3, smoothing=0
    ) as bar:
        yield _TerminalProgress(bar, total_cost)
