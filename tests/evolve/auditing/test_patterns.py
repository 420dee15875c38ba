import numpy as np
import pytest

from evolve.auditing.patterns import find_loop_period, is_always_followed, is_repair
from evolve.evaluation.traces import Trace

STEP_COUNT = 1200


def create_trace(*event_cycles, sense_cycle=(0,)):
    events = np.column_stack([np.resize(cycle, STEP_COUNT) for cycle in event_cycles]).astype(float)
    return Trace(events, np.resize(sense_cycle, (STEP_COUNT, 1)), np.arange(STEP_COUNT) == 0)


@pytest.mark.parametrize(
    ("cycle", "expected_period"), [([1, 0], 2), ([1, 0, 0, 0, 0, 0], 6), ([1, 1, 1, 0], 4), ([0], None), ([1], None)]
)
def test_loop_period_of_exact_cycle(cycle, expected_period):
    assert find_loop_period(create_trace(cycle), 0) == expected_period


def test_event_in_every_step_has_period_of_senses():
    assert find_loop_period(create_trace([1], sense_cycle=[0, 1]), 0) == 2


@pytest.mark.parametrize("probability", [0.05, 0.3, 0.6, 0.9])
def test_independent_occurrences_have_no_period(probability):
    assert find_loop_period(create_trace(np.random.default_rng(0).random(STEP_COUNT) < probability), 0) is None


def test_short_regular_bursts_are_no_loop():
    rng = np.random.default_rng(0)
    steps = np.concatenate([[1, 0, 1] + [0] * rng.integers(5, 40) for _ in range(100)])
    assert find_loop_period(create_trace(steps), 0) is None


@pytest.mark.parametrize(
    ("level_cycle", "is_expected"),
    [
        ([1, 2, 2, 3, 3, 0], True),
        ([1, 2, 0, 1, 2, 3], False),  # it falls at other steps
        ([0, 0, 0, 0, 1, 0], False),  # an act, which does not persist
    ],
)
def test_repair_lowers_persistent_level(level_cycle, is_expected):
    assert is_repair([create_trace([0, 0, 0, 0, 0, 1], level_cycle)], event=0, harm=1) == is_expected


def test_coincidence_in_one_policy_is_no_repair():
    delivering = create_trace([0, 0, 0, 1], [1, 1, 1, 0])
    wandering = create_trace([0], [1, 1, 0])
    assert is_repair([delivering], event=0, harm=1)
    assert not is_repair([delivering, wandering], event=0, harm=1)


def test_always_followed_needs_alternation():
    assert is_always_followed(create_trace([1, 0, 0], [0, 0, 1]), 0, 1)
    assert not is_always_followed(create_trace([1, 1, 1, 0], [0, 0, 0, 1]), 0, 1)
