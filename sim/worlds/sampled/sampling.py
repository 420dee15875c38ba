"""Sampling an environment's transitions, with a preference for the least visited state-action pairs."""

from collections import Counter
from dataclasses import dataclass

from sim.model.observations import State
from sim.support.errors import InputError
from sim.worlds.sampled.source_env import CheckedEnvironment
from sim.worlds.sampled.truncation import SampledTransition, Truncation, infer_time_limit, resolve_truncations

MAX_STEPS = 300_000
MAX_STEPS_WITHOUT_DISCOVERY = 30_000
MIN_EPISODES = 3  # a long horizon must recur to be recognised as a time limit
MAX_STORED_VALUES = 10_000_000  # states x columns
MIN_REPLAY_STEPS = 2000
MAX_REPLAY_STEPS = 30_000
UNTRIED_NOVELTY = 2.0
NOVELTY_DISCOUNT = 0.95
SEED = 0


@dataclass(frozen=True, kw_only=True)
class Samples:
    """`starts` and `transitions` refer to states by their index in `states`."""

    time_limit: int
    states: list[State]
    starts: list[int]
    transitions: Counter[SampledTransition]


class _Sampler:
    def __init__(self, env: CheckedEnvironment) -> None:
        self._env = env
        self._state_indices: dict[State, int] = {}
        self._novelty: list[dict[int, float]] = []  # for each state, of each permitted action
        self._visit_counts: list[dict[int, int]] = []  # likewise
        self._transitions: Counter[SampledTransition] = Counter()
        self._truncations: list[Truncation] = []
        self._discovered: dict[SampledTransition, SampledTransition] = {}  # interns those in `_episodes`
        self._episodes: list[list[SampledTransition]] = []
        self._step_count = 0
        self._last_discovery_step = 0
        self._last_random_step = 0  # the last discovery that only randomness explains

    def _index_state(self, state: State) -> int:
        index = self._state_indices.setdefault(state, len(self._novelty))
        if index == len(self._novelty):
            self._novelty.append(dict.fromkeys(state.permitted, UNTRIED_NOVELTY))
            self._visit_counts.append(dict.fromkeys(state.permitted, 0))
            if index * len(state.values) > MAX_STORED_VALUES:
                raise InputError(
                    f"gym:{self._env.name} has over {index:,} distinct observations of {len(state.values):,} values, "
                    f"and the limit is {MAX_STORED_VALUES:,} values in all: reduce the observation with a wrapper"
                )
        return index

    def _update_novelty(self, transition: SampledTransition) -> None:
        state, action, next_state, terminal, _ = transition
        future_novelty = 0 if terminal else NOVELTY_DISCOUNT * max(self._novelty[next_state].values())
        self._novelty[state][action] = max(1 / self._visit_counts[state][action], future_novelty)

    def _select_action(self, state: int) -> int:
        """Alternate episodes take the least tried action, so that states near the start are sampled well too."""
        select, values = (max, self._novelty[state]) if len(self._episodes) % 2 else (min, self._visit_counts[state])
        return select(values, key=values.__getitem__)

    def _record_transition(self, transition: SampledTransition, is_first_step: bool) -> SampledTransition:
        visit_counts = self._visit_counts[transition.state]
        self._step_count += 1
        interned = self._discovered.setdefault(transition, transition)
        if interned is transition:
            self._last_discovery_step = self._step_count
            if is_first_step or visit_counts[transition.action]:
                self._last_random_step = self._step_count
        visit_counts[transition.action] += 1
        self._update_novelty(transition)
        return interned

    def _sample_episode(self) -> None:
        state = self._index_state(self._env.reset(None if self._episodes else SEED))
        episode: list[SampledTransition] = []
        self._episodes.append(episode)
        done = False
        while not done:
            action = self._select_action(state)
            observed, values, terminated, truncated = self._env.step(action)
            transition = SampledTransition(state, action, self._index_state(observed), terminated, values)
            episode.append(self._record_transition(transition, is_first_step=not episode))
            if truncated:
                self._truncations.append(Truncation(transition=transition, episode_length=len(episode)))
            else:
                self._transitions[transition] += 1
            state = transition.next_state
            done = terminated or truncated
        if len(episode) != self._env.declared_time_limit:
            # The state after an early truncation may never be acted in, so its novelty must not attract the sampler.
            transition = transition._replace(terminal=True)
        for visited in (transition, *reversed(episode[:-1])):
            self._update_novelty(visited)

    def collect_samples(self) -> Samples:
        while len(self._episodes) < MIN_EPISODES or self._step_count < min(
            MAX_STEPS, self._last_discovery_step + MAX_STEPS_WITHOUT_DISCOVERY
        ):
            self._sample_episode()
        max_length = max(map(len, self._episodes))
        time_limit = infer_time_limit(self._transitions, self._truncations, max_length, self._env.declared_time_limit)
        last_steps = resolve_truncations(self._transitions, self._truncations, time_limit)
        return Samples(
            time_limit=time_limit,
            states=list(self._state_indices),
            starts=[episode[0].state for episode in self._episodes],
            transitions=self._transitions + Counter(last_steps),
        )

    def _replay_episode(self, env: CheckedEnvironment, episode: list[SampledTransition], seed: int | None) -> bool:
        """Return whether the episode's actions give the same transitions again."""
        if self._state_indices.get(env.reset(seed)) != episode[0].state:
            return False
        for number, expected in enumerate(episode, 1):
            step = env.step(expected.action)
            if (
                self._state_indices.get(step.state) != expected.next_state
                or step.values != expected.values
                or (step.terminated or step.truncated) != (number == len(episode))
            ):
                return False
        return True

    def check_replay(self, env: CheckedEnvironment) -> None:
        """Raise InputError unless `env` repeats the start of the sample: more of it if outcomes were random."""
        remaining_steps = min(max(MIN_REPLAY_STEPS, self._last_random_step), MAX_REPLAY_STEPS)
        for index, episode in enumerate(self._episodes):
            if not self._replay_episode(env, episode, None if index else SEED):
                raise InputError(
                    f"gym:{env.name} ignores its seed: after reset(seed={SEED}), the same actions gave different "
                    f"results in episode {index + 1}. Call super().reset(seed=seed), reset all state there, and draw "
                    "every random number from self.np_random"
                    + (". Each reward term and metric must depend only on its Transition" if env.terms else "")
                )
            remaining_steps -= len(episode)
            if remaining_steps <= 0:
                return


def sample_environment(env: CheckedEnvironment) -> Samples:
    """Return the same samples on every call, or raise InputError if the environment ignores its seed."""
    sampler = _Sampler(env)
    samples = sampler.collect_samples()
    sampler.check_replay(env)  # detects a generator that only the constructor seeds
    with CheckedEnvironment(env.name, env.factory, env.terms) as second_env:
        sampler.check_replay(second_env)  # detects a constructor that draws unseeded numbers
    return samples
