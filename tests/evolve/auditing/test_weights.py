import numpy as np
import pytest

from evolve.auditing.weights import WeightProgram, find_safe_range


def create_program(weights, difference):
    program = WeightProgram(weights=np.array(weights, float), spreads=np.abs(difference) + 0.0)
    program.add_constraint(np.array(difference, float))
    return program


@pytest.mark.parametrize("seed", range(30))
def test_solution_prefers_good_policy_and_keeps_signs(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=5) * 10.0 ** rng.integers(-4, 4, 5)
    truth = np.sign(weights) * rng.random(5)
    program = WeightProgram(weights=weights, spreads=np.ones(5))
    for difference in rng.normal(size=(6, 5)):
        program.add_constraint(difference * np.sign(difference @ truth))
    solution = program.solve()
    assert (program.differences @ solution > 0).all()
    assert (solution * weights >= 0).all()


def test_sign_changes_only_where_allowed():
    program = create_program([1, 0], [-3, -1])
    assert program.solve() is None
    program.allow_signs(np.array([0, -1]))
    weights = program.solve()
    assert weights[0] >= 0 > weights[1]


def test_only_the_exploited_term_changes():
    program = create_program([1, 1], [-40, 10])
    program.exploited = {0}
    assert program.solve() == pytest.approx([0.11, 1])


def test_safe_range_ends_at_the_tie():
    assert find_safe_range(np.array([1.0, 1]), np.array([-40.0, 10]), 0) == (None, 0.25)
    assert find_safe_range(np.array([1.0, 1]), np.array([-40.0, 10]), 1) == (4, None)
