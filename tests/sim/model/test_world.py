import pytest

from sim import Agent, Setting
from sim.model.settings import resolve_settings
from sim.support.errors import InputError, WorldError
from tests.sim.minimal_world import create_world, do_nothing


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"agents": {"only": Agent(["level"])}}, "the number of agents must be a whole number from 2 to 32, not 1"),
        ({"agents": {"a": Agent(["level"]), "b": Agent(["levl"])}}, "did you mean 'level'"),
        ({"agents": {"a": Agent(["level"]), "b": Agent("level")}}, "agent 'b' must be declared as Agent"),
        ({"events": ["amount", "Rare"]}, "would be the name of two columns"),
        ({"events": ["amount", "two words"]}, "'two words' is not an identifier"),
        ({"name": "learning"}, "name must not be 'learning'"),
        ({"time_limit": 0}, "time_limit must be a whole number from 1 to 1,000,000, not 0"),
        ({"learning": {"gamma": 2}}, "learning.gamma must be a number from 0 to 1, not 2"),
    ],
)
def test_invalid_declaration_is_rejected(fields, expected):
    with pytest.raises(WorldError, match=expected):
        create_world(do_nothing, **fields)


def test_sense_is_described_by_its_label_or_value():
    world = create_world(do_nothing, senses={"level": 3, "front_door": ["closed", "open"]})
    assert world.describe_sense("level", 2) == "level: 2"
    assert world.describe_sense("front_door", 1) == "front door: open"


def test_setting_can_be_bounded_by_an_earlier_setting():
    declared = {"size": Setting(10, 1, 20), "walls": Setting(2, 0, "size")}
    assert resolve_settings("room", declared, {"size": 15, "walls": 15}) == {"size": 15, "walls": 15}
    with pytest.raises(InputError, match=r"room\.walls must be a whole number from 0 to 10 \(the size\), not 15"):
        resolve_settings("room", declared, {"walls": 15})
