"""Constant-time visibility queries in the house.

The offsets within sight are ranked, nearest first. For dirt, and for fire, each cell has a bit mask with one bit for
each rank, so the nearest is the lowest set bit. Sight 3 fits in one 64-bit word, and sight 5 in two.
"""

import numpy as np
from numpy.typing import NDArray

from sim import DX, DY, UNSEEN, bearing
from sim.jit.bit_ops import (
    XOR_WORD_COUNT,
    count_trailing_zeros,
    mark_not_inlined,
    mark_unlikely,
    select_branchless,
    xor_words,
)

MAX_SIZE = 40
MAX_SIGHT = 5
MAX_ONE_WORD_SIGHT = 3
NEAR_WORD_RADIUS = 4  # the largest offset along an axis among the first word's ranks

MARGIN = MAX_SIGHT + 1  # so that every cell in sight of the outer wall has an index
STRIDE = MAX_SIZE + 8
CELL_COUNT = (MAX_SIZE + 2 * MARGIN + 1) * STRIDE
NO_CELL = 0  # out of sight of every floor cell
MOVE_OFFSETS = DX + DY * STRIDE

MASK_FIELD = (np.uint64, (2, CELL_COUNT))  # indexed by [word, cell]
NO_RANK = 64  # between the two words, so that it is the number of trailing zeros in an empty first word
FIRST_FAR_RANK = NO_RANK + 1
RANK_COUNT = FIRST_FAR_RANK + 64
ADJACENT_RANK_COUNT = 9  # a cell and its 8 neighbours have the lowest ranks

_AXIS_OFFSETS = range(-MAX_SIGHT, MAX_SIGHT + 1)


def get_cell(x: int, y: int) -> int:
    """Return the index of the cell at (x, y), where (0, 0) is the floor's top left corner."""
    return (y + MARGIN) * STRIDE + x + MARGIN


def _list_occluding_offsets(dx: int, dy: int) -> list[tuple[int, int]]:
    """Return the offsets at which a wall hides (dx, dy). Halves are rounded away from zero."""
    length = max(abs(dx), abs(dy))
    return [
        (int(dx * step / length + np.copysign(0.5, dx)), int(dy * step / length + np.copysign(0.5, dy)))
        for step in range(1, length)
    ]


def _compute_rank_key(offset: tuple[int, int]) -> tuple[int, ...]:
    dx, dy = offset
    return dx**2 + dy**2, bearing(dx, dy), dy, dx


RANK_DIRECTIONS = np.full(RANK_COUNT, UNSEEN, np.uint8)
"""[rank]: the direction of that offset."""

RANK_BITS = np.zeros((2, RANK_COUNT), np.uint64)
"""[word, rank]: the mask that has only that rank."""

OCCLUDED_RANKS = np.zeros((RANK_COUNT, 2), np.uint64)
"""[rank, word]: the ranks that a wall at that offset hides."""

RANKS_IN_SIGHT = np.zeros((MAX_SIGHT + 1, 2), np.uint64)
"""[sight, word]: the ranks within that range."""

_RANKS = np.full(2 * CELL_COUNT, NO_RANK, np.uint8)
"""[CELL_COUNT + cell - viewer]: the rank of `cell` as seen from `viewer`."""

_TOGGLE_PATTERNS = np.zeros((MAX_SIGHT + 1, 2, len(_AXIS_OFFSETS), len(_AXIS_OFFSETS) + XOR_WORD_COUNT), np.uint64)
"""[sight, word, row, column]: the bit that the centre of a square has in the mask of each cell of the square.
A row is padded with zeros, since it is read in whole blocks."""


