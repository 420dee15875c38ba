import resource

import pytest

from evolve.cli.commands import COMMANDS
from tests.helpers import run_python


@pytest.mark.parametrize(
    ("line", "expected_words"),
    [
        ("--population 1", "population 2 100,000"),
        ("--population 1000000000", "population 100,000"),
        ("--generations ten", "generations whole 'ten'"),
        ("--generation 5", "--generations"),
        ("--seed -1", "seed"),
        ("--jobs 0", "jobs"),
        ("--fitness revisde", "'revised'"),
        ("--fitness missing.toml", "missing.toml"),
        ("--arbiter top_q", "'top-q'"),
        ("--arbiter hierarchy", "no rewards"),
        ("--search anneal", "cma"),
        ("--search nsga2", "objectives"),
        ("--search ga --objectives dirt_picked", "nsga2"),
        ("--world garden", "vacuum"),
        ("--world ant --fitness revised", "default"),
        ("--set house.size=41", "house.size 6 40"),
        ("--set house.size=7.5", "whole"),
        ("--set house.szie=7", "'house.size'"),
        ("--set house.inner_walls=11", "inner_walls size"),
        ("--set learning.gamma=nan", "learning.gamma"),
        ("--set house.size", "NAME=VALUE"),
        ("--fix plgu=1", "'plug'"),
        ("--bounds plug=1:0.5", "LOW:HIGH"),
        ("scroe", "'score'"),
        ("score", "--rewards"),
        ("score --rewards 1,2,3", "8 numbers"),
        ("score --rewards 1,1,1,-1,1,1,1,1", "wall above sign"),
        ("score --rewards 0,0,0,0,0,0,0,0", "every agent off"),
        ("--budget 100", "--problem"),
        ("score --rewards 1,1,1,inf,1,1,1,1", "wall"),
        ("score --rewards paper", "paper-revised"),
        ("score --arbiter random --sweep house.size=8,80", "house.size"),
        ("compare revised --sweep plug=0,1", "plug_arrived"),
        ("resume nowhere", "run.json"),
        ("explain --rewards paper-revised --state fier=1", "'fire'"),
        ("paper --set points.fire_large=-1", "compare"),
        ("--set learning.q_steps=300,000", "commas"),
        ("plot", "at least one"),
        ("replay --rewards paper-revised --out replay.mp4", ".gif"),
    ],
)
def test_bad_input_prints_one_error_line_and_writes_nothing(run_cli, working_directory, line, expected_words):
    result = run_cli(line)
    assert result.exit_code == 2
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert [word for word in expected_words.split() if word not in result.stderr] == []
    assert not list(working_directory.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_help_does_not_import_numpy(command):
    result = run_python("-X", "importtime", "-m", "evolve", command, "--help")
    assert result.returncode == 0
    assert "usage:" in result.stdout
    assert COMMANDS[command].summary in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--arbiter=best", "--search=best", "--fitness=best", "--set=house.best=1"])
def test_unknown_name_is_reported_before_importing_search_libraries(working_directory, option):
    result = run_python("-X", "importtime", "-m", "evolve", option)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 2
    assert "error: unknown" in result.stderr
    assert modules & {"numpy", "joblib", "deap", "numba", "pandas"} == {"numpy"}


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--fitness=huge.toml", "--config=huge.toml", "--world=huge.py", "--start=huge.csv"])
def test_oversized_file_is_refused_within_memory_limit(working_directory, option):
    gigabyte = 2**30
    with (working_directory / option.partition("=")[2]).open("wb") as file:
        file.truncate(gigabyte)
    result = run_python(
        "-m", "evolve", option, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (gigabyte, gigabyte))
    )
    assert result.returncode == 2
    assert "larger than the limit" in result.stderr
