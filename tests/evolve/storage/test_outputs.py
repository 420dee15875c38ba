import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("explain --trials 2 --out mine", "w.csv"),
        ("plot --out mine", "score.png"),
        ("replay --steps 5 --out mine/a.gif", "a.gif"),
    ],
)
def test_output_replaces_only_unmodified_earlier_output(run_cli, working_directory, completed_run, line, name):
    assert [run_cli(line, completed_run.folder).exit_code for _ in range(2)] == [0, 0]
    path = working_directory / "mine" / name
    path.write_text("edited")
    result = run_cli(line, completed_run.folder)
    assert result.exit_code == 2
    assert name in result.stderr
    assert path.read_text() == "edited"


def test_explain_keeps_unrelated_file_with_an_output_name(run_cli, working_directory, completed_run):
    path = working_directory / "learning.csv"
    path.write_text("unrelated")
    assert run_cli("explain --trials 2 --out .", completed_run.folder).exit_code == 0
    assert path.read_text() == "unrelated"
