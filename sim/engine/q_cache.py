"""The shared Q tables of recent trials.

A comparison's contenders, and an audit's searches, run on the same seeds. Q is most of the cost of preparing a trial,
and a small part of its memory.
"""

import threading
from collections.abc import Callable, Hashable
from contextlib import suppress

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from sim.engine.simulator import Simulator
from sim.support.files import MEGABYTE

MAX_CACHE_BYTES = 32 * MEGABYTE
ENTRY_OVERHEAD_BYTES = 1000
Q_SETTING_NAMES = ("q_steps", "gamma", "alpha")

type SharedQ = NDArray[np.float32]

_cache = LRUCache[Hashable, SharedQ](MAX_CACHE_BYTES, getsizeof=lambda q: q.nbytes + ENTRY_OVERHEAD_BYTES)
_lock = threading.Lock()


def get_or_learn_q(simulator: Simulator, seed: int, learn_q: Callable[[], SharedQ]) -> SharedQ:
    """Return the Q of this trial, under any arbiter. `learn_q` is called, without a lock, unless the Q is cached."""
    key = (simulator.world, simulator.settings_digest, seed, *(simulator.learning[name] for name in Q_SETTING_NAMES))
    with _lock:
        q = _cache.get(key)
    if q is None:
        q = learn_q()
        with _lock, suppress(ValueError):  # a table that is larger than the cache
            _cache[key] = q
    return q
