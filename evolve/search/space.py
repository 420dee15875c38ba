"""The mapping between rewards and genes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Range

SIGNIFICANT_DIGITS = 4  # so that a printed vector is exactly the vector that was evaluated


def _decode_gene(limits: Range, genes: FloatArray) -> list[float]:
    if limits.scale == "log":
        low, high = np.log(np.abs([limits.low, limits.high]))
        rewards = np.sign(limits.low) * np.exp(low + genes * (high - low))
    else:
        rewards = limits.low + genes * (limits.high - limits.low)
    # A range that is narrow for its magnitude, such as a discount's, needs more digits.
    relative_width = (limits.high - limits.low) / max(abs(limits.low), abs(limits.high))
    digit_count = SIGNIFICANT_DIGITS + max(0, math.floor(-math.log10(relative_width)) - 1)
    return [float(f"{reward:z.{digit_count}g}") for reward in rewards]


def _encode_reward(limits: Range, rewards: FloatArray) -> FloatArray:
    rewards = rewards.clip(limits.low, limits.high)
    if limits.scale == "log":
        return np.asarray(np.log(rewards / limits.low) / np.log(limits.high / limits.low))
    return (rewards - limits.low) / (limits.high - limits.low)


@dataclass(frozen=True)
class SearchSpace:
    """A gene is a reward's position in its range, from 0 to 1 on the range's scale. A fixed reward has no gene."""

    ranges: Mapping[str, Range]

    @cached_property
    def low(self) -> FloatArray:
        return np.array([limits.low for limits in self.ranges.values()])

    @cached_property
    def high(self) -> FloatArray:
        return np.array([limits.high for limits in self.ranges.values()])

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """For each reward, whether it has a gene."""
        return self.low < self.high

    @cached_property
    def _free_ranges(self) -> list[Range]:
        return [limits for limits in self.ranges.values() if limits.low < limits.high]

    @property
    def gene_count(self) -> int:
        return len(self._free_ranges)

    def decode_genes(self, genes: FloatArray) -> FloatArray:
        """Map shape (vector_count, gene_count) to (vector_count, reward_count), clipping the genes to [0, 1]."""
        rewards = np.tile(self.low, (len(genes), 1))
        columns = map(_decode_gene, self._free_ranges, np.clip(genes, 0, 1).T, strict=True)
        rewards[:, self.is_free] = np.column_stack(list(columns))
        return np.asarray(rewards.clip(self.low, self.high))

    def encode_rewards(self, rewards: FloatArray) -> FloatArray:
        """Map shape (vector_count, reward_count) to (vector_count, gene_count)."""
        columns = map(_encode_reward, self._free_ranges, rewards[:, self.is_free].T, strict=True)
        return np.array(list(columns)).T.clip(0, 1)

    def scale_into_bounds(self, vectors: FloatArray) -> list[FloatArray]:
        """Return a positive multiple of each vector that is within the bounds, omitting the vectors that have none."""
        scaled_vectors = []
        for vector in vectors:
            is_nonzero = vector != 0
            scale_limits = np.array([self.low, self.high])[:, is_nonzero] / vector[is_nonzero]
            scale = np.clip(1, scale_limits.min(axis=0).max(), scale_limits.max(axis=0).min())
            clipped = np.clip(vector * scale, self.low, self.high)
            if scale > 0 and np.allclose(clipped, vector * scale, rtol=1e-12, atol=0):
                scaled_vectors.append(clipped)
        return scaled_vectors
