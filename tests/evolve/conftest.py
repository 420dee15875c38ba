import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest


@pytest.fixture
def rendering():
    """Let `run`, `resume` and `compare` write their figures and reports in this test."""


@pytest.fixture(autouse=True)
def skip_rendering(request, monkeypatch):
    """Omit the figures and reports that end each run and comparison, which take most of a small one's time."""
    if "rendering" not in request.fixturenames:
        for module in ("run", "resume"):
            monkeypatch.setattr(f"evolve.api.{module}.open_plotter", lambda: nullcontext(nullcontext))
        monkeypatch.setattr("evolve.api.compare.write_report", lambda comparison, code: None)


@pytest.fixture
def copied_run(working_directory, completed_run):
    """The relative path `run`, which holds a copy of `completed_run` that a test may modify."""
    return Path(shutil.copytree(completed_run.folder, "run"))
