import numpy as np
import pytest

from fitness import BUILTIN_FITNESSES, Points
from sim.worlds.house import world


@pytest.mark.parametrize(("name", "plug_score"), [("original", 30), ("revised", 3)])
def test_builtin_fitnesses_differ_only_in_the_plug(name, plug_score):
    rates = np.array([1.0, 2, 30, 4, 50, 60, 10])
    assert BUILTIN_FITNESSES[name](world.events, rates) == pytest.approx(-1 + 2 + plug_score + 20 - 5 - 6 - 5)


def test_event_without_points_has_weight_zero():
    assert Points("some", {"b": 2})(["a", "b"], np.array([[100.0, 1], [100, 3]])).tolist() == [2, 6]


def test_with_points_overrides_only_the_given_events():
    base = Points("base", {"a": 1, "b": 2})
    assert base.with_points("derived", {"b": 5}) == Points("derived", {"a": 1, "b": 5})
    assert base.points == {"a": 1, "b": 2}
