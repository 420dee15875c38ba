import subprocess
import sys
from pathlib import Path

import pytest

import evolve

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
from pathlib import Path
from evolve.api.plotter import open_plotter

with open_plotter() as plotter:
    {fault}
    with plotter(Path("run")):
        pass
print("matplotlib" in sys.modules)
"""


@pytest.mark.parametrize(("fault", "expected_output"), [("", "False"), ("plotter.args[0].kill()", "True")])
def test_second_process_draws_the_same_figures_and_may_fail(copied_run, fault, expected_output):
    expected = {path: path.read_bytes() for path in evolve.plot(copied_run).paths}
    for path in expected:
        path.unlink()
    result = subprocess.run([sys.executable, "-c", PROGRAM.format(fault=fault)], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == (expected_output, "")
    assert {path: path.read_bytes() for path in Path("run").glob("*.png")} == expected
