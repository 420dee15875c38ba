"""Patterns in step traces: events that recur in a loop, and events that repair or undo other events."""

from collections.abc import Sequence

import numpy as np

from evolve.evaluation.traces import Trace

MAX_LOOP_STEPS = 50
MIN_LOOP_OCCURRENCES = 20
MIN_LOOP_CONTRAST = 0.4  # 0 for independent occurrences, 1 for an exact period
SUSTAINED_PERIOD_COUNT = 3
MIN_SUSTAINED_FRACTION = 0.2  # of the occurrences, which are followed by SUSTAINED_PERIOD_COUNT more
CONTINUOUS_FRACTION = 0.75  # of the steps; the timing of an event that is more frequent shows no period
MIN_TRANSITIONS = 5


def find_loop_period(trace: Trace, event: int) -> int | None:
    """Return the number of steps after which `event` recurs with a gap between, or None if it has no period."""
    occurs = trace.events[:, event] > 0
    signal = trace.senses if occurs.mean() > CONTINUOUS_FRACTION else occurs[:, None]
    episodes = np.cumsum(trace.is_first_step)
    recurrences = []
    for lag in range(1, MAX_LOOP_STEPS + 1):
        starts = np.flatnonzero(occurs[:-lag] & (episodes[lag:] == episodes[:-lag]))
        if len(starts) < MIN_LOOP_OCCURRENCES:
            break
        recurrences.append((signal[starts] == signal[starts + lag]).all(axis=1).mean())
    if not recurrences:
        return None
    # The rise of the autocorrelation above its earlier minimum excludes events that are merely frequent or bursty.
    minima = np.minimum.accumulate(recurrences)
    contrasts = (recurrences - minima) / np.maximum(1 - minima, 0.2)
    if contrasts.max() < MIN_LOOP_CONTRAST:
        return None
    period = int(np.argmax(contrasts >= 0.75 * contrasts.max())) + 1
    # Ordinary work can come in short regular bursts. A loop keeps going.
    periods = [
        occurs[repeat * period : len(occurs) - (SUSTAINED_PERIOD_COUNT - repeat) * period]
        for repeat in range(SUSTAINED_PERIOD_COUNT + 1)
    ]
    return period if np.all(periods, axis=0).sum() >= MIN_SUSTAINED_FRACTION * occurs.sum() else None


def is_repair(traces: Sequence[Trace], event: int, harm: int) -> bool:
    """Return whether `harm` is a level that persists from step to step, and mostly falls when `event` occurs."""
    is_supported = False
    persisting_count = 0
    present_count = 0
    for trace in traces:
        same_episode = ~trace.is_first_step[1:]
        before = trace.events[:-1, harm]
        after = trace.events[1:, harm]
        present_count += int(np.sum(same_episode & (before > 0)))
        persisting_count += int(np.sum(same_episode & (before > 0) & (after > 0)))
        falls = same_episode & (after < before)
        if falls.sum() < MIN_TRANSITIONS:
            continue
        # A world may count the level before or after the action of the same step.
        occurs = trace.events[:, event] > 0
        coincidence = max(occurs[1:][falls].mean(), occurs[:-1][falls].mean())
        if coincidence < 0.5:
            return False
        is_supported |= bool(coincidence >= 2 * occurs.mean())
    return is_supported and bool(persisting_count >= 0.5 * present_count)


def is_always_followed(trace: Trace, first: int, second: int) -> bool:
    """Return whether nearly every occurrence of `first` is followed by `second` before `first` occurs again."""
    steps = np.flatnonzero(trace.events[:, first] > 0)
    counts_between = np.diff(np.cumsum(trace.events[:, second] > 0)[steps])
    return len(steps) > MIN_TRANSITIONS and bool(np.mean(counts_between > 0) >= 0.8)
