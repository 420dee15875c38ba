"""A trial: the random numbers and shared tables of one seed, on which any number of candidates are evaluated.

A candidate's result depends only on the simulator, the seed and its rewards: never on its batch or its worker.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.arbiters.base import Phase, select_table_dtype
from sim.arbiters.boltzmann import build_sampling_tables
from sim.arbiters.q_learning import SHARED_Q_PHASE, declare_q_learning_fields
from sim.engine.arbiter_checks import add_checks, translate_arbiter_errors
from sim.engine.diagnosis import translate_world_errors
from sim.engine.q_cache import SharedQ, get_or_learn_q
from sim.engine.rollout import RolloutArguments, build_rollout
from sim.engine.scenes import create_scenes
from sim.engine.simulator import Simulator
from sim.jit.kernel import get_kernel
from sim.model.dtypes import RecordArray, build_record_dtype, create_record
from sim.model.rng import Seed
from sim.support.errors import WorldError
from sim.support.files import MEGABYTE
from sim.support.user_code import call_user_function

# A block is the episodes that are prepared, and then run, in one call.
MAX_BLOCK_BYTES = MEGABYTE // 2  # stays in the L2 cache
MAX_BLOCK_STEPS = 1_000_000
MAX_SHARED_SCENE_BYTES = 12 * MEGABYTE  # of one phase; later scenes are built again for each batch
UNLIMITED = 2**62

# Indices into a trial's seeds.
STREAM_COUNT = 4
SHARED_Q_STREAM, TRAINING_STREAM, TEST_STREAM, INITIALIZATION_STREAM = range(STREAM_COUNT)

type EpisodeRunner = Callable[[RecordArray, RecordArray, int, int], None]
"""Takes `rollout_states`, `scenes`, `step_limit` and `first_step`, as the rollout does."""


class CandidateResults(NamedTuple):
    """The test results of some candidates.

    Attributes:
        rates: Shape (candidate_count, event_count). Each event's total per 100 steps, or per episode.
        shares: Shape (candidate_count, agent_count). The fraction of steps in which each agent led.
    """

    rates: NDArray[np.float64]
    shares: NDArray[np.float64]

    @classmethod
    def concatenate(cls, parts: list[CandidateResults]) -> CandidateResults:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Trial:
    """Evaluates candidates on one seed. What they share is computed once, on first use. It is thread-safe.

    If `reuses_q`, the shared Q may come from an earlier trial with the same seed.
    """

    def __init__(self, simulator: Simulator, seed: int, reuses_q: bool = False) -> None:
        self.simulator = simulator
        self.seed = seed
        self._reuses_q = reuses_q
        self._stream_seeds = np.random.SeedSequence(seed).generate_state(STREAM_COUNT, np.uint64)
        self._lock = threading.Lock()
        self._shared_record: RecordArray | None = None
        self._first_scenes: dict[Phase, RecordArray] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Trial, (self.simulator, self.seed, self._reuses_q)

    def prepare(self) -> RecordArray:
        """Learn the shared Q and build each phase's first scenes. Return an array of one SharedState."""
        simulator = self.simulator
        arbiter = simulator.arbiter
        with self._lock:
            if self._shared_record is None:
                values: dict[str, Any] = {**simulator.learning, "action_count": len(simulator.world.actions)}
                if arbiter.shares_q:
                    values |= self._build_shared_tables(create_record(values))
                for phase in filter(None, (arbiter.training, arbiter.test)):
                    episode_count = self._get_block_size(phase, completed_steps=0, completed_episodes=0)
                    self._first_scenes[phase] = self.get_scenes(phase, 0, episode_count)
                self._shared_record = create_record(values)
            return self._shared_record

    def evaluate(self, rewards: NDArray[np.float64]) -> CandidateResults:
        """Train and test each row of `rewards`, which has shape (candidate_count, len(simulator.weight_names))."""
        results = [self.run_test(self.run_training(batch)) for batch in self.split_candidates(rewards)]
        outcome = CandidateResults.concatenate(results)
        for index in np.flatnonzero(self.disables_all_agents(rewards)):
            outcome.rates[index], outcome.shares[index] = self.create_random_trial().evaluate(rewards[index, None])
        return outcome

    def split_candidates(self, rewards: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """Return batches that each fit in one rollout."""
        lane_count = self.simulator.lane_count
        return [rewards[start : start + lane_count] for start in range(0, len(rewards), lane_count)]

    def disables_all_agents(self, rewards: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Return whether each reward vector is all zero. Such a candidate has no leader, and acts at random."""
        return np.asarray(~rewards.any(axis=-1) & (self.simulator.arbiter.weights == "agents"))

    def create_random_trial(self) -> Trial:
        return Trial(self.simulator.with_arbiter("random"), self.seed)

    def run_training(self, rewards: NDArray[np.float64]) -> RecordArray:
        """Return a trained ArbiterState for each row of `rewards`, of which there are at most `lane_count`."""
        arbiter_states = self.create_arbiter_states(rewards)
        if training := self.simulator.arbiter.training:
            self._run_phase(training, arbiter_states, self.prepare())
        return arbiter_states

    def run_test(self, arbiter_states: RecordArray) -> CandidateResults:
        """Run the test phase for the result of `run_training`."""
        test = self.simulator.arbiter.test
        rollout_states = self._run_phase(test, self.isolate_states(arbiter_states), self.prepare())
        step_counts = rollout_states["completed_steps"]
        episode_counts = rollout_states["completed_episodes"]
        agent_leader_counts = rollout_states["leader_counts"][:, :-1]  # the last column counts steps with no leader
        return CandidateResults(
            rates=self.simulator.compute_rates(rollout_states["event_totals"], step_counts, episode_counts),
            shares=agent_leader_counts / step_counts[:, None],
        )

    def create_arbiter_states(self, rewards: NDArray[np.float64]) -> RecordArray:
        """Return untrained states. Only ratios matter, so each row is scaled to a largest magnitude of 1."""
        simulator = self.simulator
        arbiter_states = np.zeros(len(rewards), simulator.arbiter_dtype)
        if simulator.weight_names:
            scales = np.abs(rewards).max(axis=1, keepdims=True)
            arbiter_states["rewards"] = rewards / np.where(scales > 0, scales, 1)
        if initialize := simulator.arbiter.initialize:
            rng = np.random.default_rng(self._stream_seeds[INITIALIZATION_STREAM])
            call_user_function(initialize, arbiter_states, simulator.table_layout, frozendict(simulator.learning), rng)
        return arbiter_states

    def isolate_states(self, arbiter_states: RecordArray) -> RecordArray:
        """Return states on which a test can run again and again. Only a user's arbiter may change them in a test."""
        return arbiter_states.copy() if self.simulator.has_user_arbiter else arbiter_states

    def create_rollout_states(self, candidate_count: int) -> RecordArray:
        rollout_states = np.zeros(candidate_count, self.simulator.rollout_dtype)
        rollout_states["leader"] = len(self.simulator.world.agents)
        return rollout_states

    def get_phase_seed(self, phase: Phase) -> Seed:
        if phase is SHARED_Q_PHASE:
            return np.uint64(self._stream_seeds[SHARED_Q_STREAM])
        return np.uint64(self._stream_seeds[TRAINING_STREAM if phase.update else TEST_STREAM])

    def get_scenes(self, phase: Phase, first_episode: int, episode_count: int) -> RecordArray:
        """Return consecutive scenes of `phase`, reusing those that `prepare` built if they suffice."""
        prepared_scenes = self._first_scenes.get(phase)
        end_episode = first_episode + episode_count
        if prepared_scenes is not None and end_episode <= len(prepared_scenes):
            return prepared_scenes[first_episode:end_episode]
        return create_scenes(self.simulator, self.get_phase_seed(phase), first_episode, episode_count)

    def bind_rollout(
        self, phase: Phase, arbiter_states: RecordArray, shared_record: RecordArray, counts_events: bool
    ) -> EpisodeRunner:
        """Return the rollout of `phase` for these candidates, with the checks that a user's code needs."""
        simulator = self.simulator
        seed = self.get_phase_seed(phase)
        settings_record = simulator.settings_record
        is_checked = simulator.is_checked
        is_user_phase = simulator.has_user_arbiter and phase is not SHARED_Q_PHASE
        rollout = build_rollout(
            simulator.table_layout,
            add_checks(phase, simulator.world) if is_user_phase else phase,
            is_checked=is_checked,
            counts_events=counts_events,
            is_lockstep=phase is not SHARED_Q_PHASE and simulator.lane_count > 1,
        )
        kernel = get_kernel(rollout, arbiter_states.dtype, shared_record.dtype)

        def run_episodes(rollout_states: RecordArray, scenes: RecordArray, step_limit: int, first_step: int) -> None:
            read_only_bytes = scenes.tobytes() + settings_record.tobytes() if is_checked else None
            arguments = RolloutArguments(
                rollout_states, arbiter_states, shared_record, scenes, settings_record, seed, step_limit, first_step
            )
            with (
                translate_world_errors(simulator, seed, rollout_states),
                translate_arbiter_errors(simulator, phase, kernel, arguments) if is_user_phase else nullcontext(),
            ):
                kernel(*arguments)
            if is_checked and read_only_bytes != scenes.tobytes() + settings_record.tobytes():
                raise WorldError(f"world {simulator.world.name!r} writes to its scene or settings, which are read-only")

        return run_episodes

    def iterate_phase(
        self,
        phase: Phase,
        arbiter_states: RecordArray,
        shared_record: RecordArray,
        counts_events: bool,
        max_block_size: int = UNLIMITED,
    ) -> Iterator[RecordArray]:
        """Run `phase`, yielding one array of rollout states: at the start, and updated after each block of episodes."""
        rollout_states = self.create_rollout_states(len(arbiter_states))
        step_limit, _ = self._get_limits(phase)
        run_episodes = self.bind_rollout(phase, arbiter_states, shared_record, counts_events)
        while True:
            yield rollout_states
            completed_steps = int(rollout_states["completed_steps"].min())
            completed_episodes = int(rollout_states["completed_episodes"][0])
            block_size = min(max_block_size, self._get_block_size(phase, completed_steps, completed_episodes))
            if block_size == 0:
                return
            run_episodes(rollout_states, self.get_scenes(phase, completed_episodes, block_size), step_limit, 0)

    def _run_phase(self, phase: Phase, arbiter_states: RecordArray, shared_record: RecordArray) -> RecordArray:
        *_, rollout_states = self.iterate_phase(phase, arbiter_states, shared_record, counts_events=not phase.update)
        return rollout_states

    def _learn_q(self, learning_record: RecordArray) -> SharedQ:
        learning = self.simulator.learning
        fields = declare_q_learning_fields(self.simulator.table_layout, select_table_dtype(learning["q_steps"]))
        tables = np.zeros(1, build_record_dtype(fields))
        self._run_phase(SHARED_Q_PHASE, tables, learning_record)
        return np.array(tables["q"][0], np.float32)  # no longer updated, so rounding cannot accumulate

    def _build_shared_tables(self, learning_record: RecordArray) -> dict[str, Any]:
        learn_q = partial(self._learn_q, learning_record)
        q = get_or_learn_q(self.simulator, self.seed, learn_q) if self._reuses_q else learn_q()
        v = q.max(axis=1)
        return {"q": q, "v": v, "regret": v - q.T, **build_sampling_tables(q, self.simulator.learning["temperature"])}

    def _get_limits(self, phase: Phase) -> tuple[int, int]:
        """Return (step_limit, episode_limit). A rate per episode needs complete episodes."""
        learning = self.simulator.learning
        if self.simulator.world.episodic and phase.update is None:
            return UNLIMITED, int(learning["test_episodes"])
        return int(learning[phase.length_setting]), UNLIMITED

    def _get_block_size(self, phase: Phase, completed_steps: int, completed_episodes: int) -> int:
        """Return the number of episodes in the next block, which is 0 when the phase is complete."""
        world = self.simulator.world
        step_limit, episode_limit = self._get_limits(phase)
        min_episode_steps = 1 if world.episodic else world.time_limit
        episodes_to_step_limit = -((completed_steps - step_limit) // min_episode_steps)  # rounded up
        is_shared = completed_episodes == 0 and phase is not SHARED_Q_PHASE
        max_bytes = MAX_SHARED_SCENE_BYTES if is_shared else MAX_BLOCK_BYTES
        capacity = min(max_bytes // self.simulator.scene_dtype.itemsize, MAX_BLOCK_STEPS // world.time_limit)
        return min(max(1, capacity), episode_limit - completed_episodes, episodes_to_step_limit)
