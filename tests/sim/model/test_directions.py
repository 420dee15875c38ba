import math

import pytest

from sim import DIRECTIONS, DX, DY, MOVES, bearing


def test_each_move_goes_in_the_direction_with_its_index():
    assert [bearing(dx, dy) for dx, dy in zip(DX, DY, strict=True)] == list(range(len(MOVES)))


@pytest.mark.parametrize(
    ("dx", "dy", "expected"),
    [(0, -4, "north"), (2, -5, "north"), (3, -7, "north-east"), (5, 2, "east"), (-1, 2, "south-west"), (0, 0, "here")],
)
def test_bearing_is_the_closest_compass_direction(dx, dy, expected):
    assert DIRECTIONS[bearing(dx, dy)] == expected


def test_bearing_matches_the_angle_for_small_large_and_fractional_offsets():
    offsets = [-1000, -64, -63, -26, -1, -0.4, 0, 0.3, 1, 2.0, 2.5, 27, 63, 64, 1000]
    for dx, dy in ((dx, dy) for dx in offsets for dy in offsets if dx or dy):
        assert bearing(dx, dy) == round(math.atan2(dx, -dy) / (math.pi / 4)) % 8
