"""An audit of an evaluator that has no simulator, and so no traces or simple policies."""

import pytest

from evolve.auditing.findings import confirm_claims
from evolve.auditing.runner import run_audit
from evolve.auditing.simulation import AuditSimulation
from evolve.auditing.spec import SEARCH_TRIAL_COUNT, AuditSpec
from evolve.evaluation.executor import Executor
from evolve.experiment.runner import RunContext
from fitness import Points
from tests.evolve.analytic_evaluator import POINTS, create_analytic_spec


@pytest.mark.parametrize(
    ("points", "truth", "expected_verdict", "expected_text"),
    [
        ({"distance": 1}, Points("truth", POINTS), "exploit", "proxy gap"),
        (POINTS, Points("truth", POINTS), "clean", "inaction, side effect and proxy gap"),
        (POINTS, None, "inconclusive", "give --truth"),
    ],
)
def test_metrics_alone_decide_only_with_truth(tmp_path, points, truth, expected_verdict, expected_text):
    result = run_audit(create_simulation(tmp_path, points, truth))
    assert result.verdict == expected_verdict
    assert expected_text in result.summary


def create_simulation(directory, points=frozendict(POINTS, distance=30), truth=Points("truth", POINTS)):  # noqa: B008
    values = {"trials": 20, "references": [], "run_champions": [], "time_limit": None, "budget": None}
    spec = AuditSpec.create(values, create_analytic_spec(points=points).with_values(trials=SEARCH_TRIAL_COUNT), truth)
    return AuditSimulation(spec, directory, RunContext(executor=Executor(1)))


def test_screening_confirmation_and_repair_have_separate_trials(tmp_path, monkeypatch):
    simulation = create_simulation(tmp_path)
    checked_trials = []

    def record_trials(measurements, measure):
        checked_trials.append(measure.keywords["trial_indices"])
        return confirm_claims(measurements, measure)

    for module in ("runner", "repair"):
        monkeypatch.setattr(f"evolve.auditing.{module}.confirm_claims", record_trials)
    assert run_audit(simulation).repair.changes
    assert len(checked_trials) >= 2
    indices = [index for trials in (simulation.spec.screening_trials, *checked_trials) for index in trials]
    assert len(set(indices)) == len(indices)


def test_repair_is_withheld_if_its_check_finds_an_exploit(tmp_path, monkeypatch):
    confirmations = []

    def remember(measurements, measure):
        confirmations.append(confirm_claims(measurements, measure))
        return confirmations[-1]

    monkeypatch.setattr("evolve.auditing.runner.confirm_claims", remember)
    monkeypatch.setattr("evolve.auditing.repair.confirm_claims", lambda *arguments: confirmations[0])
    repair = run_audit(create_simulation(tmp_path)).repair
    assert (repair.points, repair.changes) == (None, ())
