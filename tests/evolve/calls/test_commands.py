"""A problem that is a command, and values that are whole numbers or choices."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import evolve
from tests.evolve.problem_files import create_problem, write_files

TRAIN_SOURCE = """
import json, sys
values = dict(argument.split("=", 1) for argument in sys.argv[1:])
json.dump(values, open(values["out"] + "/arguments.json", "w"))
print(json.dumps({"success": -9}))
if float(values["env.speed"]) < 0.1:
    sys.exit("diverged")
success = float(values["env.speed"]) + (values["note"] == "a b; c")
print("50%\\r" + json.dumps({"success": success, "loss": float("nan")}))
print("{not JSON}")
print(json.dumps({"success": -9}), file=sys.stderr)
"""
TOML = f"""
command = '''{sys.executable} train.py env.speed={{env.speed}} note={{note}} on={{on}} layers={{layers}}
    seed={{seed}} out={{output_directory}} hydra=${{now}}'''

[rewards]
env.speed = [0.05, 5]
note = {{ choices = ["a b; c", "$HOME", "=1"] }}
on = [true, false]
layers = {{ integer = [1, 4] }}

[points]
success = 1
"""


@pytest.mark.slow
def test_command_is_tuned_without_a_shell(run_cli, rendering):
    write_files({"project/train.py": TRAIN_SOURCE, "project/tune.toml": TOML})
    result = run_cli("--problem project/tune.toml --budget 60 --seed 1 --quiet --out 'my run'")
    run = evolve.Run("my run")
    rewards = run.champion.rewards
    assert (rewards["note"], run.champion.score) == ("a b; c", pytest.approx(rewards["env.speed"] + 1))
    arguments = json.loads((run.champion_directories[0] / "arguments.json").read_text())
    assert (arguments["on"], arguments["layers"]) == (str(rewards["on"]).lower(), str(rewards["layers"]))
    assert arguments["hydra"] == "${now}"
    assert set(run.candidates["note"]) == {"a b; c", "$HOME", "=1"}
    assert "the command exited with status 1: diverged" in result.stdout
    assert str(run.champion_directories[0]) in result.stdout
    assert "name it with --problem tune.toml" in run_cli("resume 'my run'").stderr
    assert "train.py" not in Path("my run/run.json").read_text()
    assert run_cli("resume 'my run' --problem project/tune.toml --budget 80").exit_code == 0
    Path("project/train.py").write_text(TRAIN_SOURCE.replace("< 0.1", "< 0.2"))
    assert "project/train.py has changed" in run_cli("resume 'my run' --problem project/tune.toml").stderr


@pytest.mark.parametrize(
    ("command", "rewards", "cause"),
    [
        ("true {sped}", "speed = [1, 2]", "did you mean 'speed'"),
        ("true {seed}", "speed = [1, 2]", "command has no {speed}"),
        ("true {speed} | tee log", "speed = [1, 2]", "cannot have '|'"),
        ("A=1 true {speed}", "speed = [1, 2]", "`env A=1`"),
        ("true {speed}", "speed = [64, 128, 256]", "choices"),
        ("true {speed}", "speed = { integer = [0.5, 2] }", "whole number"),
        ("true {speed}", "speed = { choices = [1, 1] }", "distinct"),
        ("true {speed}", "speed = [1, 2]", "printed no JSON object"),
        ("no-such-program {speed}", "speed = [1, 2]", "cannot run no-such-program"),
    ],
)
def test_faulty_file_is_refused_with_its_cause(run_cli, command, rewards, cause):
    Path("tune.toml").write_text(f'command = "{command}"\n[rewards]\n{rewards}\n[points]\nsuccess = 1')
    assert cause in run_cli("--problem tune.toml --quiet").stderr


def evaluate_mixed(rewards, seed):
    assert type(rewards["layers"]) is int
    bonus = {"sgd": 0, "adam": 2, None: 0, 0.5: 1}[rewards["optimizer"]] + (rewards["clip"] is True)
    return {"success": bonus - abs(rewards["layers"] - 3) / 2 + seed % 3 / 100, "cost": rewards["layers"]}


MIXED_REWARDS = {
    "optimizer": evolve.Categorical(["sgd", "adam", None, 0.5]),
    "clip": evolve.Categorical(False, True),
    "layers": evolve.Integer(1, 6),
}


@pytest.mark.slow
@pytest.mark.parametrize("search", ["surrogate", "ga", "cma", "random", "nsga2"])
def test_every_search_finds_the_best_choices(working_directory, search):
    options = {"objectives": ["success", "min:cost"]} if search == "nsga2" else {}
    problem = create_problem(evaluate_mixed, MIXED_REWARDS)
    run = evolve.run(problem=problem, search=search, budget=200, seed=1, jobs=1, quiet=True, **options)
    assert run.champion.rewards["optimizer"] == "adam"
    assert run.champion.rewards["clip"] is True
    assert run.champion.rewards["layers"] == 3 or search == "nsga2"


@pytest.mark.slow
def test_choices_appear_as_themselves_in_every_table(working_directory, rendering):
    problem = create_problem(evaluate_mixed, MIXED_REWARDS, baseline={"optimizer": None, "clip": False, "layers": 1})
    options = {"problem": problem, "seed": 1, "quiet": True}
    run = evolve.run(budget=40, fix={"clip": "true"}, start="adam,true,2", **options)
    assert set(run.candidates["clip"]) == {True}
    assert pd.read_csv(run.folder / "race.csv")["optimizer"][0] == "adam"
    scores = evolve.score(run.folder / "candidates.csv", trials=1, **options)
    assert scores["layers"].tolist() == run.candidates["layers"].tolist()
    explanation = evolve.explain(run, **options)
    assert explanation.sensitivity["reward"].tolist()[:6] == ["sgd", "adam", None, 0.5, False, True]
    assert "adam (" in explanation.describe()
    comparison = evolve.compare(searches=["surrogate"], budget=60, repeats=3, **options)
    assert comparison.tables["vectors"]["median"][0] == "adam"


def test_failed_command_is_quoted_from_standard_error_when_its_streams_interleave(run_cli):
    source = """
import os, time
for descriptor, text in [(1, "step"), (2, "diver"), (1, " 1\\n"), (2, "ged\\n"), (1, "closing")]:
    os.write(descriptor, text.encode())
    time.sleep(0.03)
raise SystemExit(1)
"""
    write_files({"train.py": source, "tune.toml": TOML})
    result = run_cli("--problem tune.toml --budget 60 --seed 1 --quiet --out run")
    assert "the command exited with status 1: diverged" in result.stderr
    logs = [sorted(path.read_text().splitlines()) for path in Path("run/calls").rglob("*.log")]
    assert ["closing", "diverged", "step 1"] in logs
