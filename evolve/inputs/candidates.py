"""The reward vectors that a command is asked about, and the conditions to evaluate them under."""

import logging
from dataclasses import dataclass

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.evaluator import NO_REWARDS
from evolve.evaluation.spec import EvaluationSpec
from evolve.inputs.evaluation_spec import create_evaluation_spec, require_simulator
from evolve.inputs.rewards import find_run, read_rewards
from evolve.options import EvaluationOptions, RewardsChoice
from evolve.storage.run import Run
from fitness import Points
from sim.engine.policy import Policy
from sim.support.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class CandidateSet:
    """Vectors to evaluate under one spec.

    Attributes:
        spec: The evaluator, fitness and seed.
        vectors: What the evaluator receives: rewards, the fitness function's points, or one empty row.
        rewards: `vectors` if they are rewards, and otherwise one empty row.
        run: The run whose champion this is, if any.
    """

    spec: EvaluationSpec
    vectors: FloatArray
    rewards: FloatArray
    run: Run | None

    def train_policy(self, trial_index: int = 0) -> Policy:
        """Return the policy that the first vector learns in a held-out trial."""
        evaluator = require_simulator(self.spec.evaluator, "a policy")
        return evaluator.train_policy(derive_seed(self.spec.seed, SeedStream.HELD_OUT, trial_index), self.vectors[0])


def load_candidates(choice: RewardsChoice, options: EvaluationOptions) -> CandidateSet:
    """A run supplies its champion and its world, arbiter, settings and fitness, which `options` can override."""
    run = find_run(choice)
    spec = create_evaluation_spec(options, run.record if run else None)
    schema = spec.evaluator.schema
    if spec.evaluator.vector_kind == "rewards":
        if choice is None:
            raise InputError("give a run directory, or --rewards with numbers, a named vector or a CSV")
        rewards = read_rewards(run or choice, schema)
        return CandidateSet(spec=spec, vectors=rewards, rewards=rewards, run=run)

    if choice is not None and run is None:
        logger.warning("Arbiter %s takes no rewards, so they are ignored.", spec.evaluator.name)
    vectors = NO_REWARDS
    if spec.evaluator.vector_kind == "points":
        if not isinstance(spec.fitness, Points):
            raise InputError(f"arbiter {spec.evaluator.name} needs a table of points as fitness, not a Python function")
        vectors = np.array([[spec.fitness.points.get(event, 0.0) for event in schema.event_names]])
    return CandidateSet(spec=spec, vectors=vectors, rewards=NO_REWARDS, run=run)


def load_single_candidate(choice: RewardsChoice, options: EvaluationOptions) -> CandidateSet:
    """Load exactly one vector. A run's seed is the default, so that the same command gives the same result."""
    options = options.copy()
    if run := find_run(choice):
        options.setdefault("seed", run.record.seed)
    candidates = load_candidates(run or choice, options)
    if len(candidates.vectors) != 1:
        raise InputError(f"rewards must be one vector, not {len(candidates.vectors)}")
    return candidates
