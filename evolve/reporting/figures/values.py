"""A problem's scores against each of its values."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical, Integer, Range
from evolve.reporting.figures.history import History
from evolve.reporting.figures.style import (
    GREY,
    LegendEntries,
    NotebookFigure,
    add_legend,
    create_panels,
    get_color,
    set_value_axis,
)

MAX_POINT_COUNT = 2000  # of a run, in each panel
JITTER_WIDTH = 0.3


def _spread_values(values: FloatArray, reward_range: Range | None) -> FloatArray:
    """Separate the points that share a choice or a small whole number."""
    is_discrete = isinstance(reward_range, Categorical | Integer) and reward_range.scale == "linear"
    return values + is_discrete * JITTER_WIDTH * np.linspace(-0.5, 0.5, len(values))


def _draw_calls(axes: Axes, values: FloatArray, scores: FloatArray, color: str, label: str) -> LegendEntries:
    is_failed = np.isnan(scores)
    entries = {label: axes.scatter(values[~is_failed], scores[~is_failed], 9, color, alpha=0.55, linewidths=0)}
    if is_failed.any():
        heights = np.full(is_failed.sum(), 0.03)
        transform = axes.get_xaxis_transform()
        entries["Failed"] = axes.scatter(
            values[is_failed], heights, 14, "black", marker="x", linewidths=0.7, transform=transform
        )
    return entries


def draw_values(histories: Mapping[str, History]) -> NotebookFigure:
    first_run = next(iter(histories.values())).run
    schema = first_run.schema
    is_single = len(histories) == 1
    figure, panels = create_panels(schema.reward_names, "Value, with the others varying too", "Score of one call")
    entries: LegendEntries = {}
    for column, (axes, name) in enumerate(zip(panels, schema.reward_names, strict=True)):
        reward_range = schema.default_ranges.get(name)
        for index, (label, history) in enumerate(histories.items()):
            rows = slice(None, None, 1 + len(history.scores) // MAX_POINT_COUNT)
            values = _spread_values(history.rewards[rows, column], reward_range)
            entries |= _draw_calls(
                axes, values, history.scores[rows], get_color(index), "A call" if is_single else label
            )
            if history.run.is_finished:
                line = axes.axvline(
                    history.run.champion_vector[column], color=get_color(is_single or index), linewidth=1
                )
                entries |= {"Champion": line} if is_single else {}
        if baseline := schema.named_rewards.get("baseline"):
            position = schema.to_number(name, baseline[column])
            entries["Baseline"] = axes.axvline(position, color=GREY, linestyle="--", linewidth=1)
        low, high = first_run.record.bounds[name]
        is_logarithmic = Range(low, high, first_run.record.scales.get(name)).scale == "log"
        set_value_axis(axes, "x", reward_range, is_logarithmic and low < high, min(abs(low), abs(high)))
    add_legend(figure, entries)
    return figure
