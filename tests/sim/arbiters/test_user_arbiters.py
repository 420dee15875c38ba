"""A user's arbiter: its declaration, its settings, and errors that cite its line."""

import re
from itertools import islice

import numpy as np
import pytest

from sim import Arbiter, Phase, Setting, bits_to_index
from sim.engine.checks import check_world
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.tracing import trace_steps
from sim.engine.trial import Trial
from sim.support.errors import ArbiterError, InputError, WorldError
from sim.worlds import resolve_world
from tests.helpers import SHORT_PHASES, TUG_WORLD
from tests.sim.minimal_world import APPENDED_LINE_NUMBER, LAST_STEP_LINE, write_modified_world

WORLD = resolve_world(TUG_WORLD)
TEMPLATE = """import numpy as np
from sim import Arbiter, Phase, sample_boltzmann

def act(arbiter_state, shared_state, step, random_bits):
    arbiter_state.count += 1
    if {condition}:
        {act}
    return 0

def update(arbiter_state, shared_state, step):
    if step.episode_step == 20:
        {update}

arbiter = Arbiter(
    name="faulty",
    act=act,
    training=Phase(act=act, update=update),
    shares_q=True,
    declare_fields=lambda layout, dtype: dict(count=int),
)
"""
LATE_CONDITION = "arbiter_state.count == 250 and arbiter_state.rewards[0] < 1"  # a later episode, in the second lane
LINE_NUMBERS = {"act": 7, "update": 12}
FIXED_ACTION = 0


def write_arbiter(directory, act="pass", update="pass"):
    path = directory / "faulty.py"
    path.write_text(TEMPLATE.format(condition=LATE_CONDITION, act=act, update=update))
    return path


def select_fixed_action(arbiter_state, shared_state, step, random_bits):
    return FIXED_ACTION


def select_by_count(arbiter_state, shared_state, step, random_bits):
    arbiter_state.count += 1
    return arbiter_state.count % 2


def count_update(arbiter_state, shared_state, step):
    arbiter_state.count += shared_state.increment


def select_stored_action(arbiter_state, shared_state, step, random_bits):
    return bits_to_index(random_bits, 2) if arbiter_state.count % 2 else 0


def create_arbiter(**fields):
    defaults = {"name": "mine", "act": select_by_count, "declare_fields": lambda layout, dtype: {"count": int}}
    return Arbiter(**defaults | fields)


def evaluate_arbiter(arbiter, world=WORLD):
    return Trial(Simulator.create(world, arbiter), 1).evaluate(np.array([[1, 1], [0.5, 1]]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "statement", "message"),
    [
        ("act", "return 2", "the action that act returns must be a whole number from 0 to 1, not 2"),
        ("act", "return -1", "not -1"),
        ("act", "return 0.5", "not 0.5"),
        ("act", "return None", "not None"),
        ("act", "step.leader = 3", "'leader' must be a whole number from 0 to 2, not 3"),
        ("act", "step.episode_step = 10**6", "step.episode_step is read-only"),
        ("act", "return int(shared_state.v[step.state_rows[1] + 1])", "IndexError"),
        ("act", "return sample_boltzmann(shared_state.q[0] * np.nan, 1.0, random_bits)", "not NaN"),
        ("act", "return step.state.place", "state"),
        ("update", "arbiter_state.count = 0.5", "0.5"),
        ("update", "shared_state.q[0, 0] = 7", "read-only"),
    ],
)
def test_fault_is_reported_at_its_line(tmp_path, function, statement, message):
    path = write_arbiter(tmp_path, **{function: statement})
    with pytest.raises(InputError, match=rf"faulty\.py, line {LINE_NUMBERS[function]}: .*{message}"):
        evaluate_arbiter(path)


@pytest.mark.slow
def test_action_out_of_range_never_reaches_the_unchecked_house(tmp_path):
    simulator = Simulator.create("house", write_arbiter(tmp_path, act="return 10**6"), learning=SHORT_PHASES)
    with pytest.raises(ArbiterError, match=r"faulty\.py, line 7: .* from 0 to 8, not 1000000"):
        check_world(simulator)


