"""The overhead of a Dask cluster."""

from functools import partial
from pathlib import Path

from benchmarks.speed.inputs import sample_rewards
from benchmarks.timing import (
    Rows,
    measure_seconds,
)
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import create_executor
from evolve.evaluation.simulator import SimulatorEvaluator
from sim.engine.simulator import Simulator
from tests.evolve.clusters import start_cluster


def measure_cluster() -> Rows:
    yield "two Dask workers on this machine", "ms for a batch"
    learning_settings = {"empty": {"q_steps": 0, "w_steps": 0, "test_steps": 1}, "default": {}}
    with start_cluster(Path.cwd()) as cluster:
        cluster.add_workers(2)
        for backend_label, address in {"threads": None, "cluster": cluster.address}.items():
            with create_executor(job_count=2, scheduler_address=address) as executor:
                batches = SimulationBatches(executor=executor, seed=0)
                for label, learning in learning_settings.items():
                    evaluator = SimulatorEvaluator(Simulator.create(learning=learning))
                    trials = [evaluator.create_trial(0)]
                    evaluate_generation = partial(batches.evaluate_trials, evaluator, sample_rewards(64), trials)
                    seconds = measure_seconds(evaluate_generation, repeat_count=15)
                    yield f"{label} generation, {backend_label}", f"{seconds * 1e3:.0f}"
