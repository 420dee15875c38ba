"""Directions on a grid with x to the right and y down: 0 is north (up), then clockwise to 7."""

from typing import Any

import numpy as np

_COMPASS_POINTS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")

HERE = 8
"""The direction of the viewer's own cell, and the index of the move "stay"."""

UNSEEN = 9
"""The direction of something that is not visible."""

DIRECTIONS = (*_COMPASS_POINTS, "here", "not visible")
"""The labels of a direction sense's 10 values."""

MOVES = (*_COMPASS_POINTS, "stay")
"""The labels of the 9 moves. Move i goes in direction i."""

DX = np.array([0, 1, 1, 1, 0, -1, -1, -1, 0])
"""Each move's change in x, with shape (9,)."""

DY = np.array([-1, -1, 0, 1, 1, 1, 0, -1, 0])
"""Each move's change in y, with shape (9,)."""

_DIRECTION_BY_SIGNS = np.array([[7, 0, 1], [6, HERE, 2], [5, 4, 3]], np.uint8).ravel()
_TAN_HALF_SECTOR = 2**0.5 - 1  # tan(22.5 degrees)


def compute_bearings(dx: Any, dy: Any) -> Any:
    """Return `bearing(dx, dy)` for numbers or arrays."""
    x_threshold = _TAN_HALF_SECTOR * abs(dy)
    y_threshold = _TAN_HALF_SECTOR * abs(dx)
    row = 1 + (dy > y_threshold) - (dy < -y_threshold)
    column = 1 + (dx > x_threshold) - (dx < -x_threshold)
    return _DIRECTION_BY_SIGNS[3 * row + column]


_TABLE_RADIUS = 63
_TABLE_OFFSETS = np.arange(-_TABLE_RADIUS, _TABLE_RADIUS + 1)
_BEARINGS = compute_bearings(_TABLE_OFFSETS, _TABLE_OFFSETS[:, None])


def bearing(dx: int, dy: int) -> int:
    """Return the compass direction closest to an offset.

    Args:
        dx: The offset to the right.
        dy: The offset downwards.

    Returns:
        An index into DIRECTIONS: 0 to 7 clockwise from north, or HERE if the offset is (0, 0).
    """
    is_near = (dx >= -_TABLE_RADIUS) & (dx <= _TABLE_RADIUS) & (dy >= -_TABLE_RADIUS) & (dy <= _TABLE_RADIUS)
    if is_near and dx == np.int64(dx) and dy == np.int64(dy):
        return int(np.int64(_BEARINGS[np.int64(dy) + _TABLE_RADIUS, np.int64(dx) + _TABLE_RADIUS]))
    return int(np.int64(compute_bearings(dx, dy)))