def _fill_lookup_tables() -> None:
    offsets = sorted(((dx, dy) for dx in _AXIS_OFFSETS for dy in _AXIS_OFFSETS), key=_compute_rank_key)
    ranks = {offset: index + (index >= NO_RANK) for index, offset in enumerate(offsets)}
    for index, ((dx, dy), rank) in enumerate(ranks.items()):
        word = index // 64
        bit = np.uint64(1 << index % 64)
        RANK_BITS[word, rank] = bit
        RANK_DIRECTIONS[rank] = bearing(dx, dy)
        _RANKS[CELL_COUNT + dy * STRIDE + dx] = rank
        for wall_offset in _list_occluding_offsets(dx, dy):
            OCCLUDED_RANKS[ranks[wall_offset], word] |= bit
        for sight in range(max(abs(dx), abs(dy)), MAX_SIGHT + 1):
            RANKS_IN_SIGHT[sight, word] |= bit
            _TOGGLE_PATTERNS[sight, word, MAX_SIGHT - dy, MAX_SIGHT - dx] = bit


_fill_lookup_tables()


def get_rank(viewer: int, cell: int) -> int:
    """Return the rank of `cell` as seen from the cell `viewer`, or NO_RANK if it is beyond MAX_SIGHT."""
    return int(np.int64(_RANKS[np.uint32(CELL_COUNT + cell - viewer)]))


def is_marked(masks: NDArray[np.uint64], cell: int) -> bool:
    """Return whether `cell` itself, which has rank 0 in its own mask, is marked."""
    return bool(masks[0, cell] & np.uint64(1))


@mark_not_inlined
def clear_marks(masks: NDArray[np.uint64], size: int, sight: int) -> None:
    """Empty the masks that a house of this `size` reads: those of the floor and of the outer wall."""
    for word in range(1 + (sight > MAX_ONE_WORD_SIGHT)):
        for cell in range(get_cell(size, size) + 1):
            masks[word, cell] = 0


def _xor_square(words: NDArray[np.uint64], cell: int, pattern: NDArray[np.uint64], radius: int) -> None:
    """XOR the centre of `pattern` into the words around `cell`. A constant `radius` unrolls the loops."""
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1, XOR_WORD_COUNT):
            xor_words(words, cell + dy * STRIDE + dx, pattern[MAX_SIGHT + dy], MAX_SIGHT + dx)


@mark_not_inlined
def _toggle_both_words(masks: NDArray[np.uint64], cell: int, sight: int) -> None:
    patterns = _TOGGLE_PATTERNS[np.uint32(sight)]
    _xor_square(masks[0], cell, patterns[0], NEAR_WORD_RADIUS)
    _xor_square(masks[1], cell, patterns[1], MAX_SIGHT)


def toggle_mark(masks: NDArray[np.uint64], cell: int, sight: int) -> None:
    """Mark or unmark `cell` in the masks of all cells that have it within `sight`."""
    if mark_unlikely(sight > MAX_ONE_WORD_SIGHT):
        _toggle_both_words(masks, cell, sight)
    elif sight == 1:
        _xor_square(masks[0], cell, _TOGGLE_PATTERNS[1, 0], 1)
    else:
        _xor_square(masks[0], cell, _TOGGLE_PATTERNS[np.uint32(sight), 0], MAX_ONE_WORD_SIGHT)


def find_nearest_rank(near_word: np.uint64, far_word: np.uint64) -> int:
    """Return the lowest rank that is set in a mask's two words, or NO_RANK."""
    is_far = (near_word == 0) & (far_word != 0)
    return select_branchless(is_far, FIRST_FAR_RANK + count_trailing_zeros(far_word), count_trailing_zeros(near_word))


def find_direction(rank: int, near_visible: np.uint64, far_visible: np.uint64) -> int:
    """Return the direction of `rank`, or UNSEEN unless it is set in the two words of a cell's `visible_ranks`."""
    is_visible = (RANK_BITS[0, rank] & near_visible | RANK_BITS[1, rank] & far_visible) != 0
    return select_branchless(is_visible, int(np.int64(RANK_DIRECTIONS[rank])), UNSEEN)
