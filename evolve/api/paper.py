"""Repeating the study of Humphrys (1996)."""

from typing import Any, Unpack

from evolve.analysis.paper_claims import PaperStudy, estimate_study_cost
from evolve.api.command import declare_command
from evolve.api.compare import start_comparison
from evolve.api.context import open_batch_evaluator
from evolve.api.interruption import add_resume_hint
from evolve.evaluation.spec import EvaluationSpec
from evolve.inputs.config import resolve_options
from evolve.inputs.evaluation_spec import require_simulator
from evolve.inputs.trusted_code import TrustedCode
from evolve.options import ExecutionOptions, PaperOptions, get_defaults
from evolve.storage.comparison import Comparison
from evolve.storage.outputs import PAPER_REPORT_FILE
from fitness import REVISED
from sim.support.errors import InputError
lazy from evolve.api.report import write_report
lazy from evolve.reporting.paper import Study


def complete_paper_study(comparison: Comparison, options: ExecutionOptions) -> Study:
    """Measure the paper's scores and claims, given its finished comparison, and write the tables and the page."""
    code = TrustedCode(source="house")
    evaluator = require_simulator(code.restore_evaluator(comparison.runs["revised"][0].record), "paper")
    total_cost = estimate_study_cost(evaluator, comparison.record.trials)
    spec = EvaluationSpec(evaluator=evaluator, fitness=REVISED, seed=comparison.record.seed)
    with open_batch_evaluator(options, spec, total_cost) as (batches, _):
        measurements = PaperStudy(comparison=comparison, evaluator=evaluator, batches=batches)
        study = Study(
            comparison=comparison,
            checked_claims=list(measurements.check_claims()),
            paper_scores=list(measurements.measure_scores()),
        )
    study.save_tables()
    write_report(comparison, code, study.create_tables(), PAPER_REPORT_FILE)
    return study


@declare_command(PaperOptions, "evolve.paper(generations=20).claims")
def paper(**raw_options: Unpack[PaperOptions]) -> Study:
    """Evolve under both of the paper's fitness functions, measure its claims, and save it all as a comparison.

    Returns:
        The study, with the data frames `scores` and `claims`.

    Raises:
        InputError: If an option is invalid or changes the points, or `out` holds anything else.
    """
    options = resolve_options(PaperOptions, raw_options)
    for name in options.get("settings", {}):
        if name.startswith("points."):
            raise InputError(f"paper uses the paper's own points, so {name} cannot be set: use compare")
    compare_options: Any = get_defaults(PaperOptions) | options
    comparison = start_comparison(["original", "revised"], compare_options, is_paper_study=True)
    with add_resume_hint(comparison.folder, options):
        return complete_paper_study(comparison, options)
