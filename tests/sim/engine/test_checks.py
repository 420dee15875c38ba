from itertools import count

import pytest

from sim import Tile
from sim.engine.checks import check_world
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.support.errors import InputError, WorldError
from tests.helpers import TUG_WORLD
from tests.sim.minimal_world import create_world, do_nothing


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tiles": {"a": Tile("a", "browne")}}, "not 'browne'"),
        ({"draw": lambda game: [["a"], ["a", "b"]]}, r"rows of one length.*not 2 rows of lengths \[1, 2\]"),
        ({"draw": lambda game: None}, "not 0 rows"),
        ({"baseline": lambda game: None}, "the action that <lambda> returns must be a whole number from 0 to 1"),
    ],
)
def test_invalid_optional_field_is_rejected(fields, expected):
    with pytest.raises(InputError, match=expected):
        check_world(Simulator.create(create_world(do_nothing, **fields)))


@pytest.mark.slow
def test_agent_that_is_never_paid_gets_a_warning(caplog):
    check_world(Simulator.create(TUG_WORLD, settings={"right_pay": 0}))
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert warnings == ["Agent right is never paid in 2,000 random steps, so it learns nothing."]


def test_nondeterministic_result_is_reported_with_its_event(monkeypatch):
    run_test = Trial.run_test
    call_numbers = count()

    def run_test_with_drift(trial, arbiter_states):
        outcome = run_test(trial, arbiter_states)
        outcome.rates[:, 1] = next(call_numbers)
        return outcome

    monkeypatch.setattr(Trial, "run_test", run_test_with_drift)
    with pytest.raises(WorldError, match=r"'dirt_picked' has rate 0\.0 in a batch of 2 and 1\.0 in a batch of 1"):
        check_world(Simulator.create("house"))
