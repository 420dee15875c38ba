"""Random numbers for compiled code: SplitMix64, which hashes a counter."""

import math
from typing import Protocol

import numpy as np

RandomBits = np.uint64
Seed = np.uint64

RNG_DTYPE = np.dtype([("counter", np.uint64)], align=True)
COUNTER_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio


class RngState(Protocol):
    """A record of RNG_DTYPE, such as `game.dice`."""

    counter: np.uint64


def mix_bits(bits: RandomBits) -> RandomBits:
    """Hash 64 bits to 64 statistically independent bits."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def split_seed(seed: Seed, index: int) -> Seed:
    """Return the independent child of `seed` that has this index."""
    return mix_bits(seed + COUNTER_INCREMENT * np.uint64(index + 1))


def bits_to_float(bits: RandomBits) -> float:
    """Map the high 53 bits to [0, 1)."""
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


def bits_to_index(bits: RandomBits, count: int) -> int:
    """Map the low 32 bits to range(count), independently of the leading bits of `bits_to_float`."""
    return int(np.int64((np.uint64(np.uint32(bits)) * np.uint64(count)) >> np.uint64(32)))


def next_bits(rng: RngState) -> RandomBits:
    """Advance `rng`, and return 64 random bits."""
    rng.counter += COUNTER_INCREMENT
    return mix_bits(rng.counter)


def uniform(dice: RngState) -> float:
    """Sample a float uniformly from [0, 1).

    Args:
        dice: The generator to advance: `game.dice`, or the last argument of `prepare`.
    """
    return bits_to_float(next_bits(dice))


def chance(dice: RngState, probability: float) -> bool:
    """Return True with the given probability.

    Args:
        dice: The generator to advance: `game.dice`, or the last argument of `prepare`.
        probability: At 0 or less the result is always False, and at 1 or more always True.

    Raises:
        WorldError: In a compiled world, if `probability` is NaN.
    """
    return uniform(dice) < probability


def below(dice: RngState, count: int) -> int:
    """Sample an integer uniformly from range(count).

    Args:
        dice: The generator to advance: `game.dice`, or the last argument of `prepare`.
        count: The number of possible results, from 1 to 2**32.

    Raises:
        WorldError: In a compiled world, if `count` is not a whole number in that range.
    """
    return bits_to_index(next_bits(dice), count)


def compute_hazard(probability: float) -> float:
    """Return the rate of the exponential distribution whose floor is geometric with this probability of success."""
    return -math.log1p(-probability) if probability < 1 else math.inf


def sample_geometric(rng: RngState, hazard: float) -> int:
    """Sample the number of failures before the first success, capped at 2**31. `hazard` is from `compute_hazard`."""
    if not 1e-300 < hazard < math.inf:
        return 0 if hazard == math.inf else 2**31
    return int(min(-math.log(1 - uniform(rng)) / hazard, 2.0**31))
