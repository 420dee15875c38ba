import os
import random
import shlex
from typing import NamedTuple

import pytest
from hypothesis import settings

import evolve
from evolve.cli.main import execute_command
from tests.helpers import PROJECT_ROOT, SMALL_RUN_OPTIONS

os.environ.setdefault("REWARD_EVOLVE_CACHE", str(PROJECT_ROOT / ".pytest_cache" / "kernels"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


class CliResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_cli(working_directory, capsys):
    """Run a command line in this process, in an empty directory."""

    def run_command(line, *arguments):
        capsys.readouterr()
        exit_code = execute_command([*shlex.split(line), *map(str, arguments)])
        captured = capsys.readouterr()
        return CliResult(exit_code=exit_code, stdout=captured.out, stderr=captured.err)

    return run_command


@pytest.fixture(scope="session")
def completed_run(tmp_path_factory):
    """A small run that tests must not modify."""
    return evolve.run(**SMALL_RUN_OPTIONS, out=tmp_path_factory.mktemp("completed_run"))


@pytest.fixture(autouse=True)
def seed_default_seeds(monkeypatch):
    """A test that gives no seed draws the same ones on every run."""
    monkeypatch.setattr("secrets.randbelow", random.Random(1).randrange)
