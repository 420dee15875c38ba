import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.core.ranges import Range
from evolve.search.space import SearchSpace


@given(st.lists(st.floats(-1, 2), min_size=2, max_size=2))
def test_decoded_rewards_are_in_bounds_and_round_trip(genes):
    space = SearchSpace(
        {"first": Range(0.01, 1), "second": Range(0.123456, 7.654321), "fixed": Range(0.333333, 0.333333)}
    )
    rewards = space.decode_genes(np.array([genes]))
    ((first, second, fixed),) = rewards
    assert 0.01 <= first <= 1
    assert 0.123456 <= second <= 7.654321
    assert fixed == 0.333333
    assert space.decode_genes(space.encode_rewards(rewards)) == pytest.approx(rewards, rel=1e-3)
