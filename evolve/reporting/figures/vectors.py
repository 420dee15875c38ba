"""Reward vectors side by side, for runs and comparisons."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Range
from evolve.core.schema import Schema
from evolve.reporting.figures.style import (
    GREY,
    LegendEntries,
    NotebookFigure,
    add_legend,
    create_figure,
    create_panels,
    escape_math,
    get_color,
    set_value_axis,
)

MAX_SAMPLE_COUNT = 300
MAX_HORIZONTAL_LABEL_LENGTH = 60  # characters, of all the reward names together


class VectorGroup(NamedTuple):
    samples: FloatArray  # (sample_count, reward_count), drawn as dots
    highlighted: FloatArray | None  # (reward_count,), drawn as diamonds


def get_reward_label(schema: Schema) -> str:
    return "Reward / largest reward" if schema.is_scale_invariant else "Reward"


def set_reward_scale(axes: Axes, rewards: FloatArray, reward_range: Range | None = None) -> None:
    """Use a logarithmic y axis if `rewards` are positive and span more than a decade."""
    set_value_axis(axes, "y", reward_range, is_logarithmic=bool(0 < 10 * rewards.min() < rewards.max()))


def _draw_groups(
    axes: Axes, groups: Mapping[str, VectorGroup], columns: slice, reward_range: Range | None = None
) -> None:
    """Draw the rewards in `columns` at x = 0, 1, and so on."""
    group_width = 0.8 / len(groups)
    for index, group in enumerate(groups.values()):
        color = get_color(index)
        samples = group.samples[:MAX_SAMPLE_COUNT, columns]
        x = np.arange(samples.shape[1]) - 0.4 + group_width * (index + 0.5)
        offsets = np.linspace(-0.3, 0.3, len(samples) + 2)[1:-1, None] * group_width
        axes.scatter(x + offsets, samples, 12, color, alpha=0.35 if len(samples) > 16 else 0.7, linewidth=0)
        if group.highlighted is not None:
            highlight_color = get_color(1) if len(groups) == 1 else color
            axes.scatter(x, group.highlighted[columns], 45, highlight_color, marker="D", edgecolor="white", zorder=3)
    set_reward_scale(axes, np.vstack([group.samples[:, columns] for group in groups.values()]), reward_range)


def draw_vectors(
    schema: Schema, groups: Mapping[str, VectorGroup], sample_label: str, highlight_label: str
) -> NotebookFigure:
    names = schema.reward_names
    if schema.is_scale_invariant:
        figure, axes = create_figure("", get_reward_label(schema))
        _draw_groups(axes, groups, slice(None))
        is_rotated = sum(map(len, names)) > MAX_HORIZONTAL_LABEL_LENGTH
        axes.set_xticks(range(len(names)), map(escape_math, names), rotation=90 * is_rotated)
    else:  # each reward has its own units
        figure, panels = create_panels(names, "", get_reward_label(schema), share_y=False)
        for index, axes in enumerate(panels):
            _draw_groups(axes, groups, slice(index, index + 1), schema.default_ranges.get(names[index]))
            axes.set_xticks([])

    is_single = len(groups) == 1
    entries: LegendEntries = {}
    if not is_single:
        entries = {label: Patch(color=get_color(index)) for index, label in enumerate(groups)}
    entries[sample_label] = axes.scatter([], [], 12, get_color(0) if is_single else GREY)
    if any(group.highlighted is not None for group in groups.values()):
        entries[highlight_label] = axes.scatter([], [], 30, get_color(1) if is_single else GREY, marker="D")
    add_legend(figure, entries)
    return figure
