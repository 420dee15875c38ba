from pathlib import Path

import pytest

import evolve
from evolve.reporting.method import describe_method
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS, SMALL_RUN_OPTIONS


def run_stated_command(run_cli, result):
    command = describe_method(result).command.removeprefix("python -m evolve ")
    assert run_cli(command, "--out", Path("again").absolute(), "--quiet").stderr == ""


def test_stated_command_reproduces_a_run(run_cli):
    options = SMALL_RUN_OPTIONS | {"settings": SHORT_PHASE_SETTINGS | {"house.size": 7}}
    run = evolve.run(
        **options,
        fitness={"dirt_picked": 2, "fire_large": -0.25},
        search="cma",
        start=REFERENCE_REWARDS,
        fix={"plug": 0.4},
        bounds={"dirt": (0.1, 2, "linear")},
    )
    run_stated_command(run_cli, run)
    assert Path("again/candidates.csv").read_bytes() == run.log.path.read_bytes()
    assert evolve.Run("again").champion.estimate == run.champion.estimate


@pytest.mark.slow
def test_stated_command_reproduces_a_comparison(run_cli):
    comparison = evolve.compare("original", "revised", searches=["ga", "random"], repeats=2, **SMALL_RUN_OPTIONS)
    run_stated_command(run_cli, comparison)
    assert Path("again/standings.json").read_bytes() == (comparison.folder / "standings.json").read_bytes()


def test_method_lists_points_settings_and_versions(completed_run):
    points, settings = (dict(table.rows) for table in describe_method(completed_run).tables)
    assert points["plug_arrived"] == "0.1"
    assert settings["arbiter"] == "w-learning"
    assert settings["learning.q_steps"] == "6,000"
    assert settings["numba version"] == completed_run.record.packages["numba"]
