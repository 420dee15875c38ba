import tracemalloc

import numpy as np
import pytest

from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import Executor
from tests.evolve.analytic_evaluator import QuadraticEvaluator

REWARDS = np.array([[0.1, 0.2]])
TRIAL_INDICES = range(3, 10)


def evaluate_rewards():
    batches = SimulationBatches(executor=Executor(2), seed=1)
    return batches.evaluate_candidates(QuadraticEvaluator(), REWARDS, SeedStream.RACE, TRIAL_INDICES)


@pytest.mark.parametrize("batch_cost", [1, 3, 100])
def test_trials_are_evaluated_in_order_for_any_batch_size(monkeypatch, batch_cost):
    monkeypatch.setattr("evolve.evaluation.batches.BATCH_COST_PER_JOB", batch_cost)
    trials = [QuadraticEvaluator().create_trial(derive_seed(1, SeedStream.RACE, index)) for index in TRIAL_INDICES]
    assert evaluate_rewards().rates.tolist() == [trial.evaluate(REWARDS).rates.tolist() for trial in trials]


def test_few_cheap_trials_need_little_memory():
    tracemalloc.start()
    try:
        evaluate_rewards()
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10 * 2**20
