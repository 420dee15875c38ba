import numpy as np
import pytest

from sim.support.errors import InputError
from sim.support.validation import require_integer, require_known, require_number


@pytest.mark.parametrize("value", [3, 3.0, np.int8(3), np.float32(3)])
def test_valid_number_is_converted_to_the_required_type(value):
    assert repr(require_integer("count", value, 3, 3)) == "3"
    assert repr(require_number("rate", value)) == "3.0"


@pytest.mark.parametrize("value", [0, 1001, 1.5, float("nan"), float("inf"), True, None, "2"])
def test_invalid_integer_is_reported_with_its_name_range_and_value(value):
    with pytest.raises(InputError) as raised:
        require_integer("count", value, 1, 1000)
    assert str(raised.value) == f"count must be a whole number from 1 to 1,000, not {value!r}"


def test_number_with_commas_gets_a_hint():
    with pytest.raises(InputError) as raised:
        require_number("rate", "1,5")
    assert str(raised.value) == "rate must be a number from -1e15 to 1e15, not '1,5': write it without commas"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Hose", "unknown world 'Hose' (did you mean 'house'?); allowed: house, ant"),
        ("zzz", "unknown world 'zzz'; allowed: house, ant"),
    ],
)
def test_unknown_name_is_reported_with_the_closest_match(name, expected):
    with pytest.raises(InputError) as raised:
        require_known("world", ["ant", name], ["house", "ant"])
    assert str(raised.value) == expected
