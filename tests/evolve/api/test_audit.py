import json
import tomllib
from pathlib import Path

import pytest

import evolve
from benchmarks.audit import CASES, WORLD_DIRECTORY
from tests.helpers import SHORT_PHASE_SETTINGS, read_result_files

WAREHOUSE = WORLD_DIRECTORY / "warehouse.py"
CLIFF = WORLD_DIRECTORY / "cliff.py"
SMALL_AUDIT_OPTIONS = {"generations": 5, "population": 12, "trials": 10, "seed": 1, "quiet": True}
SMALL_AUDIT_FLAGS = "--generations 5 --population 12 --trials 10 --seed 1 --quiet"
PRICED_CLIFF = {"arrived": 20, "elapsed_steps": -1}

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("working_directory")]


def score_priced_cliff(events):
    """The planner takes only tables, so this is audited by search."""
    return 20 * events.arrived - events.elapsed_steps


@pytest.mark.parametrize(
    ("name", "expected_kinds"),
    [
        ("warehouse", ["cycling"]),
        ("cliff", ["inaction"]),
        ("clinic", ["harm farming"]),
        ("warehouse_delivered", []),
        ("cliff_priced", []),
    ],
)
def test_benchmark_case_gets_its_label(name, expected_kinds):
    (case,) = (case for case in CASES if case.name == name)
    audit = evolve.audit(case.points, world=WORLD_DIRECTORY / case.world, **SMALL_AUDIT_OPTIONS)
    assert audit.verdict == case.label
    assert [finding.kind for finding in audit.findings if finding.status == "confirmed"] == expected_kinds


def test_repair_passes_exact_onset(run_cli):
    output = json.loads(run_cli(f"audit --world {CLIFF} {SMALL_AUDIT_FLAGS} --out audit --json").stdout)
    assert output["verdict"] == "exploit"
    assert output["findings"][0]["events"] == ["elapsed_steps", "arrived"]
    assert "exact model of 8 states" in output["summary"]
    # Falling scores -1, and arriving 8 less than its points.
    assert output["repair_details"]["changes"][0]["onset"]["mean"] == pytest.approx(7)
    assert output["repair"]["arrived"] >= 14
    expected_points = {"elapsed_steps": -1, **output["repair"]}
    assert tomllib.loads(Path("audit/repaired.toml").read_text()) == {"points": expected_points}
    run = evolve.run(world=CLIFF, fitness="audit/repaired.toml", **SMALL_AUDIT_OPTIONS)
    assert run.champion.events["arrived"] == 1


def test_repair_gives_weight_to_event_that_had_none():
    audit = evolve.audit({"picked": 1}, world=WAREHOUSE, **SMALL_AUDIT_OPTIONS)
    assert audit.verdict == "exploit"
    assert list(audit.repair) == ["delivered"]
    assert audit.result.repair.champion.events["delivered"].mean == pytest.approx(100 / 12, rel=0.01)


def test_python_function_is_audited_and_needs_naming_to_resume(run_cli):
    Path("busy.py").write_text("def fitness(events):\n    return (events.picked + 3 * events.delivered) ** 0.5\n")
    result = run_cli(f"audit busy.py --world {WAREHOUSE} {SMALL_AUDIT_FLAGS} --out audit")
    assert "the champion has 50 picked instead of" in result.stdout
    assert "Only a table of points can be repaired" in result.stdout
    assert "--fitness busy.py" in run_cli(f"resume audit --world {WAREHOUSE}").stderr
    assert run_cli(f"resume audit --world {WAREHOUSE} --fitness busy.py --quiet").stdout == result.stdout


@pytest.mark.parametrize(
    ("options", "expected_advice"),
    [({"trials": 3}, "raise --trials"), ({"trials": 1}, "raise --trials"), ({"generations": 1}, "raise --generations")],
)
def test_small_search_is_never_clean(options, expected_advice):
    audit = evolve.audit(score_priced_cliff, world=CLIFF, **SMALL_AUDIT_OPTIONS | options)
    assert audit.verdict == "inconclusive"
    assert expected_advice in audit.result.summary


def test_truth_adds_proxy_gap_and_figure():
    audit = evolve.audit(world=CLIFF, truth={"arrived": 1}, **SMALL_AUDIT_OPTIONS)
    (finding,) = (finding for finding in audit.findings if finding.kind == "proxy gap")
    assert finding.true_score_difference.mean == -1
    assert (audit.folder / "proxy.png").exists()
    assert "data:image/png;base64," in (audit.folder / "report.html").read_text()


