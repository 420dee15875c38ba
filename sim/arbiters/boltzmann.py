"""Boltzmann exploration: sampling action a with probability proportional to exp(Q(a) / temperature)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.arbiters.base import SharedState
from sim.jit.bit_ops import select_branchless
from sim.jit.vector_ops import FloatArray
from sim.model.rng import RandomBits, split_seed

CDF_MAX = 2**32 - 1
GUIDE_BITS = 8
GUMBEL_BITS = 14
GUMBEL_QUANTILES = -np.log(-np.log((np.arange(2**GUMBEL_BITS) + 0.5) / 2**GUMBEL_BITS)).astype(np.float32)


def compute_probabilities(q: NDArray[Any], temperature: float) -> NDArray[np.float64]:
    """Return the softmax of q / temperature over the last axis."""
    advantages = q - q.max(axis=-1, keepdims=True)  # at most 0, so exp cannot overflow
    weights = np.exp(advantages.astype(np.float64) / temperature)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def get_boltzmann_probabilities(q: NDArray[Any], learning: Mapping[str, float]) -> NDArray[np.float64]:
    return compute_probabilities(q, learning["temperature"])


def build_sampling_tables(q: FloatArray, temperature: float) -> dict[str, NDArray[Any]]:
    """Return the fields of SharedState that `sample_from_cdf` reads, for a constant Q.

    `cdf[row]` is the cumulative distribution over actions, scaled to 32 bits. `guide_table[bucket, row]` is the first
    action that a variate with the high bits `bucket` can select.
    """
    cdf = np.minimum(compute_probabilities(q, temperature).cumsum(axis=1) * 2.0**32, CDF_MAX).astype(np.uint32)
    cdf[:, -1] = CDF_MAX
    bucket_starts = np.arange(2**GUIDE_BITS, dtype=np.uint32) << (32 - GUIDE_BITS)
    guide_table = np.zeros((len(bucket_starts), len(q)), np.uint8)
    for action_cdf in cdf.T:
        guide_table += action_cdf < bucket_starts[:, None]
    return {"cdf": cdf, "guide_table": guide_table}


def sample_from_cdf(shared_state: SharedState, row: int, random_bits: RandomBits) -> int:
    """Sample an action from a row of the shared Q. The guide table's action is nearly always the result."""
    variate = np.uint32(random_bits >> np.uint64(32))
    action = np.uint32(shared_state.guide_table[random_bits >> np.uint64(64 - GUIDE_BITS), row])
    while variate > shared_state.cdf[row, action]:
        action = np.uint32(action + 1)
    return int(action)


def sample_gumbel_max(q: FloatArray, temperature: float | np.float32, random_bits: RandomBits) -> int:
    """Sample an action from a Q that is still changing, as the argmax of Q + temperature * Gumbel noise."""
    best_action = 0
    best_value = np.float32(-np.inf)
    for action in range(len(q)):
        noise = GUMBEL_QUANTILES[split_seed(random_bits, action) >> np.uint64(64 - GUMBEL_BITS)]
        value = q[action] + np.float32(temperature) * noise
        best_action = select_branchless(value > best_value, action, best_action)
        best_value = value if value > best_value else best_value
    return best_action


def sample_boltzmann(values: FloatArray, temperature: float, random_bits: RandomBits) -> int:
    """Sample an index with probability proportional to exp(values[index] / temperature).

    Args:
        values: A 1-D array, such as a row of Q.
        temperature: At 0, the result is the first largest value's index.
        random_bits: The last argument of `act`, or a child of it from `split_seed`.

    Raises:
        ValueError: If a value is NaN, or `temperature` is negative.
    """
    is_valid = temperature >= 0
    for index in range(len(values)):
        is_valid &= values[index] == values[index]
    if not is_valid:
        raise ValueError("sample_boltzmann needs values that are not NaN, and a temperature of 0 or more")
    return sample_gumbel_max(values, temperature, random_bits)
