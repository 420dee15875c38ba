"""A Gymnasium wrapper whose reward is a weighted sum of named terms."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium

from sim.support.errors import InputError
from sim.worlds.sampled.terms import Term, Transition, evaluate_term, parse_terms

__all__ = ["RewardTerms", "Transition", "average_totals"]


class RewardTerms(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Replaces the reward with a weighted sum of terms, and records each term's unweighted total in each episode.

    The last step of an episode has those totals in `info["term_totals"]`.

    Args:
        env: The environment to wrap.
        terms: For each name, a key of `info` or a function of a `Transition`. To keep the environment's own reward,
            make it a term: `lambda step: step.reward`.
        weights: A weight for each term. Other keys are ignored, so this can be a problem's `rewards`.

    Attributes:
        episode_totals: For each finished episode, the total of each term, under the key `NAME_total`.

    Raises:
        InputError: If a term has no weight, or has no finite value in some step.

    Example:
        >>> env = RewardTerms(gymnasium.make("CartPole-v1"), {"alive": lambda step: step.reward}, {"alive": 0.5})
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[1]
        0.5
    """

    def __init__(self, env: gymnasium.Env[Any, Any], terms: Mapping[str, Term], weights: Mapping[str, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, terms=terms, weights=weights)
        super().__init__(env)
        self._terms = parse_terms("terms", terms)
        if missing_names := [name for name in terms if name not in weights]:
            raise InputError(f"weights must have a value for each term, and lacks {', '.join(missing_names)}")
        self._weights = {name: float(weights[name]) for name in terms}
        self._totals = dict.fromkeys(terms, 0.0)
        self._observation: Any = None
        self.episode_totals: list[dict[str, float]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = deepcopy(observation)
        self._totals = dict.fromkeys(self._terms, 0.0)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = result = self.env.step(action)
        transition = Transition.create(self._observation, action, result)
        reward = 0.0
        for name, term in self._terms.items():
            value = evaluate_term(f"terms[{name!r}]", term, transition)
            self._totals[name] += value
            reward += self._weights[name] * value
        self._observation = deepcopy(observation)
        if terminated or truncated:
            self.episode_totals.append({f"{name}_total": total for name, total in self._totals.items()})
            info = {**info, "term_totals": self.episode_totals[-1]}
        return observation, reward, terminated, truncated, info


def average_totals(episode_totals: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Return the mean of each `NAME_total` over some episodes, as the metrics that a problem's `terms` name.

    Args:
        episode_totals: Items of `RewardTerms.episode_totals`.

    Raises:
        InputError: If there is no episode.
    """
    episodes = list(episode_totals)
    if not episodes:
        raise InputError("episode_totals is empty: no episode has finished")
    return {name: sum(totals[name] for totals in episodes) / len(episodes) for name in episodes[0]}
