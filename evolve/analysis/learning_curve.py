"""The score during training, for an arbiter that learns its own Q."""

from functools import partial

import numpy as np
import pandas as pd
from msgspec.structs import asdict

from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream, derive_seed
from evolve.core.statistics import estimate_mean
from evolve.evaluation.executor import Executor
from evolve.evaluation.spec import EvaluationSpec
from sim.engine.simulator import Simulator
from sim.engine.tracing import compute_learning_curve
from sim.engine.trial import Trial

CURVE_BIN_COUNT = 35


def measure_learning_curve(
    executor: Executor, spec: EvaluationSpec, simulator: Simulator, vector: FloatArray, trial_count: int
) -> pd.DataFrame | None:
    """Return the columns steps, mean, low and high, or None if no training counts events."""
    step_count = simulator.training_step_count
    training = simulator.arbiter.training
    if not (training and training.has_learning_curve) or step_count < CURVE_BIN_COUNT:
        return None
    trials = (Trial(simulator, derive_seed(spec.seed, SeedStream.HELD_OUT, index)) for index in range(trial_count))
    rates = executor.run_tasks(partial(compute_learning_curve, trial, vector, CURVE_BIN_COUNT) for trial in trials)
    scores_by_bin = spec.fitness(simulator.world.events, np.array(list(rates))).T
    curve = pd.DataFrame(asdict(estimate_mean(scores)) for scores in scores_by_bin).astype(float)
    bin_centers = (np.arange(CURVE_BIN_COUNT) + 0.5) * step_count / CURVE_BIN_COUNT
    curve.insert(0, "steps", bin_centers.round().astype(int))
    return curve
