"""The kernels in the interpreter and with bounds checks, and the disk cache under concurrency and damage."""

import json
import shutil

import pytest

from tests.helpers import PROJECT_ROOT, REFERENCE_REWARDS, TUG_WORLD, run_python, spawn_python

pytestmark = pytest.mark.slow

SCORE_COMMAND = ("-m", "evolve", "score", "--json")
SCORE_TUG_COMMAND = (*SCORE_COMMAND, "--world", TUG_WORLD, "--rewards", ".5,1", "--arbiter", "top-q", "--trials", 2)


@pytest.mark.parametrize(
    ("variable", "test_files"),
    [
        ("NUMBA_DISABLE_JIT", ["worlds/house/test_rules.py", "arbiters/test_arbiters.py"]),
        ("NUMBA_DISABLE_JIT", ["model/test_field_values.py"]),
        ("NUMBA_BOUNDSCHECK", ["worlds/house/test_properties.py"]),
    ],
)
def test_tests_pass_in_other_numba_modes(variable, test_files):
    paths = [f"tests/sim/{file}" for file in test_files]
    result = run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", *paths, env={variable: "1"}, cwd=PROJECT_ROOT)
    assert result.returncode == 0, result.stdout
    assert " passed" in result.stdout


@pytest.mark.parametrize(
    ("world", "arbiter", "rewards"),
    [
        ("house", "w-learning", REFERENCE_REWARDS),
        ("house", "negotiated", REFERENCE_REWARDS),
        ("ant", "w-learning-online", [1, 0.5, 0.2]),
        ("vacuum", "single-q", [1, 0.5, 0.2]),
    ],
)
def test_interpreter_and_compiled_code_give_identical_results(world, arbiter, rewards):
    settings = [*(f"learning.{phase}_steps=700" for phase in ("q", "w", "train", "test")), "learning.test_episodes=5"]
    command = (*SCORE_COMMAND, "--world", world, "--rewards", rewards, "--arbiter", arbiter, "--trials", 1, "--seed", 1)
    compiled = run_python(*command, "--set", *settings, env={"NUMBA_DISABLE_JIT": "0"})
    interpreted = run_python(*command, "--set", *settings, env={"NUMBA_DISABLE_JIT": "1"})
    assert json.loads(interpreted.stdout) == json.loads(compiled.stdout)


def assert_expected_score(process):
    """Wait for a SCORE_TUG_COMMAND, check its score, and return its stderr."""
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    assert json.loads(stdout)[0]["score"] == 100
    return stderr


def test_cache_survives_concurrent_writers_and_corruption(tmp_path):
    def spawn_score():
        return spawn_python(*SCORE_TUG_COMMAND, env={"REWARD_EVOLVE_CACHE": str(tmp_path)})

    processes = [spawn_score() for _ in range(8)]
    assert max(assert_expected_score(process).count("Compiling") for process in processes) == 1
    assert "Compiling" not in assert_expected_score(spawn_score())

    for file in tmp_path.rglob("*.nbc"):
        content = file.read_bytes()
        file.write_bytes(content[:2000] + bytes(500) + content[2500:])
    assert "Compiling" in assert_expected_score(spawn_score())


def test_unwritable_cache_is_skipped_and_the_installation_is_unchanged(tmp_path):
    install_directory = tmp_path / "install"
    for package in ("evolve", "sim", "fitness"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT_ROOT / package, install_directory / package, ignore=ignore)
    installed_paths = set(install_directory.rglob("*"))
    regular_file = tmp_path / "a file"
    regular_file.touch()
    environment = {
        "REWARD_EVOLVE_CACHE": str(regular_file / "cache"),
        "PYTHONPATH": str(install_directory),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    assert_expected_score(spawn_python(*SCORE_TUG_COMMAND, env=environment, cwd=install_directory))
    assert set(install_directory.rglob("*")) == installed_paths


LIBRARY_CALLS = """
def reset(game):
    numbers = {1.5, 2.5}
    names = {"first": 1}
    matrix = np.eye(2)
    if len(numbers) + names["first"] + (matrix @ matrix).sum() + len(str(hash("text"))) < 6:
        raise ValueError("a library function gave a wrong result")

world = replace(world, reset=reset)
"""


def test_cached_world_can_use_numba_library_functions(tmp_path):
    path = tmp_path / "library.py"
    path.write_text(f"import numpy as np\nfrom dataclasses import replace\n{TUG_WORLD.read_text()}{LIBRARY_CALLS}")
    command = [path if argument == TUG_WORLD else argument for argument in SCORE_TUG_COMMAND]
    assert_expected_score(spawn_python(*command))
    assert "Compiling" not in assert_expected_score(spawn_python(*command))
