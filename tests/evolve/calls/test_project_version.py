"""No result mixes two versions of the code."""

import shlex
from pathlib import Path

import pytest

import evolve
from evolve.calls.digests import hash_file
from tests.evolve.problem_files import write_files, write_tune_file
from tests.helpers import run_python

pytestmark = pytest.mark.slow

FILES = {
    "trainer/__init__.py": "",
    "trainer/core.py": "SCALE = 1\n",
    "config.yaml": "rate: 1\n",
    "helper.py": "import helper_module\n",
    "helper_module.py": "VALUE = 1\n",
    "prepare.sh": "exit 0 || echo 1\n",
    "unused.py": "VALUE = 1\n",
}
SOURCE = """
import os, subprocess, sys
from pathlib import Path
def evaluate(rewards, seed):
    from trainer.core import SCALE
    Path("config.yaml").read_text()
    subprocess.run([sys.executable, "helper.py"], check=True)
    os.system("sh prepare.sh")
    Path("log.txt").write_text(Path("log.txt").read_text() + "x" if Path("log.txt").exists() else "")
    return {"success": 1 * SCALE * rewards["a"]}
"""


def replace_text(name, old, new):
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))


def test_refusal_names_each_file_that_was_imported_read_or_run(run_cli):
    write_files(FILES)
    run = evolve.run(problem=write_tune_file(SOURCE), generations=1, population=2, trials=1, out="run", quiet=True)
    resume = "resume run --problem tune.py --quiet"
    for name in ("trainer/core.py", "config.yaml", "helper_module.py", "prepare.sh", "tune.py"):
        original = Path(name).read_text()
        replace_text(name, "1", "2")
        assert f"error: {name} has changed" in run_cli(resume).stderr
        Path(name).write_text(f"# A comment.\n{original}")
    replace_text("unused.py", "1", "2")
    Path("log.txt").write_text("edited")
    assert run_cli(f"{resume} --generations 2").exit_code == 0

    replace_text("tune.py", "(0.01, 1)", "(0.01, 5)")
    command = run_cli(resume).stderr.partition("guide: python -m evolve ")[2]
    assert "--history run" in command
    result = run_cli("", *shlex.split(command), "--generations=1", "--population=2", "--trials=1")
    assert f"used {len(run.calls)} results" in result.stdout


def test_edit_during_a_run_stops_it_and_keeps_the_earlier_calls(working_directory):
    write_files({"scale.py": "SCALE = 1"})
    write_tune_file("from scale import SCALE\ndef evaluate(rewards, seed): return {'success': SCALE * rewards['a']}")
    with pytest.raises(evolve.InputError, match=r"scale\.py has changed"):
        evolve.run(
            problem="tune.py", budget=60, out="run", quiet=True, callback=lambda _: replace_text("scale.py", "1", "900")
        )
    Path("scale.py").write_text("SCALE = 1")
    assert evolve.resume("run", problem="tune.py", quiet=True).calls["success"].max() <= 1


def test_file_that_compiled_code_rewrites_is_no_change(working_directory):
    Path("model.bin").write_bytes(b"\0")
    source = """
    import subprocess
    def evaluate(rewards, seed):
        size = len(open("model.bin", "rb").read())
        subprocess.run("head -c 1 /dev/zero >> model.bin", shell=True)
        return {"success": size}
    """
    assert evolve.run(problem=write_tune_file(source), budget=30, quiet=True).champion.generations == 2


SCRIPT = """
import sys
import evolve
TASKS = {"reach", "push", "lift", "stack"}
class Trainer:
    def train(self, reward):
        return 1 * reward * len(TASKS)
problem = evolve.Problem(
    evaluate=lambda rewards, seed: {"success": Trainer().train(rewards["a"])},
    rewards={"a": (0.01, 1)},
    points={"success": 1},
)
if sys.argv[1] == "run":
    evolve.run(problem=problem, generations=1, population=2, trials=1, out="run", quiet=True)
else:
    evolve.resume("run", problem=problem, quiet=True)
"""


def test_object_is_compared_by_its_classes_and_not_by_the_order_of_a_set(working_directory):
    Path("script.py").write_text(SCRIPT)
    assert run_python("script.py", "run", env={"PYTHONHASHSEED": "1"}).returncode == 0
    Path("script.py").write_text(f"# A comment.\n{SCRIPT}")
    assert run_python("script.py", "resume", env={"PYTHONHASHSEED": "2"}).returncode == 0
    replace_text("script.py", "1 * reward", "-100 * reward")
    assert "in script.py has changed" in run_python("script.py", "resume").stderr


@pytest.mark.parametrize(
    ("suffix", "first", "second", "is_same"),
    [
        (".py", "x = {1, 2}", '"""Text."""\nx = {2, 1}  # A comment.', True),
        (".py", "x = [1, 2]", "x = [2, 1]", False),
        (".yaml", "a: 1\n", "# A comment.\r\na: 1  # Another.\r\n\r\n", True),
        (".yaml", 'a: "x #1"', 'a: "x #2"', False),
        (".sh", "#SBATCH --gpus=1", "#SBATCH --gpus=2", False),
    ],
)
def test_hash_ignores_only_comments_and_the_order_of_sets(tmp_path, suffix, first, second, is_same):
    paths = [tmp_path / f"{name}{suffix}" for name in ("first", "second")]
    for path, text in zip(paths, (first, second), strict=True):
        path.write_text(text)
    assert (hash_file(paths[0]) == hash_file(paths[1])) is is_same
