"""Why a call has no score. Only a metric that a fitness function reads can fail it."""

from collections.abc import Sequence
from difflib import get_close_matches

from evolve.storage.call_journal import CallRecord
from fitness import Fitness

MAX_LISTED_METRIC_COUNT = 12


def describe_failure(fitnesses: Sequence[Fitness], call: CallRecord) -> str:
    """Return the reason why one of `fitnesses` cannot score `call`, or "" if all can."""
    if call.error:
        return call.error
    metrics = call.finite_metrics
    for fitness in fitnesses:
        if (name := fitness.find_missing_rate(metrics)) is None:
            continue
        if name in call.metrics:
            return f"metric {name!r} is not a finite number"
        hint = "".join(f" (did you mean {match!r}?)" for match in get_close_matches(name, call.metrics, n=1))
        returned_names = ", ".join(list(call.metrics)[:MAX_LISTED_METRIC_COUNT]) or "none"
        return f"the call returned no number for the metric {name!r}{hint}; it returned: {returned_names}"
    return "" if metrics else "the call returned no finite metric"
