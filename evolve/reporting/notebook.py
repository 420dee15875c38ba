"""The short HTML summary that a notebook shows for a result."""

from html import escape
from typing import Any

from evolve.reporting.audit import summarize_audit
from evolve.reporting.html import render_template
from evolve.reporting.summary import summarize_result
from evolve.reporting.table import Summary
from evolve.storage.audit import Audit
from sim.support.errors import InputError

MAX_TABLE_COUNT = 2


def render_summary(summary: Summary) -> str:
    return render_template("notebook.html", summary=summary, tables=summary.tables[:MAX_TABLE_COUNT])


def render_result(result: Any) -> str:
    try:
        return render_summary(summarize_audit(result) if isinstance(result, Audit) else summarize_result(result))
    except InputError as error:  # it is unfinished or damaged, which should not make displaying it fail
        return f"<p>{escape(repr(result))}: {escape(str(error))}</p>"
