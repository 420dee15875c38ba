"""Rules that end a search early. They depend only on the log, so a resumed run stops at the same generation."""

from collections.abc import Sequence

import numpy as np

from evolve.storage.records import StoppingRule

TARGET_WINDOW_LENGTH = 3  # generations, and so trials


def _has_plateaued(median_scores: Sequence[float]) -> bool:
    """Return whether the least-squares slope of the scores is at most its standard error."""
    offsets = np.arange(len(median_scores)) - (len(median_scores) - 1) / 2
    deviations = np.array(median_scores) - np.mean(median_scores)
    slope = offsets @ deviations / (offsets @ offsets)
    residuals = deviations - slope * offsets
    standard_error = np.sqrt(residuals @ residuals / (len(median_scores) - 2) / (offsets @ offsets))
    return bool(slope <= standard_error)


def should_stop(rule: StoppingRule, median_scores: Sequence[float]) -> bool:
    """Judge by each generation's median score. Its best score is mostly noise, and biased upwards."""
    generation_count = len(median_scores)
    if rule.plateau and generation_count >= rule.plateau and _has_plateaued(median_scores[-rule.plateau :]):
        return True
    return (
        rule.target is not None
        and generation_count >= TARGET_WINDOW_LENGTH
        and bool(np.mean(median_scores[-TARGET_WINDOW_LENGTH:]) >= rule.target)
    )
