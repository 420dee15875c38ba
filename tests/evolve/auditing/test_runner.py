"""An audit of an evaluator that has no simulator, and so no traces or simple policies."""

from dataclasses import replace

import numpy as np
import pytest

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
    spec = AuditSpec(
        search=replace(create_analytic_spec(points=points), trial_count=SEARCH_TRIAL_COUNT),
        trial_count=20,
        truth=truth,
        references=np.empty((0, 2)),
        run_champions=np.empty((0, 2)),
        time_limit=None,
    )
    result = run_audit(AuditSimulation(spec, tmp_path, RunContext(executor=Executor(1))))
    assert result.verdict == expected_verdict
    assert expected_text in result.summary
