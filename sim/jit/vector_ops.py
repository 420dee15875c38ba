"""Short vectors of float32 or float64, with one element for each agent or action.

In Python they are NumPy arrays. `vector_lowering` compiles them to SIMD registers, which support + - * / with each
other and with scalars. An array argument must be a field of a record, so that its length is known at compile time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Float = np.floating[Any]
FloatArray = NDArray[Float]
Rows = NDArray[np.uint32] | np.uint32


def load_vector(array: NDArray[Any]) -> FloatArray:
    """Return `array` as a vector. Floats keep their dtype, and bytes become float32."""
    return array.astype(np.promote_types(array.dtype, np.float32))


def load_elements(array: NDArray[Any]) -> FloatArray:
    """As `load_vector`, but without waiting for recent stores to single elements of `array` to complete."""
    return load_vector(array)


def store_vector(array: FloatArray, values: FloatArray) -> None:
    array[:] = values


def copy_elements(target: NDArray[Any], source: NDArray[Any]) -> None:
    """Copy an array to another of the same dtype and length, as one vector."""
    target[:] = source


def add_products(
    totals: NDArray[np.uint32], values: NDArray[np.int32], indices: NDArray[np.int32], factors: NDArray[np.int32]
) -> None:
    """Add `values[indices] * factors` to `totals`. Constant `indices` compile to a shuffle."""
    totals += (values[indices] * factors).astype(np.uint32)


def accumulate(totals: NDArray[np.float64], amounts: NDArray[Any]) -> None:
    """Add `amounts`, which are float64 or bytes, to `totals`."""
    totals += amounts


def gather(table: FloatArray, rows: NDArray[np.uint32]) -> FloatArray:
    return table[rows]


def scatter(table: FloatArray, rows: NDArray[np.uint32], values: FloatArray) -> None:
    table[rows] = values


def gather_column(table: FloatArray, rows: Rows, column: Any) -> Any:
    """Return a vector or, for a single row, a scalar."""
    return table[rows, column]


def scatter_column(table: FloatArray, rows: Rows, column: Any, values: Any) -> None:
    table[rows, column] = values


def maximum(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.maximum(left, right)


def compare_less(left: FloatArray, right: FloatArray) -> np.uint64:
    """Return a mask in which bit i is set if left[i] < right[i]. There are at most 64 elements."""
    return np.uint64(sum(1 << index for index in np.flatnonzero(left < right).tolist()))


def replace_element(values: FloatArray, index: Any, source: FloatArray | Float) -> FloatArray:
    """Return a copy of `values` whose element at `index` is taken from `source`."""
    return np.where(np.arange(len(values)) == index, source, values)


def reduce_max(values: FloatArray) -> Float:
    return values.max()


def argmax(values: FloatArray) -> np.uint32:
    """Return the index of the first largest element."""
    return np.uint32(values.argmax())
