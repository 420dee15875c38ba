"""Each update and selection rule, in the interpreter, against a hand calculation."""

from types import SimpleNamespace

import numpy as np
import pytest

from sim.arbiters.boltzmann import build_sampling_tables, compute_probabilities, sample_from_cdf, sample_gumbel_max
from sim.arbiters.q_learning import update_q
from sim.arbiters.shared_q import select_negotiated_action
from sim.arbiters.single_q import get_epsilon_greedy_probabilities, sample_epsilon_greedy, update_from_rewards
from sim.arbiters.w_learning import select_leader, select_training_action, update_q_and_w, update_w
from sim.model.rng import split_seed

pytestmark = pytest.mark.filterwarnings("ignore:overflow")
SAMPLE_COUNT = 4000


def make_float_record(**fields):
    return SimpleNamespace(**{name: np.array(value, np.float32) for name, value in fields.items()})


def make_transition(**overrides):
    """Return the rollout state of two agents with two states each, both moving from the first to the second."""
    fields = {
        "state_rows": np.array([0, 2]),
        "next_state_rows": np.array([1, 3]),
        "unit_rewards": np.float32([1, 0]),
        "action": 1,
        "episode_step": 1,
        "terminated": False,
    }
    return SimpleNamespace(**fields | overrides)


def generate_random_bits(count):
    return (split_seed(np.uint64(7), index) for index in range(count))


def measure_frequencies(sample_action):
    return np.bincount([sample_action(bits) for bits in generate_random_bits(SAMPLE_COUNT)]) / SAMPLE_COUNT


@pytest.mark.parametrize(
    ("alpha", "terminated", "first_q", "second_q"),
    [
        (0, False, 2 + (1 + 0.5 * 4 - 2) / 4, 1 + (0.5 * 8 - 1) / 1),
        (0.1, False, 2 + 0.1 * (1 + 0.5 * 4 - 2), 1 + 0.1 * (0.5 * 8 - 1)),
        (0, True, 2 + (1 - 2) / 4, 0),
    ],
)
def test_q_update_moves_each_agent_towards_its_target(alpha, terminated, first_q, second_q):
    state = make_float_record(
        q=[[0, 2], [4, 3], [0.5, 1], [8, 0]], v=[2, 4, 1, 8], visit_counts=[[0, 3], [0, 0], [0, 0], [0, 0]]
    )
    update_q(state, make_float_record(gamma=0.5, alpha=alpha), make_transition(terminated=terminated))
    assert state.q[[0, 2], 1] == pytest.approx([first_q, second_q])
    assert state.v == pytest.approx([first_q, 4, max(0.5, second_q), 8])


def test_w_update_changes_all_agents_but_the_leader():
    state = make_float_record(
        rewards=[0.5, 1], w=[0.1, 0, 0.3, 0], w_update_counts=[1, 0, 5, 0], current_w=[0, 0], predicted_returns=[0, 0]
    )
    transition = make_transition()
    select_leader(state, transition)
    update_w(state, make_float_record(gamma=0.5, v=[4, 2, 9, 9]), transition)
    assert transition.leader == 1
    assert state.w == pytest.approx([0.1 + (0.5 * (4 - 1 - 0.5 * 2) - 0.1) / 2, 0, 0.3, 0])
    assert state.w_update_counts.tolist() == [2, 0, 5, 0]


def test_online_w_update_measures_the_loss_from_v_and_precedes_the_q_update():
    state = make_float_record(
        rewards=[1, 0.5],
        w=[1, 0, 0, 0],
        w_update_counts=[0, 0, 0, 0],
        current_w=[0, 0],
        predicted_returns=[0, 0],
        q=[[0, 2], [4, 3], [6, 7], [8, 0]],
        v=[2, 4, 7, 8],
    )
    transition = make_transition()
    select_leader(state, transition)
    update_q_and_w(state, make_float_record(gamma=0.5, alpha=1), transition)
    assert state.w.tolist() == [1, 0, 0.5 * (7 - 0.5 * 8), 0]
    assert state.q[[0, 2], 1].tolist() == [3, 4]


