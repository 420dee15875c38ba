import re

import pandas as pd
import pytest

import evolve
from tests.helpers import SMALL_RUN_OPTIONS, TUG_WORLD

pytestmark = pytest.mark.slow


def test_user_text_is_escaped_in_html_figures_and_csv(working_directory, rendering):
    name = "=_a$b^$<i>&"
    (working_directory / f"{name}.toml").write_text('base = "revised"')
    evolve.compare(f"{name}.toml", "original", repeats=1, **SMALL_RUN_OPTIONS, out="study")
    page = (working_directory / "study/report.html").read_text()
    assert "<i>" not in page
    assert "=_a$b^$&lt;i&gt;&amp;" in page
    assert not re.search(r'(src|href)="(?!data:)|<script', page)
    assert pd.read_csv("study/cross_table.csv")["champion"][0] == f"'{name}"


def test_report_has_replays_only_if_world_code_is_named(working_directory):
    run = evolve.run(**SMALL_RUN_OPTIONS, world=TUG_WORLD)
    assert evolve.report(run).read_text().count("data:image/gif") == 0
    assert evolve.report(run, world=TUG_WORLD).read_text().count("data:image/gif") == 2


def test_comparison_report_scores_replays_with_python_fitness(working_directory, rendering):
    (working_directory / "mine.py").write_text("def fitness(events):\n    return events.dirt_picked\n")
    evolve.compare("mine.py:fitness", repeats=1, **SMALL_RUN_OPTIONS, out="study")
    assert (working_directory / "study/report.html").read_text().count("Scored under mine.py:fitness.") == 2
