"""Full disks, read-only directories, and missing or damaged files."""

import errno
import resource
from pathlib import Path

import pytest

import evolve
from tests.helpers import SMALL_RUN_FLAGS, read_result_files, run_python


@pytest.mark.slow
def test_full_disk_error_names_file_and_keeps_complete_generations(working_directory, completed_run):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3500, 3500))

    result = run_python("-m", "evolve", *SMALL_RUN_FLAGS.split(), "--out", "run", preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "candidates.csv" in result.stderr
    assert "Traceback" not in result.stderr
    assert 0 < len(list(evolve.Run("run").log)) < 4
    assert read_result_files(evolve.resume("run", quiet=True)) == read_result_files(completed_run)


@pytest.mark.slow
@pytest.mark.parametrize("line", ["resume run --generations 5", "plot run", "report run", "replay run --steps 5"])
def test_read_only_directory_error_names_file(run_cli, copied_run, monkeypatch, line):
    def deny_write(path, content):  # file permissions do not apply to root
        raise PermissionError(errno.EACCES, "Permission denied")

    original_files = read_result_files(copied_run)
    monkeypatch.setattr(Path, "write_bytes", deny_write)
    result = run_cli(line)
    assert result.exit_code == 1
    assert "run/" in result.stderr
    assert "Permission denied" in result.stderr
    assert read_result_files(copied_run) == original_files


@pytest.mark.parametrize("lost_byte_count", [1, 3, 400])
def test_resume_repeats_truncated_generation(copied_run, completed_run, caplog, lost_byte_count):
    log_path = copied_run / "candidates.csv"
    log_path.write_bytes(log_path.read_bytes()[:-lost_byte_count])
    assert read_result_files(evolve.resume(copied_run, quiet=True)) == read_result_files(completed_run)
    assert "candidates.csv" in caplog.text


@pytest.mark.parametrize("name", ["candidates.csv", "champion.json"])
@pytest.mark.slow
def test_missing_file_is_named_and_recreated_by_resume(run_cli, copied_run, completed_run, name):
    (copied_run / name).unlink()
    assert name in run_cli("score run" if name == "champion.json" else "report run").stderr
    assert read_result_files(evolve.resume(copied_run, quiet=True)) == read_result_files(completed_run)


@pytest.mark.parametrize("line", ["resume run", "report run"])
@pytest.mark.parametrize("name", ["run.json", "candidates.csv", "champion.json"])
def test_damaged_file_is_named_and_not_modified(run_cli, copied_run, name, line):
    content = (copied_run / name).read_bytes()
    (copied_run / name).write_bytes(content[:600] + b"\0" * 20 + content[620:])
    damaged_files = read_result_files(copied_run)
    result = run_cli(line)
    assert result.exit_code == 2
    assert f"{name} is damaged" in result.stderr
    assert read_result_files(copied_run) == damaged_files


def test_champion_older_than_log_gives_warning(copied_run, caplog):
    with pytest.raises(ZeroDivisionError):
        evolve.resume(copied_run, generations=9, quiet=True, callback=lambda generation: 1 / 0)
    assert evolve.Run(copied_run).champion.generations == 4
    assert "resume it" in caplog.text
