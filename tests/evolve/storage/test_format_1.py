"""Directories that the first release wrote."""

import json
import shutil
from pathlib import Path

import pytest

import evolve
from tests.evolve.stored_files import READ_COMMANDS
from tests.helpers import PROJECT_ROOT

FORMAT_1_DIRECTORY = PROJECT_ROOT / "tests/evolve/format-1"


def test_run_loads_candidates_front_and_champion():
    run = evolve.Run(FORMAT_1_DIRECTORY / "run")
    assert run.candidates.shape == (8, 25)
    assert len(run.front) == 1
    assert run.champion.score == json.loads((run.folder / "champion.json").read_text())["score"]


@pytest.mark.slow
def test_run_works_with_every_command_and_can_be_extended(run_cli, rendering):
    shutil.copytree(FORMAT_1_DIRECTORY / "run", "run")
    for line in [*READ_COMMANDS, "resume run --generations 3"]:
        result = run_cli(line)
        assert result.exit_code == 0, result.stderr
    assert evolve.Run("run").champion.generations == 3
    assert Path("run/candidates.csv").read_bytes().startswith((FORMAT_1_DIRECTORY / "run/candidates.csv").read_bytes())


def test_comparison_loads_tables_and_champions():
    comparison = evolve.Comparison(FORMAT_1_DIRECTORY / "comparison")
    assert list(comparison.tables) == ["cross_table", "differences", "events", "vectors", "curves"]
    assert list(comparison.runs) == ["w-learning", "top-q"]
    for (run,) in comparison.runs.values():
        assert run.champion.score == json.loads((run.folder / "champion.json").read_text())["score"]


@pytest.mark.slow
def test_comparison_works_with_plot_report_and_resume(run_cli, rendering):
    shutil.copytree(FORMAT_1_DIRECTORY / "comparison", "comparison")
    for command, expected in {"plot": "curves.png", "report": "report.html", "resume": "w-learning - top-q"}.items():
        result = run_cli(f"{command} comparison")
        assert result.exit_code == 0, result.stderr
        assert expected in result.stdout


def test_comparison_given_as_run_is_refused_with_path_of_one_of_its_runs(run_cli):
    result = run_cli("explain", FORMAT_1_DIRECTORY / "comparison")
    assert result.exit_code == 2
    assert "comparison/1-w-learning/1" in result.stderr
