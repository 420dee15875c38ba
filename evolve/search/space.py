"""The mapping between rewards and genes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical, Integer, Range

SIGNIFICANT_DIGITS = 4  # so that a printed vector is exactly the vector that was evaluated


def _count_genes(reward_range: Range) -> int:
    """More than two choices get a gene each, and the largest selects. One gene would put them in an order."""
    is_one_hot = isinstance(reward_range, Categorical) and len(reward_range.choices) > 2
    return round(reward_range.high) + 1 if is_one_hot else 1


def _get_gene_bounds(reward_range: Range) -> tuple[float, float]:
    """A whole number takes all the genes that round to it, so the ends are as likely as their neighbours."""
    margin = 0.5 if isinstance(reward_range, Integer) else 0
    return reward_range.low - margin, reward_range.high + margin


def _decode_genes(reward_range: Range, genes: FloatArray) -> FloatArray:
    """Map shape (vector_count, the range's gene count) to (vector_count,)."""
    if genes.shape[1] > 1:
        return genes.argmax(axis=1).astype(float)
    low, high = _get_gene_bounds(reward_range)
    if reward_range.scale == "log":
        log_low, log_high = np.log(np.abs([low, high]))
        rewards = np.sign(low) * np.exp(log_low + genes[:, 0] * (log_high - log_low))
    else:
        rewards = low + genes[:, 0] * (high - low)
    if isinstance(reward_range, Integer | Categorical):
        return np.asarray(rewards.round() + 0.0)
    # A range that is narrow for its magnitude, such as a discount's, needs more digits.
    relative_width = (high - low) / max(abs(low), abs(high))
    digit_count = SIGNIFICANT_DIGITS + max(0, math.floor(-math.log10(relative_width)) - 1)
    return np.array([float(f"{reward:z.{digit_count}g}") for reward in rewards])


def _encode_reward(reward_range: Range, rewards: FloatArray) -> FloatArray:
    """Map shape (vector_count,) to (the range's gene count, vector_count)."""
    if (gene_count := _count_genes(reward_range)) > 1:
        return np.equal.outer(np.arange(gene_count), rewards).astype(float)
    low, high = _get_gene_bounds(reward_range)
    rewards = rewards.clip(reward_range.low, reward_range.high)[None]
    if reward_range.scale == "log":
        return np.asarray(np.log(rewards / low) / np.log(high / low))
    return (rewards - low) / (high - low)


@dataclass(frozen=True)
class SearchSpace:
    """A gene is a reward's position in its range, from 0 to 1 on the range's scale. A fixed reward has no gene."""

    ranges: Mapping[str, Range]

    @cached_property
    def low(self) -> FloatArray:
        return np.array([reward_range.low for reward_range in self.ranges.values()], float)

    @cached_property
    def high(self) -> FloatArray:
        return np.array([reward_range.high for reward_range in self.ranges.values()], float)

    @cached_property
    def is_free(self) -> NDArray[np.bool_]:
        """For each reward, whether it has a gene."""
        return self.low < self.high

    @cached_property
    def _free_ranges(self) -> list[Range]:
        return [reward_range for reward_range in self.ranges.values() if reward_range.low < reward_range.high]

    @property
    def gene_count(self) -> int:
        return sum(map(_count_genes, self._free_ranges))

    def decode_genes(self, genes: FloatArray) -> FloatArray:
        """Map shape (vector_count, gene_count) to (vector_count, reward_count), clipping the genes to [0, 1]."""
        rewards = np.tile(self.low, (len(genes), 1))
        offsets = np.cumsum(list(map(_count_genes, self._free_ranges)))[:-1]
        columns = map(_decode_genes, self._free_ranges, np.split(np.clip(genes, 0, 1), offsets, axis=1), strict=True)
        rewards[:, self.is_free] = np.column_stack(list(columns))
        return np.asarray(rewards.clip(self.low, self.high))

    def encode_rewards(self, rewards: FloatArray) -> FloatArray:
        """Map shape (vector_count, reward_count) to (vector_count, gene_count)."""
        columns = map(_encode_reward, self._free_ranges, rewards[:, self.is_free].T, strict=True)
        return np.vstack(list(columns)).T.clip(0, 1)

    def snap_genes(self, genes: FloatArray) -> FloatArray:
        """Return the genes that would be evaluated in place of `genes`, if any reward takes only certain values."""
        is_discrete = any(isinstance(reward_range, Integer | Categorical) for reward_range in self._free_ranges)
        return self.encode_rewards(self.decode_genes(genes)) if is_discrete else genes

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
