"""A call can do what a script can."""

import os
import pickle
import sys
import time
from pathlib import Path

import psutil
import pytest

import evolve
from tests.evolve.problem_files import create_problem, write_files, write_tune_file
from tests.helpers import run_python

pytestmark = pytest.mark.slow


def score_baseline(problem, trials=1, **options):
    return evolve.score("baseline", problem=problem, trials=trials, quiet=True, **options)


def test_each_module_has_one_copy_under_its_real_name(working_directory):
    files = {
        "project/config.py": "import cycle\nWEIGHTS = {}\nclass Network: pass",
        "project/cycle.py": "import config",
        "project/sim/__init__.py": "",
        "project/sim/env.py": "import config\ndef get_bonus(): return config.WEIGHTS['a']",
    }
    write_files(files)
    source = """
    import argparse, importlib, pickle, signal
    import config
    signal.signal(signal.SIGUSR1, print)
    argparse.ArgumentParser().parse_args()
    def evaluate(rewards, seed):
        config.WEIGHTS.update(rewards)
        open("model.pkl", "wb").write(pickle.dumps(config.Network()))
        return {"success": importlib.import_module("sim.env").get_bonus()}
    """
    assert score_baseline(write_tune_file(source, "project/tune.py"))["score"][0] == 0.5
    program = "import sys, pickle; sys.path.insert(0, 'project'); print(type(pickle.load(open('model.pkl', 'rb'))))"
    assert run_python("-c", program).stdout == "<class 'config.Network'>\n"


def test_file_in_a_package_has_relative_imports(working_directory):
    write_files({"src/robot/__init__.py": "", "src/robot/scale.py": "VALUE = 4"})
    source = (
        "from .scale import VALUE\ndef evaluate(rewards, seed): return {'success': VALUE * (__name__ == 'robot.tune')}"
    )
    assert score_baseline(write_tune_file(source, "src/robot/tune.py"))["score"][0] == 4


MULTIPROCESSING_SOURCE = """
import multiprocessing, pickle
import gymnasium
import config, evolve
lazy import statistics

gymnasium.register("Short-v0", "gymnasium.envs.classic_control.cartpole:CartPoleEnv", max_episode_steps=7)
from config import WEIGHTS

class Learner:
    def train(self):
        return statistics.mean([1, 3])

def get_time_limit(learner):
    return gymnasium.make("Short-v0").spec.max_episode_steps * learner.train()

def evaluate(rewards, seed):
    WEIGHTS.update(rewards)
    total = config.WEIGHTS["a"] * config.SCALE
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            total += pool.apply(get_time_limit, [Learner()])
    return {"success": total}

config.SCALE = 10
problem = evolve.Problem(evaluate=evaluate, rewards={"a": (0.01, 1)}, points={"success": 1}, baseline={"a": 0.5})
if __name__ == "__main__":
    print(evolve.score("baseline", problem=problem, trials=1, quiet=True)["score"][0])
"""


def test_every_start_method_sees_the_problem_of_a_file_and_of_a_script(working_directory):
    write_files({"tune.py": MULTIPROCESSING_SOURCE, "config.py": "WEIGHTS = {}\nSCALE = 1"})
    assert score_baseline("tune.py")["score"][0] == 5 + 3 * 14
    result = run_python("tune.py")
    assert result.stdout == "47.0\n", result.stderr


@pytest.mark.parametrize(("reuse_process", "expected"), [(False, [1, 1, 1]), (True, [1, 2, 3])])
def test_state_reaches_the_next_call_only_on_request(working_directory, reuse_process, expected):
    source = "CALLS = []\ndef evaluate(rewards, seed):\n    CALLS.append(seed)\n    return {'success': len(CALLS)}"
    scores = score_baseline(write_tune_file(source, reuse_process=reuse_process), trials=3, per_trial=True, jobs=1)
    assert scores["score"].tolist() == expected


@pytest.mark.parametrize("ending", ["time.sleep(600)", "return {'success': 1}"])
def test_no_descendant_outlives_its_call(working_directory, ending):
    source = f"""
    import subprocess, time
    def evaluate(rewards, seed):
        script = "trap '' TERM; (sleep 600 & echo $! > orphan.pid); echo $$ > child.pid; sleep 600"
        subprocess.Popen(["sh", "-c", script], start_new_session=True)
        time.sleep(0.5)
        {ending}
    """
    start_time = time.monotonic()
    try:
        score_baseline(write_tune_file(source), timeout=1.5)
    except evolve.InputError as error:
        assert "exceeded the timeout of 1.5 seconds" in str(error)
    assert time.monotonic() - start_time < 60
    assert [psutil.pid_exists(int(Path(name).read_text())) for name in ("child.pid", "orphan.pid")] == [False, False]


def test_call_has_a_directory_and_a_device(working_directory):
    def evaluate(rewards, seed, context):
        device = os.environ["CUDA_VISIBLE_DEVICES"]
        (context.output_directory / "model.pkl").write_bytes(pickle.dumps(rewards))
        time.sleep(0.05)
        return {"success": rewards["a"], "device": int(device), "worker": context.worker_index}

    run = evolve.run(problem=create_problem(evaluate), budget=27, trials=3, devices="4,4,7", quiet=True)
    assert set(zip(run.calls["worker"], run.calls["device"], strict=True)) == {(0, 4), (1, 4), (2, 7)}
    saved_rewards = [pickle.loads((directory / "model.pkl").read_bytes()) for directory in run.champion_directories]
    assert saved_rewards == [run.champion.rewards] * 3


def test_third_parameter_with_a_default_is_not_the_context(working_directory):
    problem = create_problem(lambda rewards, seed, steps=7: {"success": steps}, baseline={"a": 1})
    assert score_baseline(problem)["score"][0] == 7


def test_default_job_count_is_at_most_8(working_directory, monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 64)
    problem = create_problem(lambda rewards, seed: {"success": rewards["a"]})
    assert evolve.run(problem=problem, budget=20, quiet=True).record.window == 8 + 8  # the population and the workers


def test_unguarded_run_in_the_problem_file_is_refused(working_directory):
    write_tune_file("def evaluate(rewards, seed): return {'success': 1}")
    Path("tune.py").write_text(Path("tune.py").read_text() + "import evolve\nevolve.run(problem=problem)")
    with pytest.raises(evolve.InputError, match="__main__"):
        score_baseline("tune.py")


def test_unsupported_system_is_named(working_directory, monkeypatch):
    monkeypatch.setattr("evolve.calls.process.sys", type(sys)("sys"))
    monkeypatch.setattr("evolve.calls.process.sys.platform", "win32", raising=False)
    with pytest.raises(evolve.InputError, match="on Windows, use WSL"):
        score_baseline("tune.py")
