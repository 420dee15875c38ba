import json

import pytest

import evolve
from tests.evolve.stored_files import READ_COMMANDS, edit_json
from tests.helpers import SMALL_RUN_OPTIONS, read_result_files


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "fields"),
    [
        ("world", {"source": "untrusted.py"}),
        ("world", {"source": "run/untrusted.py", "sha256": "0"}),
        ("world", {"source": "gym:untrusted:Env-v0"}),
        ("fitness", {"name": "untrusted.py:fitness", "points": None, "sha256": "0"}),
        ("fitness", {"name": "untrusted.py:fitness"}),
    ],
)
def test_no_command_executes_code_that_record_names(
    run_cli, working_directory, copied_run, monkeypatch, section, fields
):
    monkeypatch.syspath_prepend(working_directory)
    for directory in (working_directory, copied_run):
        (directory / "untrusted.py").write_text("open('executed', 'w')")
    edit_json(copied_run / "run.json", lambda record: record[section].update(fields))
    for line in [*READ_COMMANDS, "compare run --trials 2", "--start run --generations 1 --population 2 --trials 1"]:
        assert run_cli(line).exit_code in (0, 2)
        assert not (working_directory / "executed").exists(), line


def test_python_fitness_is_stored_as_hash_and_must_be_named_again(run_cli, working_directory):
    (working_directory / "mine.py").write_text("def score(events):\n    return events.dirt_picked\n")
    evolve.run(**SMALL_RUN_OPTIONS, fitness="mine.py:score", out="uninterrupted")
    evolve.run(**SMALL_RUN_OPTIONS | {"generations": 2}, fitness="mine.py:score", out="run")
    stored_fitness = json.loads((working_directory / "run/run.json").read_text())["fitness"]
    assert stored_fitness["points"] is None
    assert len(stored_fitness["sha256"]) == 64
    assert "--fitness mine.py:score" in run_cli("resume run").stderr
    assert run_cli("resume run --generations 4 --fitness mine.py:score").exit_code == 0
    assert read_result_files("run") == read_result_files("uninterrupted")


def test_changed_fitness_is_error_in_resume_and_warning_in_score(run_cli, working_directory, caplog):
    path = working_directory / "mine.py"
    path.write_text("def score(events):\n    return events.dirt_picked\n")
    evolve.run(**SMALL_RUN_OPTIONS, fitness="mine.py:score", out="run")
    path.write_text("def score(events):\n    return 0\n")
    assert "has changed" in run_cli("resume run --fitness mine.py:score").stderr
    assert "fitness original is not this run's" in run_cli("resume run --fitness original").stderr
    assert json.loads(run_cli("score run --trials 2 --json --fitness mine.py:score").stdout)[0]["score"] == 0
    assert "has changed" in caplog.text
