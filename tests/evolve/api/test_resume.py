import pytest

import evolve
from evolve.search import BUILTIN_SEARCHES, load_search
from tests.evolve.stored_files import edit_json
from tests.helpers import SMALL_RUN_OPTIONS, read_result_files


@pytest.mark.slow
@pytest.mark.parametrize("search", BUILTIN_SEARCHES)
def test_extended_run_is_identical_for_any_job_count(working_directory, search):
    options = SMALL_RUN_OPTIONS | {"search": search}
    if load_search(search).is_multi_objective:
        options["objectives"] = ["dirt_picked", "fire_large"]
    evolve.run(**options, jobs=1, out="uninterrupted")
    evolve.run(**options | {"generations": 2}, jobs=3, out="extended")
    evolve.resume("extended", generations=4, jobs=2, quiet=True)
    assert read_result_files("extended") == read_result_files("uninterrupted")


def test_run_stopped_by_time_limit_has_champion_and_resumes(working_directory, completed_run):
    run = evolve.run(**SMALL_RUN_OPTIONS, time_limit=0)
    assert run.champion.generations == 1
    assert read_result_files(evolve.resume(run, quiet=True)) == read_result_files(completed_run)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record: record.update(format=4, new_field=1), "format 4"),
        (lambda record: record["world"].update(version=0), "behaviour version"),
    ],
    ids=["format", "world"],
)
def test_resume_refuses_newer_format_or_changed_world(run_cli, copied_run, edit, message):
    edit_json(copied_run / "run.json", edit)
    result = run_cli("resume run")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
def test_extending_run_rewrites_its_report(copied_run):
    report_path = evolve.report(copied_run)
    assert "4 generations of 8" in report_path.read_text()
    evolve.resume(copied_run, generations=5, quiet=True)
    assert "5 generations of 8" in report_path.read_text()


@pytest.mark.slow
def test_resumed_comparison_applies_its_time_limit_again(working_directory):
    evolve.compare("original", "revised", **SMALL_RUN_OPTIONS, repeats=1, time_limit=0, out="study")
    (working_directory / "study/2-revised/1/champion.json").unlink()
    comparison = evolve.resume("study", quiet=True)
    assert comparison.runs["original"][0].champion.generations == 1
    assert comparison.runs["revised"][0].champion.generations == 2


def test_run_inside_comparison_cannot_be_extended(run_cli):
    evolve.compare("original", **SMALL_RUN_OPTIONS, repeats=1, out="study")
    original_files = read_result_files("study")
    assert "resume a copy" in run_cli("resume study/1-original/1 --generations 9").stderr
    assert read_result_files("study") == original_files
