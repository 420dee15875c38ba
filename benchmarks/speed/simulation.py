"""The speed of the simulator, on one core and on two."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks.speed.inputs import sample_rewards
from benchmarks.timing import (
    DEFAULT_REPEAT_COUNT,
    PROJECT_ROOT,
    Rows,
    measure_seconds,
    record_kernel_seconds,
)
from evolve.evaluation.executor import Executor
from evolve.experiment.runner import RunContext, complete_run
from evolve.inputs.evaluation_spec import create_evaluation_spec
from evolve.inputs.run_spec import create_run_spec
from evolve.options import RunOptions
from evolve.storage.run import create_run
from sim.arbiters import BUILTIN_ARBITERS
from sim.engine.simulator import Simulator
from sim.engine.trial import Trial

_seeds = count()  # a seed that is used again finds its Q in the cache


def _measure_simulator(label: str, simulator: Simulator) -> Sequence[str]:
    rewards = sample_rewards(32 if simulator.arbiter.shares_q else 8, len(simulator.weight_names))
    trial = Trial(simulator, 0)
    trial.evaluate(rewards[:1])  # compiles the kernels and prepares the trial
    step_count = simulator.estimate_step_count(1, len(rewards)) - simulator.estimate_step_count(1, 0)
    steps_per_second = step_count / measure_seconds(partial(trial.evaluate, rewards), repeat_count=5)
    preparation_seconds = measure_seconds(lambda: Trial(simulator, 1).prepare(), repeat_count=5)
    return label, f"{steps_per_second / 1e6:.0f}", f"{preparation_seconds * 1e3:.0f}"


def measure_simulation() -> Rows:
    yield "one core", "million steps/s", "ms to prepare a trial"
    for arbiter in (*BUILTIN_ARBITERS, "hierarchy"):
        yield _measure_simulator(arbiter, Simulator.create("house", arbiter))
    for name, values in {"size": (6, 20, 40), "sight": (1, 5)}.items():
        for value in values:
            yield _measure_simulator(f"house.{name}={value}", Simulator.create(settings={name: value}))
    for world in ("ant", "vacuum", PROJECT_ROOT / "examples/gardener.py", "gym:deep-sea-treasure-v0"):
        yield _measure_simulator(Path(world).name, Simulator.create(world, learning={"test_episodes": 1}))


def _time_run(options: RunOptions, job_count: int) -> float:
    """Return the seconds of one run and its files, without start-up or figures."""
    spec = create_run_spec(create_evaluation_spec({"seed": next(_seeds)}), options)
    context = RunContext(executor=Executor(job_count))
    directory = Path(mkdtemp(dir="."))
    return measure_seconds(lambda: complete_run(create_run(directory, spec.record), spec, context), repeat_count=1)


def measure_cores() -> Rows:
    yield "", "1 core, s", "2 cores, s", "speedup", "in compiled code, of 2 cores' time"
    _time_run({"generations": 1, "trials": 1}, job_count=1)  # compiles the kernels
    serial_durations = []
    parallel_durations = []
    kernel_fractions = []
    for _ in range(DEFAULT_REPEAT_COUNT):  # interleaved, so that a change in load affects both
        serial_durations.append(_time_run({}, job_count=1))
        with record_kernel_seconds() as kernel_durations:
            duration = _time_run({}, job_count=2)
        parallel_durations.append(duration)
        kernel_fractions.append(sum(kernel_durations) / (2 * duration))
    serial_seconds = median(serial_durations)
    parallel_seconds = median(parallel_durations)
    yield (
        "a default run",
        f"{serial_seconds:.1f}",
        f"{parallel_seconds:.1f}",
        f"{serial_seconds / parallel_seconds:.2f}",
        f"{median(kernel_fractions):.0%}",
    )
