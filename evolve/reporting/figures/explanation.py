"""The figures that explain one reward vector."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import SymmetricalLogLocator
from pandas import DataFrame

from evolve.core.ranges import Categorical, Value
from evolve.core.schema import Schema
from evolve.reporting.figures.style import (
    GREY,
    NotebookFigure,
    add_legend,
    create_figure,
    create_panels,
    draw_band,
    draw_reference_line,
    get_color,
    set_value_axis,
)

MAX_LINEAR_CHANGE = 3


def draw_sensitivity(sensitivity: DataFrame, rewards: Mapping[str, Value], schema: Schema) -> NotebookFigure:
    largest_change = sensitivity["change"].abs().max()
    is_logarithmic = largest_change > MAX_LINEAR_CHANGE
    y_label = f"Change in score {schema.rate_unit}" + ("\n(logarithmic beyond 1)" if is_logarithmic else "")
    figure, panels = create_panels(list(rewards), "Reward, with the others fixed", y_label)
    for axes, (name, reward) in zip(panels, rewards.items(), strict=True):
        sweep = sensitivity[sensitivity["agent"] == name]
        reward_range = schema.default_ranges[name]
        x = np.array([schema.to_number(name, value) for value in sweep["reward"]])
        if isinstance(reward_range, Categorical):  # a line would put the choices in an order
            errors = [sweep["change"] - sweep["low"], sweep["high"] - sweep["change"]]
            band: object = axes.errorbar(x, sweep["change"], errors, fmt="o", color=get_color(0), markersize=4)
        else:
            band = draw_band(axes, x, sweep["low"], sweep["change"], sweep["high"], get_color(0))
        axes.axhline(0, color=GREY, linewidth=0.6)
        (marker,) = axes.plot([schema.to_number(name, reward)], [0], "D", color=get_color(1), markersize=5)
        set_value_axis(axes, "x", reward_range, reward_range.scale == "log" and bool((x > 0).all()))

    # The panels share this axis. On a linear scale, one large loss would hide every smaller change.
    if is_logarithmic:
        axes.set_yscale("symlog", linthresh=1, linscale=1)
        tick_multiples = [1.0, 2, 5] if largest_change < 20 else [1.0, 3] if largest_change < 100 else [1.0]
        axes.yaxis.set_major_locator(SymmetricalLogLocator(subs=tick_multiples, linthresh=1, base=10))
        axes.yaxis.set_major_formatter("{x:g}")
    elif not largest_change:
        axes.set_ylim(-1, 1)
    add_legend(figure, {"Paired change, with its 95% interval": band, "The vector's own reward": marker})
    return figure


def draw_learning_curve(curve: DataFrame, random_score: float, rate_unit: str) -> NotebookFigure:
    figure, axes = create_figure("Learning steps", f"Score {rate_unit}, while learning")
    entries = {
        "Mean, with its 95% interval": draw_band(
            axes, curve["steps"], curve["low"], curve["mean"], curve["high"], get_color(0)
        ),
        f"Random actions: {random_score:.2f}": draw_reference_line(axes, random_score),
    }
    axes.xaxis.set_major_formatter("{x:,.0f}")
    add_legend(figure, entries)
    return figure
