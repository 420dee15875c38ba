"""The policy that one reward vector learns in one trial, for use outside the rollout."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sim.arbiters import RANDOM
from sim.arbiters.base import Phase
from sim.engine.arbiter_checks import add_checks, translate_selection_errors
from sim.engine.policy_file import PolicyState, decode_policy, encode_policy, read_policy, write_policy
from sim.engine.rollout import build_state_indexer
from sim.engine.trial import CandidateResults, Trial
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray, TableLayout
from sim.model.observations import Actions, State, find_action_mask, parse_action_mask, resolve_action, split_batch
from sim.model.rng import bits_to_index, next_bits
from sim.model.world import World
from sim.support.errors import InputError


@cache
def _build_action_selector(table_layout: TableLayout, phase: Phase) -> Callable[..., int]:
    index_state = build_state_indexer(table_layout, is_lockstep=False)
    act: Any = phase.act  # None for a baseline, whose selector is never called

    def select_action(
        arbiter_states: RecordArray, shared_record: RecordArray, rollout_states: RecordArray, random_count: int
    ) -> int:
        """Return the arbiter's action or, if `random_count` is not 0, a random index below it."""
        rollout_state = rollout_states[0]
        index_state(rollout_state, rollout_state.state_rows)
        random_bits = next_bits(rollout_state.rng)
        if random_count:
            return bits_to_index(random_bits, random_count)
        action: int = act(arbiter_states[0], shared_record[0], rollout_state.step, random_bits)
        rollout_state.action = action
        return action

    return select_action


def get_leader_name(world: World, leader_index: int) -> str | None:
    """Return the agent that `RolloutState.leader` refers to, or None if there is no leader."""
    return [*world.agents, None][leader_index]


