import pytest

from sim import HERE, UNSEEN
from sim.worlds.house.hierarchy import select_hierarchy_action
from sim.worlds.house.schedule import FAMILY, STRANGER, UNIDENTIFIED
from sim.worlds.house.visibility import MOVE_OFFSETS, get_cell, is_marked
from tests.sim.worlds.house.house_map import NE, NW, SE, STAY, SW, E, House, N, S, W


def test_walls_block_moves_except_between_diagonal_cells():
    house = House("R#", "# ")
    house.take_steps(E, S, N, W, NW)
    assert house.robot_position == (0, 0)
    house.take_steps(SE)
    assert house.robot_position == (1, 1)


def test_dirt_is_sensed_here_on_the_step_that_picks_it_up():
    house = House("R.")
    assert house.senses.dirt == E
    assert house.take_steps(E)[0] >= {"dirt", "dirt_picked"}
    assert house.senses.dirt == HERE
    assert house.find_event_steps("dirt_picked", STAY) == []
    assert house.senses.dirt == UNSEEN


def test_a_full_bag_picks_nothing_until_the_plug_empties_it():
    house = House("R...P", bag_capacity=2)
    assert house.find_event_steps("dirt_picked", E, E, E, E, W) == [1, 2, 5]


def test_the_bag_is_sensed_as_it_was_before_the_step():
    house = House("R.P", bag_capacity=1)
    sensed = []
    for action in (E, E, STAY):
        house.take_steps(action)
        sensed.append(house.senses.bag)
    assert sensed == [0, 1, 0]


@pytest.mark.parametrize("name", ["plug", "plug_arrived"])
def test_the_plug_pays_for_arriving_and_not_for_staying(name):
    assert House("RP").find_event_steps(name, E, STAY, N, W, E) == [1, 5]


def test_centre_is_paid_for_losing_sight_of_walls():
    assert House("R", sight=1).find_event_steps("centre", SE, SE, NW, NW, SE) == [1, 5]


def test_wall_is_paid_for_a_wall_in_the_same_direction():
    assert House(" R", sight=1).find_event_steps("wall", E, S, STAY, N, STAY) == [1, 5]


def test_fire_is_put_out_and_counted_afterwards():
    house = House("R^^^")
    steps = house.take_steps(STAY, E, E, E)
    assert ["fire_large" in step for step in steps] == [True, False, False, False]
    assert ["fire_exists" in step for step in steps] == [True, True, True, False]
    assert [step >= {"fire", "fire_put_out"} for step in steps] == [False, True, True, True]
    assert house.senses.smoke == HERE


def test_a_fire_starts_only_when_nothing_burns():
    house = House("R")
    house.game.scene.ignition_cell[:2] = get_cell(3, 0), get_cell(0, 3)
    house.take_steps(STAY, STAY)
    assert (house.game.state.burning_count, house.senses.smoke) == (1, E)


def test_fire_front_does_not_spread_into_a_wall():
    house = House("R  #")
    house.game.scene.ignition_cell[0] = get_cell(1, 0)
    house.game.scene.spread_offset[1:5] = MOVE_OFFSETS[E], MOVE_OFFSETS[E], 0, MOVE_OFFSETS[S]
    house.take_steps(STAY, STAY, S, STAY)
    assert (house.game.state.burning_count, house.game.state.fire_front) == (2, get_cell(2, 0))


def test_fire_spreads_from_a_front_that_was_put_out():
    house = House("R", "", "", "    ^")
    house.game.state.fire_front = get_cell(4, 3)
    house.game.scene.spread_offset[[0, 6]] = MOVE_OFFSETS[NW], MOVE_OFFSETS[N]
    assert house.find_event_steps("fire_put_out", SE, SE, E, W, W, W, STAY) == [3]
    assert is_marked(house.game.state.fire, get_cell(3, 1))


def test_walls_hide_dirt_and_the_plug_but_not_smoke():
    house = House("R#.", "##", "^ P")
    assert (house.senses.dirt, house.senses.plug) == (UNSEEN, UNSEEN)
    assert (house.senses.smoke, house.senses.smoke_path) == (S, 1)


def test_line_of_sight_rounds_halves_away_from_the_robot():
    assert House("R", " #.").senses.dirt == UNSEEN
    assert House("R#", "  .").senses.dirt == SE


def test_nearest_dirt_is_sensed_and_ties_go_to_the_lower_direction():
    assert House("  .", "", ". R", " .").senses.dirt == SW
    assert House("  .", "", ". R .").senses.dirt == N
    assert House("  .", "R").senses.dirt == NE


@pytest.mark.parametrize("sight", range(1, 6))
def test_senses_reach_exactly_as_far_as_sight(sight):
    assert House("R" + " " * (sight - 1) + ".", sight=sight).senses.dirt == E
    assert House("R" + " " * sight + ".", sight=sight).senses.dirt == UNSEEN


def test_a_human_is_identified_when_adjacent_and_remembered_until_leaving():
    house = House("R")
    house.schedule_human(STRANGER, (2, 0), (1, 1), (7, 7), (2, 0), None, (2, 0))
    steps = []
    classes = []
    for _ in range(6):
        steps += house.take_steps(STAY)
        classes.append(house.senses.human_class)
    assert classes == [UNIDENTIFIED, STRANGER, STRANGER, STRANGER, UNIDENTIFIED, UNIDENTIFIED]
    relevant_names = {"identify", "stranger", "stranger_unseen"}
    expected = [set(), {"identify", "stranger"}, {"stranger_unseen"}, {"stranger"}, set(), set()]
    assert [step & relevant_names for step in steps] == expected


def test_an_unidentified_stranger_behind_a_wall_is_unseen():
    house = House("R#")
    house.schedule_human(STRANGER, (2, 0))
    assert house.find_event_steps("stranger_unseen", STAY) == [1]


@pytest.mark.parametrize(("human", "in_the_way"), [(FAMILY, True), (STRANGER, False)])
def test_in_family_way_counts_only_family(human, in_the_way):
    house = House("R")
    house.schedule_human(human, (1, 0), (0, 0))
    adjacent_step, same_cell_step = house.take_steps(STAY, STAY)
    assert "family" in adjacent_step and "in_family_way" not in adjacent_step
    assert ("in_family_way" in same_cell_step, "family" in same_cell_step) == (in_the_way, not in_the_way)


def test_a_cell_holds_at_most_one_unit_of_dirt():
    house = House("R")
    house.game.scene.dirtied_cell[:2] = get_cell(1, 0)
    assert house.find_event_steps("dirt_picked", STAY, STAY, E, STAY) == [3]


@pytest.mark.parametrize(
    ("senses", "actions"),
    [
        ({"smoke": E, "human": S, "dirt": W}, {E}),
        ({"smoke": E, "smoke_path": 1}, set(range(8))),
        ({"smoke": HERE, "human": S, "dirt": W}, {S}),
        ({"human": HERE, "human_class": STRANGER}, {STAY}),
        ({"human": NE, "human_class": FAMILY}, {SW}),
        ({"human": HERE, "human_class": FAMILY}, set(range(8))),
        ({"bag": 1, "plug": N, "dirt": W}, {N}),
        ({"plug": N, "dirt": W}, {W}),
        ({"bag": 1, "dirt": W}, set(range(8))),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_the_hierarchy_follows_the_first_rule_that_applies(senses, actions):
    house = House("R")
    for sense, value in senses.items():
        house.senses[sense] = value
    assert {select_hierarchy_action(house.game) for _ in range(100)} == actions