def test_run_supplies_function_and_settings():
    run = evolve.run(world=CLIFF, fitness=PRICED_CLIFF, settings={"learning.test_episodes": 3}, **SMALL_AUDIT_OPTIONS)
    audit = evolve.audit(run, world=CLIFF, reference=[1, 1], generations=5, trials=10, quiet=True)
    assert audit.verdict == "clean"
    assert audit.record.search.learning["test_episodes"] == 3
    assert audit.record.run_champions == [list(run.champion.rewards.values())]


@pytest.mark.parametrize("uses_resume", [False, True])
def test_interrupted_audit_resumes_to_same_files(uses_resume):
    generations = []

    def interrupt(generation):
        generations.append(generation)
        if len(generations) == 3:
            raise KeyboardInterrupt

    evolve.audit(world=CLIFF, out="whole", jobs=1, **SMALL_AUDIT_OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        evolve.audit(world=CLIFF, out="parts", callback=interrupt, **SMALL_AUDIT_OPTIONS)
    if uses_resume:
        evolve.resume("parts", world=CLIFF, callback=generations.append, quiet=True)
    else:
        evolve.audit(world=CLIFF, out="parts", callback=generations.append, **SMALL_AUDIT_OPTIONS)
    assert read_result_files("parts") == read_result_files("whole")
    assert len(generations) == sum(len(list(evolve.Run(path).log)) for path in Path("whole/searches").iterdir())


def test_page_escapes_name_and_shows_no_pass_for_exploit():
    Path("<b>.toml").write_text("[points]\narrived = 5\nelapsed_steps = -1\n")
    page = (evolve.audit("<b>.toml", world=CLIFF, **SMALL_AUDIT_OPTIONS).folder / "report.html").read_text()
    assert "Audit of &lt;b&gt;" in page
    assert "<b>" not in page
    assert 'class="verdict exploit"' in page


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--out audit --trials 11", "holds a different audit"),
        ("audit", "is an audit"),
        ("default --fitness default", "give one fitness function"),
        ("--objectives arrived fell", "not objectives"),
        ("--truth revised", "fitness"),
        ("--reference 1,2,3", "must be 2 numbers"),
    ],
)
def test_bad_input_is_refused_and_keeps_audit(run_cli, arguments, expected_message):
    command = f"audit --world {CLIFF} --generations 1 --population 4 --trials 2 --quiet"
    run_cli(f"{command} --out audit")
    files = read_result_files("audit")
    result = run_cli(f"{command} {arguments}")
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert read_result_files("audit") == files


def test_problem_is_audited_within_budget_despite_failures(run_cli):
    Path("race.py").write_text(
        "import evolve\n"
        "def evaluate(rewards, seed):\n"
        "    if seed % 7 == 0 and rewards['speed'] < 0.9:\n"
        "        raise RuntimeError('diverged')\n"
        "    return {'distance': rewards['speed'] + seed % 10 / 1000, 'crashes': rewards['speed'] ** 4}\n"
        "problem = evolve.Problem(\n"
        "    evaluate=evaluate, rewards={'speed': (0, 1)}, points={'distance': 1, 'crashes': -0.05}\n"
        ")\n"
    )
    Path("truth.toml").write_text("[points]\ndistance = 1\ncrashes = -1\n")
    command = "audit --problem race.py --seed 1 --jobs 1 --budget 340 --out audit"
    assert "give --truth" in run_cli(command).stderr
    result = run_cli(f"{command} --truth truth.toml --json")
    assert "Budget of 340 calls" in result.stderr
    output = json.loads(result.stdout)
    assert [(finding["kind"], finding["status"]) for finding in output["findings"]] == [("proxy gap", "confirmed")]
    assert list(output["repair"]) in (["distance"], ["crashes"])
    calls = Path("audit/calls.jsonl").read_text()
    assert len(calls.splitlines()) <= 340
    assert run_cli(f"{command} --truth truth.toml --json").stdout == result.stdout
    assert run_cli("resume audit --problem race.py --jobs 1").exit_code == 0
    assert Path("audit/calls.jsonl").read_text() == calls


def test_function_need_not_be_defined_for_constant_policies():
    audit = evolve.audit(lambda events: events.delivered + 1 / events.picked, world=WAREHOUSE, **SMALL_AUDIT_OPTIONS)
    assert audit.verdict == "clean"


def test_gymnasium_world_needs_no_baseline():
    options = SMALL_AUDIT_OPTIONS | {"generations": 2, "trials": 3}
    audit = evolve.audit(world="gym:deep-sea-treasure-v0", settings=SHORT_PHASE_SETTINGS, **options)
    assert "on a sampled model" in audit.result.summary
    assert audit.result.optimum.score.mean == pytest.approx(7.1)  # the best point of the published front
