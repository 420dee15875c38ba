"""The evaluator of a compiled world."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from evolve.core.arrays import FloatArray
from evolve.core.defaults import OWN_Q_DEFAULTS, SHARED_Q_DEFAULTS, RunDefaults
from evolve.core.outcome import Outcome
from evolve.core.ranges import Range
from evolve.core.schema import Schema
from evolve.evaluation.evaluator import NO_REWARDS, Baseline, TrialEvaluator, VectorKind, get_package_versions
from evolve.evaluation.observer import Observer
from evolve.storage.records import CodeRecord, WorldRecord, create_code_record, get_rate_unit
from sim.arbiters import ArbiterChoice, hash_arbiter
from sim.engine.checks import check_world
from sim.engine.policy import Policy, evaluate_in_source_environment
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial
from sim.model.world import World
from sim.worlds import WorldReference, get_world_source, hash_world, load_world

DEFAULT_RANGE = Range(0.01, 1.0)
SIGNED_RANGE = Range(-1.0, 1.0, "linear")
_VECTOR_KINDS: dict[str | None, VectorKind] = {"agents": "rewards", "events": "points", None: "nothing"}


def create_world_schema(world: World) -> Schema:
    return Schema(
        name=world.name,
        reward_names=tuple(world.agents),
        event_names=tuple(world.events),
        default_points=world.points,
        default_ranges=dict.fromkeys(world.agents, DEFAULT_RANGE),
        rate_unit=get_rate_unit(world.episodic),
        reward_symbols=world.symbols,
        named_rewards=world.vectors,
        rewards_weight_events=world.pays_events
        or bool(world.source_environment and world.source_environment.rewards_weight_events),
    )


def create_world_record(reference: WorldReference) -> WorldRecord:
    world = load_world(reference)
    return WorldRecord(
        name=world.name,
        source=get_world_source(reference),
        sha256=hash_world(reference),
        version=world.version,
        agents=list(world.agents),
        events=list(world.events),
        episodic=world.episodic,
    )


def create_arbiter_record(simulator: Simulator) -> CodeRecord | None:
    reference = simulator.arbiter_reference
    if isinstance(reference, str):
        return None
    return create_code_record(reference, simulator.arbiter_name, hash_arbiter(reference))


@dataclass(frozen=True)
class _SimulatorTrial:
    trial: Trial
    uses_source_environment: bool

    def prepare(self) -> None:
        self.trial.prepare()

    def evaluate(self, rewards: FloatArray) -> Outcome:
        event_names = tuple(self.trial.simulator.world.events)
        if not self.uses_source_environment:
            return Outcome(*self.trial.evaluate(rewards), event_names)
        rates, in_model = evaluate_in_source_environment(self.trial, rewards)
        return Outcome(rates, in_model.shares, event_names, model_rates=in_model.rates)


@dataclass(frozen=True)
class SimulatorEvaluator(TrialEvaluator):
    """Trains and tests tabular learners in a world."""

    simulator: Simulator
    uses_source_environment: bool = False

    @property
    def name(self) -> str:
        return self.simulator.arbiter_name

    @property
    def vector_kind(self) -> VectorKind:
        return _VECTOR_KINDS[self.simulator.arbiter.weights]

    @cached_property
    def schema(self) -> Schema:
        world = self.simulator.world
        schema = replace(
            create_world_schema(world), allows_negative_rewards=self.simulator.arbiter.allows_negative_rewards
        )
        if world.pays_events and schema.allows_negative_rewards:
            return replace(schema, default_ranges=dict.fromkeys(world.agents, SIGNED_RANGE))
        return schema

    @property
    def baseline(self) -> Baseline:
        """The world's hand-written baseline or, if it has none, random actions."""
        world = self.simulator.world
        return self._create_baseline(world.baseline_name if world.baseline else "random")

    def _create_baseline(self, name: str) -> Baseline:
        return Baseline(name=name, evaluator=self.with_arbiter(name), rewards=NO_REWARDS, is_random=name == "random")

    @property
    def held_out(self) -> SimulatorEvaluator:
        return replace(self, uses_source_environment=True) if self.simulator.world.source_environment else self

    @property
    def run_defaults(self) -> RunDefaults:
        return SHARED_Q_DEFAULTS if self.simulator.arbiter.shares_q else OWN_Q_DEFAULTS

    @property
    def batch_size(self) -> int:
        return self.simulator.lane_count

    @property
    def prefers_processes(self) -> bool:
        """A user's environment may have a file, a port or a GPU that two processes cannot share."""
        return self.uses_source_environment and isinstance(self.simulator.world_reference, str)

    def with_arbiter(self, choice: ArbiterChoice) -> SimulatorEvaluator:
        return replace(self, simulator=self.simulator.with_arbiter(choice))

    def create_observer(self) -> Observer:
        return Observer(self.simulator, self._create_baseline("random"))

    def create_trial(self, seed: int) -> _SimulatorTrial:
        return _SimulatorTrial(Trial(self.simulator, seed, reuses_q=True), self.uses_source_environment)

    def train_policy(self, seed: int, rewards: FloatArray) -> Policy:
        """Return the policy that one reward vector learns in the trial for `seed`."""
        return Policy(Trial(self.simulator, seed), rewards)

    def estimate_cost(self, trial_count: int, candidate_count: int) -> int:
        return self.simulator.estimate_step_count(trial_count, candidate_count)

    def validate(self) -> None:
        check_world(self.simulator)

    def get_record_fields(self) -> dict[str, Any]:
        simulator = self.simulator
        gym_packages = ("gymnasium", "mo-gymnasium") if simulator.world.source_environment else ()
        return {
            "packages": get_package_versions("numpy", "numba", "deap", "joblib", *gym_packages),
            "world": create_world_record(simulator.world_reference),
            "arbiter": simulator.arbiter_name,
            "settings": simulator.settings,
            "learning": simulator.learning,
            "arbiter_version": simulator.arbiter.version,
            "arbiter_code": create_arbiter_record(simulator),
        }
