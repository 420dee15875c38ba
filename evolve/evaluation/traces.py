"""Consecutive steps of a policy, as the exploit checks read them."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from evolve.core.arrays import BoolArray, FloatArray


class Trace(NamedTuple):
    """Consecutive steps of one policy.

    Attributes:
        events: Array of shape (step_count, event_count).
        senses: Array of shape (step_count, sense_count).
        is_first_step: Boolean array of shape (step_count,), true where an episode starts.
    """

    events: FloatArray
    senses: FloatArray
    is_first_step: BoolArray


def collect_trace(snapshots: Iterable[Any], step_count: int) -> Trace:
    """Return the first `step_count` steps of a simulator's snapshots, without the starts of episodes."""
    steps = islice((snapshot for snapshot in snapshots if snapshot.episode_step), step_count)
    rows = ((step.game.arrays.events.tolist(), step.senses, step.episode_step == 1) for step in steps)
    events, senses, is_first_step = zip(*rows, strict=True)
    return Trace(events=np.array(events, float), senses=np.array(senses), is_first_step=np.array(is_first_step))
