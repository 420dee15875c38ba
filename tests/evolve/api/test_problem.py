import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evolve
from evolve.storage.call_journal import read_calls
from tests.evolve.problem_files import (
    create_problem,
    list_live_workers,
    read_finished_calls,
    write_problem,
    write_tune_file,
)
from tests.helpers import PROJECT_ROOT

pytestmark = pytest.mark.slow
OPTIONS = {"budget": 40, "trials": 4, "seed": 1, "quiet": True}


def test_run_finds_optimum_within_budget(run_cli):
    result = run_cli(f"--problem {write_problem()} --budget 100 --seed 1 --out run")
    run = evolve.Run("run")
    assert "Budget of 100 calls: 72 for the search (9 generations of 8), up to 8 for the race, and 20" in result.stderr
    assert len(read_finished_calls()) == 100
    assert run.champion.rewards == pytest.approx({"progress": 0.3, "energy": -0.3}, abs=0.15)
    assert run.champion.beside["baseline"].score == pytest.approx(1 - np.log10(1 / 0.3) ** 2 - 0.09, abs=0.03)
    assert list(run.candidates.columns) == ["generation", "progress", "energy", "score", "success", "metric_energy"]
    assert max(int(call.split()[0]) for call in read_finished_calls()) < 2**31
    assert [path.read_text().count("training with seed") for path in Path("run/calls").glob("*/output.log")] == [
        1
    ] * 100
    assert "training with seed" not in result.stdout + result.stderr
    assert list_live_workers() == []


@pytest.mark.parametrize("options", [{"search": "ga"}, {"search": "cma"}, {"objectives": ["success", "min:energy"]}])
def test_budget_caps_every_search(working_directory, options):
    run = evolve.run(problem=write_problem(), **OPTIONS | {"budget": 90} | options)
    assert 60 < len(read_finished_calls()) <= 90
    assert len(run.front) > 0 or "objectives" not in options


def test_problem_object_with_closure_runs_and_resumes(working_directory):
    peak = 0.25
    problem = evolve.Problem(
        evaluate=lambda rewards, seed: {"score": -((rewards["x"] - peak) ** 2)},
        rewards={"x": (0.1, 1, "linear")},
        points={"score": 1},
    )
    run = evolve.run(problem=problem, **OPTIONS)
    assert run.record.scales == {"x": "linear"}
    extended = evolve.resume(run, problem=problem, budget=60, quiet=True)
    assert extended.champion.generations == 6
    assert extended.champion.rewards["x"] == pytest.approx(peak, abs=0.05)
    assert len((run.folder / "calls.jsonl").read_text().splitlines()) <= 60


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise RuntimeError('diverged')", "tune.py, line 19: RuntimeError: diverged"),
        ("success = math.nan", "metric 'success' is not a finite number"),
        ("os._exit(3)", "process exited with status 3"),
        ("time.sleep(600)", "exceeded the timeout of 3 seconds"),
    ],
)
def test_failed_call_is_recorded_and_ranked_last(run_cli, fault, cause):
    flags = "--budget 32 --trials 4 --seed 1 --timeout 3 --quiet --out run"
    result = run_cli(f"--problem {write_problem(f'if progress > 4: {fault}')} {flags}")
    run = evolve.Run("run")
    candidates = run.candidates
    failures = pd.read_csv("run/failures.csv")
    assert candidates["score"].isna().tolist() == (candidates["progress"] > 4).tolist()
    assert len(failures) == candidates["score"].isna().sum() > 0
    assert all(cause in error for error in failures["call error"])
    assert cause in result.stdout
    assert run.champion.rewards["progress"] <= 4
    assert list_live_workers() == []


def test_failure_of_first_batch_stops_run_until_function_is_corrected(run_cli):
    result = run_cli(f"--problem {write_problem('1 / 0')} --budget 32 --trials 4 --jobs 1 --quiet --out run")
    assert result.exit_code == 2
    assert "failed in all of its first 8 calls" in result.stderr
    assert 'File "tune.py", line 19, in evaluate' in result.stderr
    assert evolve.resume("run", problem=write_problem(), quiet=True).champion.failed_trials == 0


def test_resume_requires_the_same_named_code(run_cli):
    evolve.run(problem=write_problem(), **OPTIONS, out="run")
    assert "--problem tune.py" in run_cli("resume run").stderr
    assert "larger --budget" in run_cli("resume run --problem tune.py --generations 9").stderr
    assert "has changed" in run_cli(f"resume run --budget 80 --problem {write_problem('success += 1')}").stderr


def test_other_commands_work_on_a_problem(run_cli):
    run = evolve.run(problem=write_problem(), **OPTIONS, out="run")
    options = {"problem": "tune.py", "seed": 1, "quiet": True}
    trials = evolve.score(run, trials=4, per_trial=True, **options)
    assert trials["trial"].tolist() == [0, 1, 2, 3]
    assert trials["score"].mean() == pytest.approx(run.champion.score)
    assert evolve.score("baseline", fitness=lambda metrics: metrics["energy"], trials=2, **options)["score"][0] == 40

    sensitivity = evolve.explain(run, trials=2, **options).sensitivity
    assert sensitivity[sensitivity["agent"] == "energy"]["reward"].agg(["min", "max"]).tolist() == [-1, 0]
    assert "Replays" not in evolve.report(run).read_text()
    assert "needs a world" in run_cli("replay run --problem tune.py").stderr

    comparison = evolve.compare({"success": 1}, {"energy": -1}, repeats=1, budget=32, trials=3, **options)
    first, second = comparison.contender_results
    assert second.events["energy"].mean < first.events["energy"].mean


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--budget 10", "budget must be at least 22, not 10"),
        ("--arbiter top-q", "arbiter cannot be combined with a problem"),
        ("--bounds energy=-1:1:log", "must have one sign"),
        ("--start 20,0", "progress=20, which contradicts"),
    ],
)
def test_invalid_option_is_refused_before_any_call(run_cli, flags, cause):
    assert cause in run_cli(f"--problem {write_problem()} {flags}").stderr
    assert read_finished_calls() == []


