"""What a summary says about a problem's calls. A page may be shared, so only a terminal gets an error's text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from evolve.calls.failures import describe_failure
from evolve.storage.call_journal import FAILURES_FILE, read_calls
from evolve.storage.records import FitnessRecord
from fitness import Points


class FailureNotes(NamedTuple):
    public: str = ""
    private: str = ""


def describe_failures(directory: Path, fitnesses: Sequence[FitnessRecord]) -> FailureNotes:
    """Count the calls in the journal of `directory` that failed, or that lack a metric with points."""
    tables = [Points(fitness.name, fitness.points) for fitness in fitnesses if fitness.points]
    calls = [call for call in read_calls(directory) if not call.is_extra]
    failures = [(call, cause) for call in calls if (cause := describe_failure(tables, call))]
    if not failures:
        return FailureNotes()
    kinds = Counter(call.error_type or ("error" if call.error else "missing metric") for call, _ in failures)
    ((cause, count),) = Counter(cause for _, cause in failures).most_common(1)
    kind_counts = ", ".join(f"{kind}: {kind_count}" for kind, kind_count in kinds.most_common())
    return FailureNotes(
        public=f"{len(failures)} of {len(calls)} calls failed ({kind_counts}). {FAILURES_FILE} lists them.",
        private=f"{count} of them failed with: {cause:.300}",
    )