class Policy:
    """A trained candidate. It acts as in the test phase, with its own random generator.

    `evolve.train` returns one. It can be copied, pickled and saved.

    Args:
        trial: The trial in which to train.
        rewards: The reward vector, with shape (len(trial.simulator.weight_names),).
        trained: The result of `trial.run_training` for that vector, if it exists already.

    Attributes:
        trial: The trial in which it was trained.
        rewards: The reward vector, unscaled.
        arbiter_states: An array of one ArbiterState, which holds the candidate's own tables.
    """

    def __init__(self, trial: Trial, rewards: NDArray[np.float64], trained: RecordArray | None = None) -> None:
        if trial.disables_all_agents(rewards):
            trial, trained = trial.create_random_trial(), None
        rollout_states = trial.create_rollout_states(1)
        rollout_states["rng"]["counter"] = trial.get_phase_seed(trial.simulator.arbiter.test)
        environment = trial.simulator.world.source_environment
        state = PolicyState(
            trial=trial,
            rewards=rewards,
            arbiter_states=trial.run_training(rewards[None]) if trained is None else trained,
            rollout_states=rollout_states,
            encoder=environment.encoder if environment else None,
        )
        self._initialize(state, trial)

    def _initialize(self, state: PolicyState, trial: Trial) -> None:
        """`state` is all that acting needs. `trial` is for analyses, which also need the world's functions."""
        simulator = state.trial.simulator
        self.trial = trial
        self.rewards = state.rewards
        self.arbiter_states = state.arbiter_states
        self._state = state
        self._simulator = simulator
        self._shared_record = state.trial.prepare()
        self._rollout_states = state.rollout_states
        self._sense_sizes = simulator.world.sense_sizes
        self._sense_values = self._rollout_states["sense_values"][0]
        self._all_actions = tuple(range(len(simulator.world.actions)))
        test = simulator.arbiter.test
        selector = _build_action_selector(
            simulator.table_layout, add_checks(test, simulator.world) if simulator.has_user_arbiter else test
        )
        self._kernel = get_kernel(selector, self.arbiter_states.dtype, self._shared_record.dtype)

    def __getstate__(self) -> tuple[dict[str, NDArray[Any]], Trial]:
        return encode_policy(self._state), self.trial

    def __setstate__(self, pickled: tuple[dict[str, NDArray[Any]], Trial]) -> None:
        arrays, trial = pickled
        self._initialize(decode_policy(arrays, trial.simulator.arbiter_reference), trial)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Share the trial and the encoder, which are immutable."""
        state = replace(
            self._state,
            rewards=self.rewards.copy(),
            arbiter_states=self.arbiter_states.copy(),
            rollout_states=self._rollout_states.copy(),
        )
        duplicate = object.__new__(type(self))
        duplicate._initialize(state, self.trial)
        return duplicate

    def save(self, path: str | Path) -> None:
        """Write the tables and the random generator's state to `path`, as a NumPy archive without pickles.

        Args:
            path: The file to write. No suffix is added.

        Raises:
            InputError: If `path` exists and is not a saved policy, or the arbiter is not a built-in learner.
        """
        self._require_arbiter()
        if self._simulator.has_user_arbiter:
            raise InputError(
                f"a policy of your own arbiter {self._simulator.arbiter_name!r} cannot be saved, because a saved "
                "policy contains no code: use pickle instead"
            )
        write_policy(Path(path), self._state)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a policy that continues as the saved one would. It runs no code from the file, and needs no world.

        Args:
            path: A file that `save` wrote.

        Raises:
            InputError: If `path` is unreadable, damaged or not a saved policy.
        """
        state = read_policy(Path(path))
        policy = object.__new__(cls)
        policy._initialize(state, state.trial)
        return policy

    @property
    def world(self) -> World:
        """The world. After `load`, it has its declarations but not its functions."""
        return self.trial.simulator.world

    @property
    def leader(self) -> str | None:
        """The agent that chose the last action, under an arbiter that has leaders."""
        return get_leader_name(self._simulator.world, int(self._rollout_states["leader"][0]))

    def _require_arbiter(self) -> None:
        if self._simulator.arbiter.act is None:
            raise InputError(
                f"arbiter {self._simulator.arbiter_name!r} is a baseline written by hand, which may read more than an "
                "observation: choose another arbiter"
            )

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Select an action, and update `leader`. For a batch, do so for each observation in order.

        Args:
            observation: The senses' values, in order or by name. For a Gymnasium environment, its own observation.
                A batch is a list or array of these, or a vector environment's observation.
            action_mask: A 1 for each permitted action and a 0 for each other, as in `info["action_mask"]`.
                By default, the mask that the observation contains or was sampled with. For a batch, one for each.

        Returns:
            An index into the world's actions. For a Gymnasium environment, a member of its `action_space`.
            For a batch, an array of these.

        Raises:
            InputError: If an argument has the wrong shape or values, or `action_mask` permits nothing.
        """
        self._require_arbiter()
        observations = self._split_batch(observation)
        if observations is None:
            return self._act_once(observation, action_mask)
        masks = [None] * len(observations) if action_mask is None else split_batch(action_mask, (), ndim=1)
        if masks is None or len(masks) != len(observations):
            raise InputError(f"action_mask must have {len(observations)} rows, like observation, not {action_mask!r}")
        return np.array(list(map(self._act_once, observations, masks, strict=True)), np.int64)

    def _split_batch(self, observation: Any) -> list[Any] | None:
        if encoder := self._state.encoder:
            return split_batch(observation, encoder.layout.paths[0], encoder.layout.first_ndim)
        sense_path = list(self._sense_sizes)[:1]
        return split_batch(observation, sense_path, ndim=0) or split_batch(observation, (), ndim=1)

    def _act_once(self, observation: Any, action_mask: Any) -> int:
        encoder = self._state.encoder
        if encoder is None:
            permitted = self._parse_mask(action_mask) or self._all_actions
            return self._select_action(self._parse_senses(observation), self._all_actions, permitted)
        values = encoder.layout.flatten_observation(observation)
        permitted = self._parse_mask(find_action_mask(observation, action_mask)) or encoder.get_sampled_actions(values)
        return encoder.layout.action_start + self.select_source_action(State(values, permitted))

    def _parse_mask(self, action_mask: Any) -> Actions | None:
        if action_mask is None:
            return None
        permitted = parse_action_mask(action_mask, len(self._all_actions))
        if not permitted:
            raise InputError(f"action_mask must permit at least one action, not {action_mask!r}")
        return permitted

    def select_source_action(self, state: State, episode_step: int = 0) -> int:
        """Return the index of a permitted action, in a state of the environment that the world models."""
        assert self._state.encoder is not None
        senses, permitted_in_model = self._state.encoder.find_senses(state)
        return self._select_action(senses, permitted_in_model, state.permitted)

    def _select_action(self, senses: list[int] | None, permitted_in_model: Actions, permitted: Actions) -> int:
        if senses is None or self._simulator.arbiter is RANDOM:  # nothing was learnt for this state
            self._sense_values[:] = 0
            self._rollout_states["leader"] = len(self._simulator.world.agents)
            return permitted[self._run_kernel(random_count=len(permitted))]
        self._sense_values[:] = senses
        action = resolve_action(self._run_kernel(random_count=0), permitted_in_model)
        return action if action in permitted else self._select_greedy_action(permitted)

    def _run_kernel(self, random_count: int) -> int:
        records = (self.arbiter_states, self._shared_record, self._rollout_states)
        if not self._simulator.has_user_arbiter:
            return int(self._kernel(*records, random_count))
        with translate_selection_errors(self._simulator, *records):
            return int(self._kernel(*records, random_count))

    def _select_greedy_action(self, permitted: Actions) -> int:
        """Return the permitted action with the highest Q: the leader's, or else the reward-weighted sum."""
        q = self._read_rows("q", self._rollout_states["state_rows"][0])
        if q is None:
            return permitted[self._run_kernel(random_count=len(permitted))]
        if self._simulator.arbiter.whole_state:
            values = q[0]
        elif self.leader is None:
            values = self.rewards @ q if self._simulator.arbiter.weights == "agents" else q.sum(axis=0)
        else:
            values = q[self._rollout_states["leader"][0]]
        return max(permitted, key=lambda action: values[action])

    def _parse_senses(self, observation: Any) -> list[int]:
        is_mapping = isinstance(observation, Mapping)
        values = [observation.get(name) for name in self._sense_sizes] if is_mapping else list(observation)
        if len(observation) == len(self._sense_sizes) and all(
            isinstance(value, Integral) and 0 <= int(value) < size
            for value, size in zip(values, self._sense_sizes.values(), strict=True)
        ):
            return values
        ranges = ", ".join(f"{name} 0-{size - 1}" for name, size in self._sense_sizes.items())
        raise InputError(f"observation must have a whole number for each of {ranges}, not {observation!r}")

    def get_table(self, name: str) -> NDArray[np.float32] | None:
        """Return one of the learnt tables, with rows stacked as in `trial.simulator.table_layout`.

        Args:
            name: "q", of shape (row_count, action_count), or "w" or "w_update_counts", of shape (row_count,).
                An agent's Q is at a reward of 1. If its reward is 0, its W is the lowest float and its count is inf.

        Returns:
            The table, which must not be changed, or None if the arbiter has no such table.
        """
        return self._read_rows(name, slice(None))

    def _read_rows(self, name: str, rows: slice | NDArray[np.uint32]) -> NDArray[np.float32] | None:
        layout = self._simulator.table_layout
        is_action_table = name in ("q", "visit_counts")
        if is_action_table and self._simulator.arbiter.has_sparse_tables:
            return np.asarray(self.arbiter_states[name][0][self.arbiter_states["row_indices"][0][rows]])
        shape = (layout.row_count, layout.action_count) if is_action_table else (layout.row_count,)
        for records in (self.arbiter_states, self._shared_record):
            if name in (records.dtype.names or ()) and records[name].shape[1:] == shape:
                return np.asarray(records[name][0][rows])
        return None


def evaluate_in_source_environment(
    trial: Trial, rewards: NDArray[np.float64]
) -> tuple[NDArray[np.float64], CandidateResults]:
    """Return each vector's event rates in the environment that the world models, and `trial.evaluate(rewards)`."""
    environment = trial.simulator.world.source_environment
    assert environment
    episode_count = int(trial.simulator.learning["real_episodes"])
    rates, model_results = [], []
    for batch in trial.split_candidates(rewards):
        for vector, trained in zip(batch, trial.run_training(batch)[:, None], strict=True):
            policy = Policy(trial, vector, trained)
            model_results.append(policy.trial.run_test(policy.arbiter_states))
            rates.append(environment.evaluate_policy(policy.select_source_action, trial.seed, episode_count))
    return np.array(rates), CandidateResults.concatenate(model_results)
