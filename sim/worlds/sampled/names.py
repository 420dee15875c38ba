"""The agents, events and default points of a sampled world."""

from collections.abc import Mapping
from typing import NamedTuple

from sim.model.world import check_names
from sim.support.errors import InputError
from sim.support.validation import require_known, require_number
from sim.worlds.sampled.terms import Terms

RETURN_EVENT = "episode_return"
MISSING_REWARDS_MESSAGE = (
    "gym:{name} has no reward_space, so name the reward terms to tune. Pass --world FILE.py, where the file has "
    "`from sim.gym.sampled import gym_world` and "
    '`world = gym_world("{name}", rewards={{"task": lambda step: step.reward, "time": lambda step: -0.01}})`. '
    "Each term is a key of info or a function of the transition: see docs/gymnasium.md"
)


class Names(NamedTuple):
    agents: list[str]
    events: list[str]
    points: dict[str, float]


def create_names(name: str, reward_shape: tuple[int, ...], terms: Terms, points: Mapping[str, float] | None) -> Names:
    """Validate the names and `points` here, because `World` would do so only after seconds of sampling."""
    if not reward_shape and not terms.rewards:
        raise InputError(MISSING_REWARDS_MESSAGE.format(name=name))
    own_events = [f"r{index}" for index in range(reward_shape[0])] if reward_shape else [RETURN_EVENT]
    agents = list(terms.rewards) or [f"agent{index}" for index in range(len(own_events))]
    events = [*own_events, *terms.metrics]
    check_names(agents, events)
    if points is None:
        points = dict.fromkeys(own_events, 1.0)
    if not isinstance(points, Mapping) or not points:
        raise InputError(f"points must be a dict from one or more of {', '.join(events)} to numbers, not {points!r}")
    require_known("event", points, events)
    return Names(
        agents=agents,
        events=events,
        points={event: require_number(f"points[{event!r}]", value) for event, value in points.items()},
    )
