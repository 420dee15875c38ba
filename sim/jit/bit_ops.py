"""Python definitions of operations that `bit_lowering` compiles to single instructions, and hints to the compiler."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

XOR_WORD_COUNT = 4


def count_trailing_zeros(word: np.uint64) -> int:
    """Return the index of the lowest set bit, or 64 if `word` is 0."""
    bits = int(word) | 1 << 64
    return (bits & -bits).bit_length() - 1


def xor_words(target: NDArray[np.uint64], target_start: int, source: NDArray[np.uint64], source_start: int) -> None:
    """XOR a block of XOR_WORD_COUNT words of `source` into `target`."""
    target[target_start : target_start + XOR_WORD_COUNT] ^= source[source_start : source_start + XOR_WORD_COUNT]


def select_branchless[T: Any](condition: Any, if_true: T, if_false: T) -> T:
    """Select a value without a branch, for a condition that the processor cannot predict."""
    return if_true if condition else if_false


def mark_unlikely(condition: Any) -> bool:
    """Return `condition`, with a hint to the compiler that it is usually false."""
    return bool(condition)


def mark_not_inlined[F](function: F) -> F:
    """Keep one copy of a large function that is rarely called, so that kernels compile faster."""
    vars(function)["is_inlined"] = False
    return function
