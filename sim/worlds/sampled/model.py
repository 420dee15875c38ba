"""A Gymnasium environment as a compiled world: a table of its sampled transitions."""

import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from sim import Agent, Game, World, below, uniform
from sim.model.observations import SpaceLayout, State, StateEncoder, resolve_action
from sim.model.settings import LEARNING_SETTINGS
from sim.support.errors import InputError
from sim.worlds.sampled.names import Names, create_names
from sim.worlds.sampled.sampling import Samples, sample_environment
from sim.worlds.sampled.source_env import CheckedEnvironment, GymSourceEnvironment, create_factory, get_spec
from sim.worlds.sampled.terms import Term, Terms

TRAINING_STEPS_PER_Q_VALUE = 400
MIN_TRAINING_STEPS = 50_000
MAX_TRAINING_STEPS = 1_000_000
GAMMA = 0.99

_world_cache: dict[str, tuple[EnvSpec, str, World]] = {}
_world_cache_lock = threading.RLock()


def enter_state(game: Game, state: int) -> None:
    game.state.state_index = state
    for sense in range(len(game.arrays.senses)):
        game.arrays.senses[sense] = game.settings.senses[state, sense]


def reset(game: Game) -> None:
    enter_state(game, game.settings.starts[below(game.dice, len(game.settings.starts))])


def step(game: Game, action: int) -> bool:
    tables = game.settings
    variate = uniform(game.dice)
    outcome = tables.first_outcome[game.state.state_index, action]
    while variate >= tables.cdf[outcome]:
        outcome += 1
    # The first columns pay the agents, and the last are the events. Without terms, they are the same columns.
    first_event_column = tables.rewards.shape[1] - len(game.arrays.events)
    for agent in range(len(game.arrays.paid)):
        game.arrays.paid[agent] = tables.rewards[outcome, agent]
    for event in range(len(game.arrays.events)):
        game.arrays.events[event] = tables.rewards[outcome, first_event_column + event]
    enter_state(game, tables.next_states[outcome])
    return bool(tables.terminal[outcome])


