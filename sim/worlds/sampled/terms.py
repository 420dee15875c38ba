"""Reward terms and metrics: named numbers that are computed from each transition of an environment."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from sim.model.world import MAX_AGENTS, MAX_EVENTS
from sim.support.errors import InputError, format_user_error
from sim.support.validation import MAX_MAGNITUDE, require_integer


@dataclass(frozen=True, slots=True)
class Transition:
    """One step of an environment: the argument of a reward term or a metric.

    Attributes:
        observation: The observation before the step.
        action: The member of `action_space` that was taken.
        reward: The environment's own reward: a number or, in a multi-objective environment, an array.
        next_observation: The observation that `step` returned.
        terminated: Whether the step reached a terminal state.
        truncated: Whether the episode was truncated, as by a time limit.
        info: The `info` that `step` returned.
    """

    observation: Any
    action: int
    reward: Any
    next_observation: Any
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]

    @classmethod
    def create(cls, observation: Any, action: Any, result: tuple[Any, ...]) -> Transition:
        """`result` is what the environment's `step` has returned."""
        next_observation, reward, terminated, truncated, info = result
        return cls(observation, action, reward, next_observation, bool(terminated), bool(truncated), info)


Term = str | Callable[[Transition], Any]
"""A key of `info`, or a function of the transition. Its value is a finite number or a bool."""


def parse_terms(parameter: str, terms: Any) -> dict[str, Term]:
    if not isinstance(terms, Mapping):
        raise InputError(f"{parameter} must be a dict from names to info keys or functions, not {terms!r}")
    for name, term in terms.items():
        if not isinstance(name, str) or not (isinstance(term, str) or callable(term)):
            raise InputError(
                f"{parameter} must map each name to an info key or a function of a Transition, not {name!r} to {term!r}"
            )
    return dict(terms)


def _describe_exception(error: Exception) -> str:
    """Locate `error` in the term's own file. The traceback's first frame is the caller of the term."""
    term_frames = traceback.extract_tb(error.__traceback__)[1:]
    return format_user_error(error, term_frames[0].filename) if term_frames else f"{type(error).__name__}: {error}"


def _describe_step(transition: Transition) -> str:
    return f"at observation {transition.observation!r} and action {transition.action}"


def evaluate_term(label: str, term: Term, transition: Transition) -> float:
    if isinstance(term, str):
        if term not in transition.info:
            raise InputError(
                f"{label}: info has no key {term!r} {_describe_step(transition)}, only {list(transition.info)}. "
                f"For a key that some steps omit, use lambda step: step.info.get({term!r}, 0)"
            )
        value = transition.info[term]
    else:
        try:
            value = term(transition)
        except Exception as error:
            raise InputError(f"{label} failed {_describe_step(transition)}: {_describe_exception(error)}") from error
    number = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
    if not isinstance(number, int | float) or not abs(number) <= MAX_MAGNITUDE:  # NaN fails the comparison
        raise InputError(
            f"{label} must be a bool or a number from -1e15 to 1e15, not {value!r}, {_describe_step(transition)}"
        )
    return float(number)


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The user's terms. A step's values are the `rewards`, then the environment's own reward, then the `metrics`.

    If `rewards` is empty, the agents are paid the components of the environment's own reward.
    """

    rewards: Mapping[str, Term]
    metrics: Mapping[str, Term]

    @classmethod
    def create(cls, rewards: Mapping[str, Term] | None, metrics: Mapping[str, Term] | None) -> Terms:
        """Return a validated copy of the arguments of `gym_world`."""
        terms = cls(
            rewards={} if rewards is None else parse_terms("rewards", rewards),
            metrics={} if metrics is None else parse_terms("metrics", metrics),
        )
        if rewards is not None:  # only the ratios of weights matter, so one term leaves nothing to search
            require_integer("the number of terms in rewards", len(terms.rewards), 2, MAX_AGENTS)
        require_integer("the number of metrics", len(terms.metrics), 0, MAX_EVENTS - MAX_AGENTS)
        return terms

    def __bool__(self) -> bool:
        return bool(self.rewards or self.metrics)

    def __getstate__(self) -> bytes:
        """Serialize lambdas and closures too, which the standard pickler rejects."""
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))

    def compute_values(self, transition: Transition, own_rewards: list[float]) -> list[float]:
        """Return the step's values, or raise an InputError that names the term that has none."""
        return [
            *(evaluate_term(f"rewards[{name!r}]", term, transition) for name, term in self.rewards.items()),
            *own_rewards,
            *(evaluate_term(f"metrics[{name!r}]", term, transition) for name, term in self.metrics.items()),
        ]


NO_TERMS = Terms(rewards={}, metrics={})
