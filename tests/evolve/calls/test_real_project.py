"""A project as people lay them out, with Stable-Baselines3: tuned, timed out, killed and resumed."""

from pathlib import Path

import psutil
import pytest

import evolve
from evolve.storage.call_journal import read_calls
from tests.evolve.clusters import start_cluster
from tests.evolve.fault_injection import wait_until
from tests.evolve.problem_files import write_files, write_tune_file
from tests.helpers import run_python, spawn_python

pytestmark = pytest.mark.slow

FILES = {
    "project/robot/__init__.py": """
        import gymnasium
        gymnasium.register("Pole-v0", entry_point="robot.env:PoleEnv", max_episode_steps=50)
    """,
    "project/robot/config.py": """
        import argparse, json, pathlib
        parser = argparse.ArgumentParser()
        default = json.loads(pathlib.Path(__file__).with_name("steps.json").read_text())
        parser.add_argument("--steps", type=int, default=default)
        ARGUMENTS = parser.parse_args()
    """,
    "project/robot/steps.json": "64",
    "project/robot/env.py": """
        import time
        from gymnasium.envs.classic_control.cartpole import CartPoleEnv
        class PoleEnv(CartPoleEnv):
            def __init__(self, a):
                super().__init__()
                self.a = a
            def step(self, action):
                time.sleep(600 * (self.a == 1))
                observation, reward, *others = super().step(action)
                return observation, self.a * reward, *others
    """,
}
SOURCE = """
import gymnasium, torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import SubprocVecEnv
from robot.config import ARGUMENTS
def evaluate(rewards, seed, context):
    env = SubprocVecEnv([lambda: gymnasium.make("Pole-v0", **rewards)])
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=seed).learn(ARGUMENTS.steps)
    model.save(context.output_directory / "model")
    return {"success": torch.tensor(env.step([0])[1][0], requires_grad=True) * 1}
"""
FLAGS = ["--problem=project/tune.py", "--start=0.5/1", "--generations=1", "--population=2", "--trials=1", "--seed=1"]


def list_processes_in(directory):
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process.info["cwd"] == str(directory) and process.pid != psutil.Process().pid
    ]


def test_ppo_project_is_killed_locally_and_resumed_on_a_cluster(working_directory, tmp_path_factory):
    write_files(FILES)
    write_tune_file(SOURCE, "project/tune.py", baseline=None)
    process = spawn_python("-m", "evolve", *FLAGS, "--search=random", "--timeout=40", "--jobs=2", "--out=run")
    wait_until(lambda: read_calls(Path("run")), process)
    process.kill()
    process.communicate()
    assert psutil.wait_procs(list_processes_in(working_directory), timeout=30)[1] == []
    assert [call.metrics for call in read_calls(Path("run"))] == [{"success": 0.5}]

    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(2)
        with pytest.raises(KeyboardInterrupt):
            evolve.resume("run", problem="project/tune.py", timeout=3, scheduler=cluster.address, callback=interrupt)
    calls = evolve.Run("run").calls.set_index("a")
    assert calls["call error"][1] == "the call exceeded the timeout of 3 seconds"
    program = (
        f"from stable_baselines3 import PPO; print(PPO.load('{calls['call directory'][0.5]}/model').num_timesteps)"
    )
    assert run_python("-c", program).stdout == "64\n"


def interrupt(generation):
    raise KeyboardInterrupt


def test_worker_without_the_files_gets_a_copy_and_returns_the_outputs(working_directory, tmp_path_factory, monkeypatch):
    write_files({"project/robot/__init__.py": "SCALE = 2", "project/data/factor.txt": "3"})
    source = """
    from pathlib import Path
    from robot import SCALE
    def evaluate(rewards, seed, context):
        (context.output_directory / "origin.txt").write_text(__file__)
        return {"success": SCALE * float((Path(__file__).parent / "data/factor.txt").read_text())}
    """
    write_tune_file(source, "project/tune.py", baseline=None)
    monkeypatch.setattr(
        "evolve.calls.cluster.ClusterExecutor._get_sharing_markers", lambda _: (None, Path("/nonexistent"))
    )
    with start_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.add_workers(1)
        run = evolve.run(problem="project/tune.py", generations=1, population=2, trials=1, scheduler=cluster.address)
    assert run.champion.score == 6
    assert (run.champion_directories[0] / "origin.txt").read_text() != str(working_directory / "project/tune.py")
    Path("project/data/factor.txt").write_text("4")
    with pytest.raises(evolve.InputError, match=r"factor\.txt has changed"):
        evolve.resume(run, problem="project/tune.py")
