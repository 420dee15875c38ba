import json

import pandas as pd
import pytest

import evolve
from fitness import REVISED
from tests.helpers import REFERENCE_REWARDS, SHORT_PHASE_SETTINGS, SMALL_RUN_FLAGS, SMALL_RUN_OPTIONS, read_result_files


@pytest.mark.slow
def test_comparison_prints_json_and_saves_consistent_tables(run_cli, working_directory, rendering):
    output = json.loads(run_cli(f"compare original revised --repeats 2 {SMALL_RUN_FLAGS} --out study --json").stdout)
    assert list(output["loopholes"]) == ["original", "revised"]
    scores = pd.read_csv("study/cross_table.csv").set_index(["champion", "fitness"])["mean"]
    differences = pd.read_csv("study/differences.csv")
    assert len(scores) == len(differences) == 6
    for row in differences.itertuples():
        assert row.mean == pytest.approx(scores[row.champion, row.fitness] - scores[row.minus, row.fitness])
    assert (working_directory / "study/report.html").read_text().count("data:image/gif") == 3


@pytest.mark.slow
def test_same_call_resumes_interrupted_comparison(working_directory):
    def interrupt(generation):
        paths = ("resumed/2-revised/1/run.json", "resumed/1-original/2/champion.json")
        if all((working_directory / path).exists() for path in paths):
            raise KeyboardInterrupt

    options = SMALL_RUN_OPTIONS | {"repeats": 2, "jobs": 2}
    evolve.compare("original", "revised", **options, out="uninterrupted")
    with pytest.raises(KeyboardInterrupt):
        evolve.compare("original", "revised", **options, out="resumed", callback=interrupt)
    with pytest.raises(evolve.InputError, match="a different comparison"):
        evolve.compare("original", **options, out="resumed")
    evolve.compare("original", "revised", **options, out="resumed")
    assert read_result_files("resumed") == read_result_files("uninterrupted")


@pytest.mark.slow
def test_existing_runs_that_differ_only_in_seed_form_one_contender(working_directory, completed_run):
    other_seed_run = evolve.run(**SMALL_RUN_OPTIONS | {"seed": 2})
    top_q_run = evolve.run(**SMALL_RUN_OPTIONS, arbiter="top-q")
    comparison = evolve.compare(completed_run, other_seed_run, top_q_run, "original", trials=3, quiet=True)
    assert {label: len(runs) for label, runs in comparison.runs.items()} == {"w-learning": 2, "top-q": 1}
    assert set(comparison.tables["cross_table"]["fitness"]) == {"revised", "original"}


@pytest.mark.slow
def test_existing_runs_are_labelled_by_differing_setting(working_directory, completed_run):
    settings = SHORT_PHASE_SETTINGS | {"learning.gamma": 0.7}
    other_run = evolve.run(**SMALL_RUN_OPTIONS | {"settings": settings, "seed": 2})
    comparison = evolve.compare(completed_run, other_run, trials=2, quiet=True)
    assert list(comparison.runs) == ["learning.gamma=0.6", "learning.gamma=0.7"]


@pytest.mark.slow
def test_search_curves_count_evaluations_of_search_and_race(working_directory, rendering):
    curves = evolve.compare(searches=["ga", "random"], repeats=1, **SMALL_RUN_OPTIONS, out="study").tables["curves"]
    assert curves[curves["champion"] == "ga"]["evaluations"].tolist() == [8, 16, 24, 32, 32 + 12]
    assert (working_directory / "study/curves.png").exists()


@pytest.mark.slow
def test_sweep_changes_points_of_one_event(working_directory, rendering):
    comparison = evolve.compare("revised", sweep={"plug_arrived": [1, 0]}, repeats=1, **SMALL_RUN_OPTIONS, out="study")
    expected = [REVISED.points | {"plug_arrived": points} for points in (0, 1)]
    assert [function.points for function in comparison.record.scoring_functions] == expected
    assert (working_directory / "study/sweep.png").exists()


@pytest.mark.slow
def test_single_seed_comparison_marks_no_difference_as_real(run_cli):
    output = run_cli(f"compare --searches ga random --repeats 1 {SMALL_RUN_FLAGS} --trials 30 --out study").stdout
    assert "*" not in output
    assert "these champions only" in output
    assert pd.read_csv("study/differences.csv")["real"].tolist() == [False] * 3


@pytest.mark.slow
def test_comparisons_with_adjacent_seeds_share_no_search_seed(working_directory):
    comparisons = [evolve.compare(**SMALL_RUN_OPTIONS | {"seed": seed, "generations": 1}, repeats=3) for seed in (1, 2)]
    assert len({run.record.seed for comparison in comparisons for run in comparison.runs["revised"]}) == 6


def test_oversized_comparison_record_is_refused_before_writing(working_directory):
    with pytest.raises(evolve.InputError, match="the limit is 256 MB"):
        evolve.compare(start=[REFERENCE_REWARDS] * 2000, population=2000, repeats=1000)
    assert not list(working_directory.iterdir())
