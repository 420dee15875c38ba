"""Acting with a policy, and copying, pickling and saving it."""

import copy
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.policy import Policy
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.support.errors import InputError
from tests.helpers import CORRIDOR_WORLD, SHORT_PHASES, run_python

pytestmark = pytest.mark.slow


def copy_by_pickle(value):
    return pickle.loads(pickle.dumps(value))


def create_policy(world="ant", arbiter=None):
    simulator = Simulator.create(world, arbiter, learning=SHORT_PHASES)
    return Policy(Trial(simulator, 1), np.linspace(0.3, 1, len(simulator.weight_names)))


def collect_decisions(policy):
    sizes = list(policy.world.sense_sizes.values())
    observations = np.random.default_rng(0).integers(sizes, size=(100, len(sizes)))
    return [policy.leader, *((policy.act(observation), policy.leader) for observation in observations)]


def test_act_accepts_senses_in_order_or_by_name():
    policy = create_policy(CORRIDOR_WORLD)
    assert [policy.act([2]), policy.act({"cell": 2}), policy.act(np.array([2]))] == [1, 1, 1]


@pytest.mark.parametrize("observation", [[3], [-1], [0.5], [0, 0], {"room": 0}])
def test_act_rejects_an_invalid_observation(observation):
    with pytest.raises(InputError, match="observation must have a whole number for each of cell 0-2, not"):
        create_policy(CORRIDOR_WORLD).act(observation)


def test_get_table_returns_none_for_a_table_that_the_arbiter_lacks():
    policy = create_policy(arbiter="top-q")
    assert policy.get_table("q").shape == (20 + 20 + 10, 9)
    assert policy.get_table("w") is None


@pytest.mark.parametrize("arbiter", BUILTIN_ARBITERS)
def test_policy_copies_continue_identically(arbiter, tmp_path):
    policy = create_policy(arbiter=arbiter)
    collect_decisions(policy)
    policy.save(tmp_path / "policy.npz")
    copies = [copy.deepcopy(policy), copy_by_pickle(policy), Policy.load(tmp_path / "policy.npz")]
    copies.append(copy_by_pickle(copies[-1]))
    expected = collect_decisions(policy)
    assert len(set(expected)) > 3
    assert [collect_decisions(duplicate) for duplicate in copies] == [expected] * 4


def test_pickled_policy_keeps_its_world():
    policy = copy_by_pickle(create_policy(CORRIDOR_WORLD))
    assert policy.trial.run_test(policy.arbiter_states).rates.tolist() == [[1, 3]]


def test_baseline_policy_pickles_but_cannot_be_saved(tmp_path):
    policy = copy_by_pickle(create_policy(arbiter="forager"))
    with pytest.raises(InputError, match="written by hand"):
        policy.save(tmp_path / "policy.npz")


def test_loading_needs_neither_the_world_file_nor_gymnasium(tmp_path):
    world_path = tmp_path / "corridor.py"
    shutil.copy(CORRIDOR_WORLD, world_path)
    create_policy(world_path).save(tmp_path / "corridor.npz")
    world_path.unlink()
    trial = Trial(Simulator.create("gym:deep-sea-treasure-v0"), 1)
    Policy(trial, np.array([1, 0.2])).save(tmp_path / "diver.npz")
    program = """
import sys
sys.modules["gymnasium"] = None
from sim.engine.policy import Policy
print(Policy.load("corridor.npz").act([2]), Policy.load("diver.npz").act([0, 0]))
"""
    result = run_python("-c", program, cwd=tmp_path)
    assert result.stdout == "1 3\n", result.stderr


@pytest.mark.parametrize("arbiter", BUILTIN_ARBITERS)
def test_act_obeys_a_mask_in_any_world(arbiter):
    policy = create_policy(arbiter=arbiter)
    mask = np.arange(len(policy.world.actions)) % 4 == 1
    observations = (np.array(list(policy.world.sense_sizes.values())) * index // 50 for index in range(50))
    assert all(mask[policy.act(observation, mask)] for observation in observations)
    with pytest.raises(InputError, match="at least one action"):
        policy.act([0] * len(policy.world.senses), np.zeros_like(mask))


def test_simultaneous_saves_to_one_path_leave_one_whole_policy(tmp_path):
    policy = create_policy()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(policy.save, [tmp_path / "policy"] * 200))
    assert [path.name for path in tmp_path.iterdir()] == ["policy"]
    assert collect_decisions(Policy.load(tmp_path / "policy")) == collect_decisions(policy)


def test_save_replaces_only_a_saved_policy(tmp_path):
    policy = create_policy()
    (tmp_path / "notes.txt").write_text("notes")
    np.savez(tmp_path / "data.npz", values=[1, 2])
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in (*contents, tmp_path):
        with pytest.raises(InputError, match="is not a saved policy"):
            policy.save(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents

    policy.save(tmp_path / "policy")
    create_policy(CORRIDOR_WORLD).save(tmp_path / "policy")
    assert Policy.load(tmp_path / "policy").world.name == "corridor"


@pytest.mark.parametrize(
    ("name", "modify", "message"),
    [
        ("arbiter.row_indices", lambda array: array + 2000, "row that does not exist"),
        ("shared.q", lambda array: array[:, 1:], "shared.q has shape"),
        ("shared.guide_table", lambda array: array + 100, "action that does not exist"),
        ("leader", lambda array: array + 100, "leader is 103"),
        ("rewards", lambda array: array.astype(object), "allow_pickle=False"),
    ],
)
def test_load_rejects_a_modified_archive(tmp_path, name, modify, message):
    path = tmp_path / "policy.npz"
    create_policy(arbiter="single-q" if name.startswith("arbiter") else None).save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {name: modify(arrays[name])})
    with pytest.raises(InputError, match=message):
        Policy.load(path)


def test_load_rejects_a_missing_or_truncated_file(tmp_path):
    path = tmp_path / "policy.npz"
    with pytest.raises(InputError, match="cannot read"):
        Policy.load(path)
    create_policy().save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a valid saved policy"):
        Policy.load(path)


def test_single_q_table_has_the_initial_value_for_each_unvisited_state():
    simulator = Simulator.create("ant", "single-q", learning={"train_steps": 300, "optimism": 2})
    policy = Policy(Trial(simulator, 1), np.ones(3))
    q = policy.get_table("q")
    visit_counts = policy.get_table("visit_counts")
    assert q.shape == (2000, 9)
    assert visit_counts.sum() == 300
    assert ((q == 2) == (visit_counts == 0)).all()
