import json
import shutil

import pytest

from tests.helpers import TUG_WORLD, run_python


@pytest.mark.slow
def test_only_command_line_works_beside_files_named_like_its_packages(working_directory):
    (working_directory / "fitness.py").write_text("def fitness(events):\n    return 7\n")
    (working_directory / "sim.py").write_text("raise RuntimeError")
    shutil.copy(TUG_WORLD, "tug.py")
    command = "score --world tug.py --rewards 1,1 --trials 1 --json --fitness fitness.py"
    assert json.loads(run_python("-m", "evolve", *command.split()).stdout)[0]["score"] == 7
    assert "sim.py hides reward-evolve's package" in run_python("-c", "import evolve").stderr