def test_misspelt_metric_is_refused_after_first_batch(run_cli):
    assert "did you mean 'success'" in run_cli(f"--problem {write_problem()} --jobs 1 --set points.sucess=1").stderr
    assert len(read_finished_calls()) == 8


def test_stored_format_2_run_opens_without_its_code(working_directory):
    run = evolve.Run(shutil.copytree(PROJECT_ROOT / "tests/evolve/format-2/run", "run"))
    assert run.record.format == 2
    assert run.champion.score == json.loads(Path("run/champion.json").read_text())["score"]
    assert run.candidates.shape == (16, 6)
    assert "calls failed" in evolve.report(run).read_text()


@pytest.mark.parametrize("name", ["interrupted-run", "comparison", "audit"])
def test_format_2_directories_resume_with_all_their_calls(run_cli, name):
    shutil.copytree(PROJECT_ROOT / "tests/evolve/format-2/problem", ".", dirs_exist_ok=True)
    stored_calls = {call.key: call for call in read_calls(Path(name))}
    Path("shaping.py").write_text(Path("shaping.py").read_text().replace("0.3", "0.4"))
    assert "tune.py has changed" in run_cli(f"resume {name} --problem tune.py").stderr
    Path("shaping.py").write_text(Path("shaping.py").read_text().replace("0.4", "0.3"))
    result = run_cli(f"resume {name} --problem tune.py --quiet")
    assert result.exit_code == 0, result.stderr
    calls = {call.key: call for call in read_calls(Path(name))}
    assert calls.items() >= stored_calls.items()
    assert len(calls) == (38 if name == "interrupted-run" else len(stored_calls))


def test_format_2_audit_keeps_its_findings_and_can_be_finished(run_cli):
    shutil.copytree(PROJECT_ROOT / "tests/evolve/format-2/problem", ".", dirs_exist_ok=True)
    findings = Path("audit/findings.json").read_bytes()
    assert run_cli("resume audit --problem tune.py --quiet").exit_code == 0
    assert Path("audit/findings.json").read_bytes() == findings
    Path("audit/findings.json").unlink()
    assert "Verdict: exploit" in run_cli("resume audit --problem tune.py --quiet").stdout


def test_score_and_explain_use_and_extend_the_journal_outside_the_budget(run_cli):
    run = evolve.run(problem=write_problem(), **OPTIONS, out="run")
    run_count = len(read_finished_calls())
    options = {"problem": "tune.py", "seed": 1, "quiet": True}
    assert evolve.score(run, trials=4, **options)["score"][0] == run.champion.score
    assert len(read_finished_calls()) == run_count
    for _ in range(2):
        evolve.explain(run, trials=2, **options)
    assert run_count < len(read_finished_calls()) == len(set(read_finished_calls())) == len(run.calls)
    assert evolve.resume(run, problem="tune.py", budget=run_count + 20, quiet=True).champion.generations == 4


def test_multi_objective_search_uses_its_whole_budget(working_directory):
    problem = create_problem(lambda rewards, seed: {"success": rewards["a"] + seed % 5 / 99, "cost": rewards["a"] ** 2})
    run = evolve.run(problem=problem, objectives=["success", "min:cost"], budget=100, seed=1, quiet=True)
    assert run.champion.generations >= 7
    assert 90 <= len(run.calls) <= 100


def test_summary_has_the_name_the_baseline_and_a_champion_on_its_bound(run_cli, rendering):
    write_tune_file("def evaluate(rewards, seed): return {'success': rewards['a']}", name="Lift <b>")
    output = run_cli("--problem tune.py --budget 48 --seed 1 --quiet --out run").stdout
    assert "The champion's a ended on its bound of 1." in output
    assert re.search(r"champion  baseline\n  a +1 +0.5\n", output)
    assert "<h1>Lift &lt;b&gt;</h1>" in evolve.report("run").read_text()
    assert Path("run/values.png").exists()


def test_report_works_during_a_run(working_directory, rendering):
    pages = []
    evolve.run(
        problem=write_problem(), **OPTIONS, out="run", callback=lambda _: pages.append(evolve.report("run").read_text())
    )
    assert "This is not finished" in pages[0]
    assert "1 of 3" in pages[0]
    assert "This is not finished" not in Path("run/report.html").read_text()


def test_progress_shows_each_call(run_cli):
    stderr = run_cli(f"--problem {write_problem()} --budget 28 --trials 2 --seed 1 --jobs 2").stderr
    assert len(re.findall(r"^call \d+/28  progress=.* -> success=.*\([01] running, \S+ left\)$", stderr, re.M)) == 28
