"""A failure in a user's world is reported in one line, which locates it."""

import pytest

from sim.support.errors import InputError
from tests.sim.minimal_world import APPENDED_LINE_NUMBER, LAST_STEP_LINE, measure_rates, write_modified_world

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("game.senses.nothing = action", "sense 'nothing' must be a whole number from 0 to 0, not 1"),
        ("game.senses.nothing = -action", "not -1"),
        ("game.senses.nothing = np.sqrt(-1.0 * action)", "cannot hold nan"),
        ("game.senses.nothing = 'yes'", "not 'yes'"),
        ("game.paid.left = np.nan", "agent 'left' must be a number"),
        ("game.events.went_left = np.inf", "event 'went_left'"),
        ("game.events.went_lift = 1", "did you mean 'went_left'"),
        ("if game.settings.right_pay > 5: game.state.gone = 1", "'gone' is not declared"),
        ("if game.settings.right_pay > 5: game.paid.left = game.state.gone", "gone"),
        ("game.paid.left = np.zeros(2)[action + 1]", "IndexError"),
        ("game.paid.left = 1 // action", "ZeroDivisionError"),
        ("game.paid.left = len(dir())", "numba cannot compile this"),
        ("game.paid.left = undefined", "NameError"),
        ("game.paid.left = = 1", "invalid syntax"),
    ],
)
def test_failure_is_reported_at_its_line(tmp_path, statement, expected):
    path = write_modified_world(tmp_path, LAST_STEP_LINE, f"{LAST_STEP_LINE}    {statement}\n")
    with pytest.raises(InputError, match=rf"my wörld\.py, line {APPENDED_LINE_NUMBER}") as raised:
        measure_rates(path)
    assert expected in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("if action: return True", "episodic=True"),
        ("game.paid.left = random()\nfrom random import random", r"use game\.dice"),
        ("game.paid.left = np.random.random()", r"use game\.dice"),
        ("game.settings.right_pay += 1", "read-only"),
    ],
)
def test_violation_of_the_step_contract_is_named(tmp_path, statement, expected):
    path = write_modified_world(tmp_path, LAST_STEP_LINE, f"{LAST_STEP_LINE}    {statement}\n")
    with pytest.raises(InputError, match=expected):
        measure_rates(path)