def test_single_q_learns_from_the_weighted_sum_of_rewards():
    state = make_float_record(rewards=[0.5, 1], q=[[2, 2], [4, 6], [0, 0]])
    state.row_indices = np.array([0, 1])  # the first state has not been updated, so it has the initial row
    state.last_row_index = 1
    transition = make_transition(unit_rewards=np.float32([1, -2]))
    update_from_rewards(state, make_float_record(gamma=0.5, alpha=0.1), transition)
    assert state.row_indices.tolist() == [2, 1]
    assert state.q[2] == pytest.approx([2, 2 + 0.1 * (0.5 - 2 + 0.5 * 6 - 2)])
    assert state.q[0].tolist() == [2, 2]


def test_tie_in_w_selects_the_first_agent():
    transition = make_transition()
    select_leader(make_float_record(w=[0.2, 0, 0.2, 0], current_w=[0, 0]), transition)
    assert transition.leader == 0


def test_both_samplers_follow_the_boltzmann_distribution():
    q = np.float32([[1000, 1000.5, 1001]])
    expected = np.exp([0, 1, 2]) / np.exp([0, 1, 2]).sum()
    shared_state = SimpleNamespace(**build_sampling_tables(q, 0.5))
    assert compute_probabilities(q, 0.5)[0] == pytest.approx(expected)
    assert measure_frequencies(lambda bits: sample_from_cdf(shared_state, 0, bits)) == pytest.approx(
        expected, abs=0.025
    )
    assert measure_frequencies(lambda bits: sample_gumbel_max(q[0], 0.5, bits)) == pytest.approx(expected, abs=0.025)


def test_epsilon_greedy_explores_with_probability_epsilon():
    frequencies = measure_frequencies(lambda bits: sample_epsilon_greedy(np.float32([0, 1, 0]), 0.3, bits))
    assert frequencies == pytest.approx([0.1, 0.8, 0.1], abs=0.025)


def test_epsilon_greedy_probabilities_are_the_sampled_ones_when_actions_tie():
    q = np.float32([0, 1, 0, 1])
    frequencies = measure_frequencies(lambda bits: sample_epsilon_greedy(q, 0.2, bits))
    assert get_epsilon_greedy_probabilities(q, {"epsilon": 0.2}) == pytest.approx(frequencies, abs=0.025)


@pytest.mark.parametrize(("completed_steps", "expected"), [(0, 1), (500, 1), (750, 0.5), (999, 0)])
def test_online_exploration_falls_linearly_after_the_random_fraction(completed_steps, expected):
    state = make_float_record(w=[1, 0, 0, 0], current_w=[0, 0], q=np.zeros((4, 2)))
    shared_state = SimpleNamespace(
        train_steps=1000, random_fraction=0.5, temperature=0.1, start_temperature=0.2, action_count=2
    )
    step = make_transition(completed_steps=completed_steps, episode_step=0)
    leaders = []
    for bits in generate_random_bits(500):
        select_training_action(state, shared_state, step, bits)
        leaders.append(step.leader)
    assert leaders.count(2) / 500 == pytest.approx(expected, abs=0.06)


def test_negotiation_selects_the_agent_with_the_largest_loss():
    q = np.float32([[10, 9], [0, 0], [0, 3], [0, 0]])  # top-q would select the first agent
    shared_state = SimpleNamespace(regret=q.max(axis=1) - q.T, **build_sampling_tables(q, 0.01))
    state = SimpleNamespace(rewards=np.float32([1, 1]), enabled_agents=[0, 1], enabled_count=2)
    for bits in generate_random_bits(20):
        transition = make_transition()
        assert select_negotiated_action(state, shared_state, transition, bits) == 1
        assert transition.leader == 1
