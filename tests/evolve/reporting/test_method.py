import html
import re
import shutil
from pathlib import Path

import pytest

import evolve
from evolve.reporting.method import describe_method
from tests.evolve.problem_files import write_files, write_tune_file
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS, SMALL_RUN_OPTIONS


def read_stated_command(directory):
    page = Path(directory, "report.html")
    (command,) = re.findall(r"python -m evolve ([^<]*)", page.read_text())
    return html.unescape(command)


def run_stated_command(run_cli, result):
    evolve.report(result)
    command = read_stated_command(result)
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "result_file"),
    [
        ("--fitness tables/my.toml --start 0.2/0.3 --bounds a=0.1:1:linear --budget 40 --jobs 3", "champion.json"),
        ("compare --searches ga random --generations 2 --repeats 2 --trials 4 --time-limit 1e-4", "cross_table.csv"),
        ("compare --sweep success=1,2 --generations 1 --repeats 1 --trials 3", "cross_table.csv"),
        ("audit tables/my.toml --truth default --budget 190 --trials 4", "findings.json"),
    ],
)
def test_command_on_the_page_reproduces_a_problem_as_printed(run_cli, rendering, line, result_file):
    source = "def evaluate(rewards, seed): return {'success': rewards['a'] + seed % 7 / 50, 'cost': rewards['a'] ** 2}"
    write_tune_file(source, "project/tune.py", reuse_process=True)
    write_files({"tables/my.toml": "[points]\nsuccess = 1\ncost = -2"})
    assert run_cli(f"{line} --problem project/tune.py --out first --quiet").exit_code == 0
    run_cli("report first")
    Path("tables/my.toml").unlink()
    (command,) = re.findall(r"python -m evolve ([^<]*)", Path("first/report.html").read_text())
    assert ("--time-limit" in command) == ("--time-limit" in line)
    assert run_cli(html.unescape(command), "--out", "second", "--quiet").stderr == ""
    assert Path("second", result_file).read_bytes() == Path("first", result_file).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "--world gardener.py --generations=2 --population=4 --trials=2 --seed=1 --bounds water=0.1:2.0",
        "--problem tune.py --seed=1 --budget=40 --window=8",
        "compare default --world gardener.py --generations=1 --population=4 --repeats=1 --trials=2 --seed=1",
        "audit --world gardener.py --generations=1 --seed=1 --trials=10",
    ],
)
def test_stated_command_has_only_what_differs_from_the_defaults(run_cli, rendering, line):
    shutil.copy(Path(evolve.__file__).parents[1] / "examples/gardener.py", ".")
    write_tune_file("def evaluate(rewards, seed): return {'success': rewards['a']}", reuse_process=True)
    assert run_cli(f"{line} --out first --quiet").exit_code == 0
    if not line.startswith(("audit", "compare")):
        run_cli("report first", *line.split()[:2])
    assert sorted(read_stated_command("first").split()) == sorted(line.split())