def _compute_untried_rewards(samples: Samples, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the worst rewards seen. Costs count for a whole horizon, so that an untried action cannot avoid them."""
    worst: NDArray[np.float64] = rewards.min(axis=0)
    tried_counts = Counter(state for state, _ in {transition[:2] for transition in samples.transitions})
    reachable = {
        *samples.starts,
        *(transition.next_state for transition in samples.transitions if not transition.terminal),
    }
    if all(tried_counts[state] == len(samples.states[state].permitted) for state in reachable):
        return worst
    return np.minimum(worst, worst * min(samples.time_limit, round(1 / (1 - GAMMA))))


def _get_column_signs(names: Names, terms: Terms) -> NDArray[np.float64]:
    """Return -1 for each column of a step's values in which more is worse, and 1 for each other."""
    signs = np.array([1.0] * len(terms.rewards) + [np.sign(names.points.get(event, 0)) or 1 for event in names.events])
    signs[: len(names.agents)] = 1
    return signs


def _build_outcome_tables(samples: Samples, action_count: int, signs: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    """Return the tables that `step` reads. The outcomes of a state-action pair are consecutive, and have a CDF.

    An untried pair has the last outcome, which terminates with the worst rewards, so that arbiters avoid it.
    A masked action shares the outcomes of the permitted action that it is an alias of.
    """
    transitions = sorted(samples.transitions)
    states, actions, next_states, terminal, rewards = map(np.array, zip(*transitions, strict=True))
    counts = np.array([samples.transitions[transition] for transition in transitions])
    pairs, pair_starts, pair_indices = np.unique(
        states * action_count + actions, return_index=True, return_inverse=True
    )
    counts_before_pair = (counts.cumsum() - counts)[pair_starts]
    cumulative_counts = counts.cumsum() - counts_before_pair[pair_indices]
    pair_counts = np.add.reduceat(counts, pair_starts)

    first_outcome = np.full((len(samples.states), action_count), len(transitions), np.uint32)
    first_outcome.flat[pairs] = pair_starts
    for row, state in zip(first_outcome, samples.states, strict=True):
        if len(state.permitted) < action_count:
            row[:] = row[[resolve_action(action, state.permitted) for action in range(action_count)]]
    return {
        "first_outcome": first_outcome,
        "cdf": np.append(cumulative_counts / pair_counts[pair_indices], 1),
        "next_states": np.append(next_states, 0).astype(np.uint32),
        "terminal": np.append(terminal, True),
        "rewards": np.vstack([rewards, signs * _compute_untried_rewards(samples, signs * rewards)]).astype(np.float32),
        "starts": np.array(samples.starts, np.uint32),
    }


def _format_state(state: State, layout: SpaceLayout) -> str:
    if state.permitted == layout.all_actions:
        return str(list(state.values))
    return f"{list(state.values)} with actions {[layout.action_start + action for action in state.permitted]}"


def gym_world(
    name: str,
    sees: Sequence[Sequence[int]] = (),
    *,
    rewards: Mapping[str, Term] | None = None,
    metrics: Mapping[str, Term] | None = None,
    points: Mapping[str, float] | None = None,
    **keywords: Any,
) -> World:
    """Sample a Gymnasium environment, and return a world that simulates the sampled transitions.

    Args:
        name: The ID of a registered environment with discrete observations and `Discrete` actions.
        sees: For each agent, the columns of the flattened observation that it sees. By default, all of them.
        rewards: From 2 to 32 reward terms, which become the agents. Each is a key of `info` or a function of a
            `Transition`. By default, the components of a multi-objective reward (`agent0`, `agent1`, ...).
        metrics: More events, defined as reward terms are. The environment's own reward always gives the first
            events: `episode_return` or, in a multi-objective environment, `r0`, `r1`, ...
        points: The default fitness, as a weight for each event that counts. By default, the environment's own return.
        **keywords: Passed to `gymnasium.make`: the constructor's keywords, and `max_episode_steps`.

    Returns:
        An episodic world.

    Raises:
        InputError: If the environment is unknown or unsupported or ignores its seed, if an argument does not fit it,
            or if a term has no finite value in some step.
    """
    if "render_mode" in keywords:
        raise InputError(f"render_mode={keywords['render_mode']!r} cannot be passed: a replay selects the mode itself")
    terms = Terms.create(rewards, metrics)
    factory = create_factory(name, **keywords)
    with CheckedEnvironment(name, factory, terms) as env:
        layout = env.layout
        names = create_names(name, env.reward_shape, terms, points)
        agent_count = len(names.agents)
        all_columns = range(len(layout.column_names))
        if sees and (
            len(sees) != agent_count or not all(column in all_columns for columns in sees for column in columns)
        ):
            raise InputError(
                f"gym:{name} needs {agent_count} lists of columns, one for each agent, "
                f"from 0 to {all_columns[-1]}, not {sees}"
            )
        samples = sample_environment(env)

    columns = {f"view{agent}": list(map(int, indices)) for agent, indices in enumerate(sees)} or {
        "observation": list(all_columns)
    }
    encoder = StateEncoder(layout=layout, sense_columns=list(columns.values()), states=samples.states)
    senses = np.array([encoder.encoded_states[state] for state in samples.states], np.int32)
    tables = _build_outcome_tables(samples, layout.action_count, _get_column_signs(names, terms)) | {"senses": senses}
    max_step_reward = float(np.maximum(tables["rewards"][:, :agent_count], 0).sum(axis=1).max())
    is_deterministic = bool((tables["cdf"] == 1).all())
    return World(
        name="gym",
        actions=[f"action {layout.action_start + action}" for action in layout.all_actions],
        senses={
            sense: [_format_state(state, layout) for state in states]
            for sense, states in zip(columns, encoder.sense_indices, strict=True)
        },
        agents={
            agent: Agent(sees=[f"view{index}" if sees else "observation"], symbol="" if rewards else str(index))
            for index, agent in enumerate(names.agents)
        },
        events=names.events,
        points=names.points,
        episodic=True,
        time_limit=samples.time_limit,
        arbiter="w-learning" if sees else "single-q",
        learning={
            "gamma": GAMMA,
            "alpha": 1.0 if is_deterministic and not sees else 0.1,
            "epsilon": 0.0,
            "optimism": min(max_step_reward, float(LEARNING_SETTINGS["optimism"].high)),
            "train_steps": int(
                np.clip(
                    TRAINING_STEPS_PER_Q_VALUE * tables["first_outcome"].size, MIN_TRAINING_STEPS, MAX_TRAINING_STEPS
                )
            ),
        },
        state={"state_index": np.uint32},
        tables=tables,
        reset=reset,
        step=step,
        source_environment=GymSourceEnvironment(name=name, factory=factory, terms=terms, encoder=encoder),
    )


def load_sampled_world(text: str) -> World:
    """Return the world `ID`, or `ID@0,1/2` with each agent's columns. It is sampled once for each registration."""
    name, _, subsets = text.partition("@")
    if not re.fullmatch(r"(\d+([,/]\d+)*)?", subsets):
        raise InputError(f"gym:{text} must be gym:ID, or gym:ID@0,1/2 to list the columns that each agent sees")
    sees = [[int(column) for column in part.split(",")] for part in subsets.split("/") if part]
    with _world_cache_lock:
        spec = get_spec(name)
        # `register` replaces the spec, and its repr shows a change made in place.
        cached_spec, cached_repr, world = _world_cache.get(text, (None, None, None))
        if world is None or cached_spec is not spec or cached_repr != repr(spec):
            world = gym_world(name, sees)
            _world_cache[text] = spec, repr(spec), world
        return world