@pytest.mark.slow
def test_fault_of_the_world_is_not_attributed_to_the_arbiter(tmp_path):
    world = write_modified_world(tmp_path, LAST_STEP_LINE, LAST_STEP_LINE + "    game.senses.nothing = action\n")
    with pytest.raises(WorldError, match=f"wörld.py, line {APPENDED_LINE_NUMBER}"):
        evaluate_arbiter(create_arbiter(), world)


@pytest.mark.slow
def test_own_settings_reach_compiled_code_and_set_the_length_of_training():
    arbiter = create_arbiter(
        training=Phase(act=select_fixed_action, update=count_update, length_setting="warmup_steps"),
        settings={"warmup_steps": Setting(10, 0, 1000), "increment": Setting(1, 1, 5)},
    )
    simulator = Simulator.create(WORLD, arbiter, learning={"warmup_steps": 123, "increment": 2})
    assert Trial(simulator, 1).run_training(np.ones((1, 2)))["count"].tolist() == [246]
    assert "increment" not in simulator.with_arbiter("top-q").learning
    with pytest.raises(InputError, match=r"learning\.increment must be a whole number from 1 to 5, not 6"):
        Simulator.create(WORLD, arbiter, learning={"increment": 6})


@pytest.mark.slow
def test_policy_of_an_arbiter_with_memory_is_unchanged_by_tracing_and_cannot_be_saved(tmp_path):
    policy = Policy(Trial(Simulator.create(WORLD, create_arbiter(weights=None)), 1), np.ones(0))
    assert [snapshot.action for snapshot in islice(trace_steps(policy), 1, 6)] == [1, 0, 1, 0, 1]
    assert policy.act([[0]] * 4).tolist() == [1, 0, 1, 0]
    assert policy.act([[0]] * 2, action_mask=[[1, 0], [0, 1]]).tolist() == [0, 1]
    with pytest.raises(InputError, match="'mine' cannot be saved"):
        policy.save(tmp_path / "policy")


@pytest.mark.slow
def test_changed_global_takes_effect_and_a_policy_checks_its_action(monkeypatch):
    arbiter = create_arbiter(act=select_fixed_action)
    assert evaluate_arbiter(arbiter).rates[0].tolist() == [100, 0]
    monkeypatch.setitem(globals(), "FIXED_ACTION", 2)
    policy = Policy(Trial(Simulator.create(WORLD, arbiter), 1), np.ones(2))
    with pytest.raises(ArbiterError, match=f"line {select_fixed_action.__code__.co_firstlineno + 1}: .*not 2"):
        policy.act([0])


@pytest.mark.slow
def test_initial_values_that_depend_on_the_batch_are_refused():
    def initialize(arbiter_states, table_layout, learning, rng):
        arbiter_states["count"] = np.arange(len(arbiter_states))

    with pytest.raises(ArbiterError, match="arbiter 'mine' is not deterministic"):
        check_world(Simulator.create(WORLD, create_arbiter(act=select_stored_action, initialize=initialize)))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "a/b"}, "name must be"),
        ({"name": "top-q"}, "name must be other than"),
        ({"act": None}, "act must be a function"),
        ({"act": 3}, "act must be a plain function"),
        ({"weights": "both"}, "weights must be"),
        ({"settings": {"gamma": Setting(0.5)}}, "setting 'gamma' must be an identifier other than"),
        ({"settings": {"rate": 0.5}}, "must be declared as Setting"),
        ({"training": Phase(act=select_by_count, update=None)}, "training.update must be"),
        ({"training": Phase(act=select_by_count, update=count_update, length_setting="gamma")}, "length_setting"),
        ({"declare_fields": lambda layout, dtype: {"table": object}}, "numeric type"),
        ({"declare_fields": lambda layout, dtype: {"table": (dtype, -1)}}, "numeric type"),
        ({"declare_fields": lambda layout, dtype: {"table": (dtype, 10**12)}}, "the limit is 400 MB"),
        ({"declare_fields": lambda layout, dtype: layout.rows}, "test_user_arbiters.py, line"),
    ],
)
def test_invalid_declaration_is_refused(fields, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Simulator.create(WORLD, create_arbiter(**fields))


def test_string_is_a_name_and_never_executes_a_file(tmp_path):
    with pytest.raises(InputError, match="unknown arbiter"):
        Simulator.create(WORLD, str(write_arbiter(tmp_path)))
