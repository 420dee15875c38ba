"""Users' own arbiters and searches, in every command."""

import runpy
import shutil
from pathlib import Path

import pytest

import evolve
from evolve.reporting.method import describe_method
from sim.support.errors import CodeRequiredError
from tests.helpers import PROJECT_ROOT, TUG_WORLD, read_result_files, run_python
from tests.user_components import write_user_components

pytestmark = pytest.mark.slow

BUDGET = {"generations": 2, "population": 4, "trials": 3, "seed": 1, "quiet": True}
FLAGS = "--world tug.py --generations 2 --population 4 --trials 3 --seed 1 --quiet"
CODE = {"world": "tug.py", "arbiter": "regret.py", "search": "climb.py"}
CODE_FLAGS = "--world tug.py --arbiter regret.py --search climb.py"


@pytest.fixture(autouse=True)
def user_files(working_directory):
    shutil.copy(TUG_WORLD, "tug.py")
    write_user_components(working_directory)


def edit_file(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_run_stores_names_and_hashes_and_resumes_to_the_same_bytes():
    record = evolve.run(**CODE, **BUDGET, out="short").record
    assert (record.format, record.arbiter, record.search) == (3, "least-regret", "HillClimb")
    assert (record.arbiter_code.source, record.search_code.source) == ("regret.py:arbiter", "climb.py:search")
    assert record.learning["regret_temperature"] == 0.012
    evolve.resume("short", **CODE, generations=3, quiet=True)
    evolve.run(**CODE, **BUDGET | {"generations": 3}, out="long")
    assert read_result_files("short") == read_result_files("long")


def test_objects_give_the_same_log_as_files():
    objects = {"arbiter": runpy.run_path("regret.py")["arbiter"], "search": runpy.run_path("climb.py")["HillClimb"]}
    first = evolve.run(world="tug.py", **objects, **BUDGET)
    assert first.candidates.equals(evolve.run(**CODE, **BUDGET).candidates)
    assert evolve.resume(first.folder, world="tug.py", **objects, generations=3, quiet=True).champion.generations == 3


def test_stored_run_never_executes_code_that_is_not_named(run_cli, caplog):
    evolve.run(**CODE, **BUDGET, out="run")
    for command in ("resume run", "score run", "explain run", "compare run", "--start run"):
        assert "--arbiter regret.py:arbiter" in run_cli(f"{command} --world tug.py").stderr
    assert "--search climb.py:search" in run_cli("resume run --world tug.py --arbiter regret.py").stderr
    assert run_cli("report run --world tug.py").exit_code == 0
    assert "no replays" in caplog.text
    edit_file("run/run.json", '"least-regret"', '"regret.py"')
    Path("regret.py").write_text("open('executed', 'w')")
    assert run_cli("score run --world tug.py").exit_code == 2
    assert not Path("executed").exists()


def test_commands_accept_the_named_code(run_cli, caplog):
    evolve.run(**CODE, **BUDGET, out="run")
    for line, expected in {
        "score run --trials 3 --world tug.py --arbiter regret.py:arbiter": "95%",
        "explain run --trials 3 --state left=0 --world tug.py --arbiter regret.py": "What left suggests",
        "settings --world tug.py --arbiter regret.py": "learning.regret_temperature=0.012",
        f"compare run --trials 3 {CODE_FLAGS}": "random",
        f"report run {CODE_FLAGS}": "report.html",
    }.items():
        result = run_cli(line)
        assert result.exit_code == 0, result.stderr
        assert expected in result.stdout
    assert "no replays" not in caplog.text


def test_explain_shows_only_probabilities_that_the_arbiter_declares():
    options = {"world": "tug.py", "trials": 2, "quiet": True}
    explanation = evolve.explain(rewards=[1, 1], arbiter="regret.py", **options)
    assert explanation.probabilities("left", [0])["probability"].isna().all()
    explanation = evolve.explain(rewards=[1, 0], arbiter="w-learning", **options)
    assert explanation.probabilities("left", [0])["probability"].tolist() == pytest.approx([1, 0])
    assert explanation.w["agent"].tolist() == ["left"]


def test_comparison_mixes_user_and_builtin_components_from_a_config_file(run_cli):
    Path("study").mkdir()
    write_user_components(Path("study"))
    Path("regret.py").unlink()
    Path("study/config.toml").write_text(
        'arbiters = ["top-q", "regret.py"]\nsearches = ["climb.py:HillClimb", "random"]\n'
        "[learning]\nregret_temperature = 0.03\n"
    )
    result = run_cli(f"compare --config study/config.toml --repeats 1 --out both {FLAGS}")
    assert result.exit_code == 0, result.stderr
    runs = evolve.Comparison("both").runs
    assert list(runs) == ["top-q, HillClimb", "top-q, random", "least-regret, HillClimb", "least-regret, random"]
    assert runs["least-regret, random"][0].record.learning["regret_temperature"] == 0.03
    assert run_cli("resume both --world tug.py --arbiter study/regret.py --search climb.py").exit_code == 0
    command = describe_method(evolve.Comparison("both")).command
    assert "learning.regret_temperature=0.03" in command
    assert "--searches study/climb.py:HillClimb random --arbiters top-q study/regret.py:arbiter" in command


def test_resume_hint_names_the_files():
    def interrupt(generation):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        evolve.run(**CODE, **BUDGET, out="run", callback=interrupt)
    assert interruption.value.__notes__[0].endswith(f"resume run {CODE_FLAGS}")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("regret.py", "= -largest_loss", "= largest_loss", "under arbiter least-regret does not give the event rates"),
        ("regret.py", "shares_q=True", "shares_q=True, version=2", "behaviour version 2, and the run had 1"),
        ("climb.py", "0.1", "0.2", "search HillClimb has changed"),
        ("climb.py", "HillClimb", "Other", "search Other is not this run's"),
    ],
)
def test_resume_refuses_code_that_behaves_differently(name, old, new, message):
    evolve.run(**CODE, **BUDGET, out="run")
    stored_files = read_result_files("run")
    edit_file(name, old, new)
    with pytest.raises(evolve.InputError, match=message):
        evolve.resume("run", **CODE, generations=3, quiet=True)
    assert read_result_files("run") == stored_files


def test_run_of_the_first_online_version_opens_and_is_not_continued(run_cli, caplog):
    shutil.copytree(PROJECT_ROOT / "tests/evolve/format-1/online-run", "run")
    stored_files = read_result_files("run")
    assert len(evolve.Run("run").candidates) == 8
    assert run_cli("plot run").exit_code == 0
    for line in ("report run", "score run --trials 2"):
        caplog.clear()
        result = run_cli(line)
        assert result.exit_code == 0, result.stderr
        assert "behaviour version 2, and the run had 1" in caplog.text
    with pytest.raises(CodeRequiredError, match="behaviour version 2, and the run had 1"):
        evolve.resume("run", generations=3)
    assert read_result_files("run") == stored_files


def test_object_from_unimportable_module_works_in_a_second_process():
    program = (
        "import evolve, runpy; arbiter = runpy.run_path('regret.py')['arbiter'];"
        "print(evolve.score([1, 1], world='tug.py', arbiter=arbiter, trials=1, seed=1, quiet=True).score[0])"
    )
    first, second = (run_python("-c", program) for _ in range(2))
    assert (second.returncode, second.stdout) == (0, first.stdout), second.stderr
