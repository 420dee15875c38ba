"""The summary of a run or a comparison, which the terminal and the report share."""

from evolve.reporting.audit import format_audit
from evolve.reporting.comparison import summarize_comparison
from evolve.reporting.run import summarize_run
from evolve.reporting.table import Summary, join_paragraphs
from evolve.storage.audit import Audit
from evolve.storage.comparison import Comparison
from evolve.storage.outputs import REPORT_FILE
from evolve.storage.run import Run


def summarize_result(result: Run | Comparison) -> Summary:
    return summarize_run(result) if isinstance(result, Run) else summarize_comparison(result)


def format_result(result: Run | Comparison | Audit) -> str:
    if isinstance(result, Audit):
        return format_audit(result)
    summary = (
        summarize_run(result, result.journal_directory) if isinstance(result, Run) else summarize_comparison(result)
    )
    location = f"Saved in {result.folder}"
    if isinstance(result, Comparison):
        location += f". Open {result.folder / REPORT_FILE} to see the champions."
    verdicts = "\n".join(verdict.text for verdict in summary.verdicts)
    return join_paragraphs([summary.heading, *summary.tables, verdicts, location])
