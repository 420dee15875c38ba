import numpy as np
import pytest

from sim.model.observations import split_batch
from sim.support.errors import InputError


@pytest.mark.parametrize(
    ("observation", "path", "ndim", "expected"),
    [
        (3, (), 0, None),
        (np.array([3]), (), 0, [3]),
        (np.array([3]), (), 1, None),
        ([[1, 2]], (), 1, [[1, 2]]),
        ((1, 2), (0,), 0, None),
        ([1, 2], (0,), 0, None),
        ([(1, 2), (3, 4)], (0,), 0, [(1, 2), (3, 4)]),
        ((np.array([1, 3]), np.array([2, 4])), (0,), 0, [(1, 2), (3, 4)]),
        ({"x": [1, 2]}, ("x",), 1, None),
        ({"x": np.array([1, 2])}, ("x",), 0, [{"x": 1}, {"x": 2}]),
        ([{"x": 1}], ("x",), 0, [{"x": 1}]),
    ],
)
def test_batch_is_recognized_by_its_leading_axis(observation, path, ndim, expected):
    assert split_batch(observation, path, ndim) == expected


def test_batch_with_a_short_array_is_refused():
    with pytest.raises(InputError, match="must have length 2"):
        split_batch({"x": [1, 2], "y": [1]}, ("x",), 0)
