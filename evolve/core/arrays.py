"""The array type of rewards, rates and scores."""

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]

NO_VALUES = np.empty(0)


def normalize_rewards(rewards: FloatArray) -> FloatArray:
    """Scale each vector along the last axis so that its largest magnitude is 1."""
    magnitudes = np.abs(rewards).max(axis=-1, keepdims=True)
    return np.asarray(rewards / np.where(magnitudes > 0, magnitudes, 1))


def compute_mean(values: FloatArray, axis: int | None = None) -> FloatArray:
    """Return the mean of the values that are not NaN, which marks a failed evaluation; NaN if there are none."""
    is_failed = np.isnan(values)
    if not is_failed.any():
        return np.asarray(values.mean(axis=axis))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis=axis) / (~is_failed).sum(axis=axis))


def drop_failures(values: FloatArray) -> FloatArray:
    return values[~np.isnan(values)]


def drop_duplicate_rows(vectors: FloatArray) -> FloatArray:
    """Keep the first occurrence of each row, in the original order."""
    return np.array(list(dict.fromkeys(map(tuple, vectors.tolist()))))


def replace_element(vector: FloatArray, index: int, value: float) -> FloatArray:
    """Return a copy of `vector` that has `value` at `index`."""
    modified = vector.copy()
    modified[index] = value
    return modified
