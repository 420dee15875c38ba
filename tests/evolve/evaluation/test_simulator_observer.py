import tracemalloc

import numpy as np
import pytest

from evolve.evaluation.simulator import SimulatorEvaluator
from sim.engine.simulator import Simulator
from tests.sim.minimal_world import create_world, do_nothing

STATE_BYTES = 10**6


@pytest.mark.slow
def test_trace_does_not_keep_a_state_for_each_step():
    simulator = Simulator.create(create_world(do_nothing, state={"grid": (np.uint8, STATE_BYTES)}))
    observer = SimulatorEvaluator(simulator).create_observer()
    observer.record_trace(1, np.empty(0), step_count=1)  # compiles the kernel
    tracemalloc.start()
    try:
        trace = observer.record_trace(1, np.empty(0), step_count=200)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert trace.events.shape == (200, 1)
    assert peak_bytes < 10 * STATE_BYTES
