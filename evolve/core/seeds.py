"""Independent streams of seeds, derived from one. No trial serves two purposes."""

from enum import IntEnum

import numpy as np

SEARCH_SEED_BITS = 53  # which any JSON reader holds exactly
CALL_SEED_LIMIT = 2**31  # `np.random.seed` takes 32 bits, and some libraries take them signed


class SeedStream(IntEnum):
    """Stored results depend on these values."""

    GENERATION = 0
    RACE = 1
    HELD_OUT = 2
    COMPARISON = 3
    ASK = 4
    FRONT = 5
    REPEAT = 6
    BOUNDS = 7
    AUDIT = 8


def derive_seed(seed: int, stream: SeedStream, index: int) -> int:
    """Return the 64-bit seed at `index` of `stream`."""
    return int(np.random.SeedSequence(seed, spawn_key=(stream, index)).generate_state(1, np.uint64)[0])


def derive_call_seed(seed: int, stream: SeedStream, index: int) -> int:
    """Return the seed that a problem's call receives in the trial at `index` of `stream`."""
    return derive_seed(seed, stream, index) % CALL_SEED_LIMIT


def derive_search_seeds(seed: int, count: int) -> list[int]:
    """Return the seeds of a contender's runs. The first is `seed` itself."""
    derived_seeds = (derive_seed(seed, SeedStream.REPEAT, index) for index in range(1, count))
    return [seed, *(derived >> (64 - SEARCH_SEED_BITS) for derived in derived_seeds)]
