"""The figures of one run, or of several overlaid."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from evolve.core.arrays import FloatArray
from evolve.core.ranges import Categorical
from evolve.core.schema import Schema
from evolve.reporting.figures.history import BAND_LABEL, History, read_history, scale_rewards
from evolve.reporting.figures.scores import draw_scores
from evolve.reporting.figures.style import (
    LegendEntries,
    NotebookFigure,
    add_legend,
    create_figure,
    create_panels,
    draw_band,
    get_color,
    set_generation_ticks,
)
from evolve.reporting.figures.values import draw_values
from evolve.reporting.figures.vectors import VectorGroup, draw_vectors, get_reward_label, set_reward_scale
from evolve.storage.records import Champion
from evolve.storage.run import Run
from sim.support.errors import InputError

MAX_RATE_PANEL_COUNT = 32
FIGURE_ORDER = ("score", "values", "rewards", "champion", "rates", "front")


def _draw_panel_bands(
    figure: NotebookFigure, panels: list[Axes], histories: Mapping[str, History], quantiles: list[FloatArray]
) -> None:
    """Draw column i of each run's `quantiles` in panel i."""
    entries: LegendEntries = {}
    for index, ((label, history), run_quantiles) in enumerate(zip(histories.items(), quantiles, strict=True)):
        for axes, (low, median, high) in zip(panels, np.moveaxis(run_quantiles, -1, 0), strict=False):
            marker = "." if len(median) == 1 else ""
            artists = draw_band(axes, history.generation_numbers, low, median, high, get_color(index), marker)
        entries[label if len(histories) > 1 else BAND_LABEL] = artists
    for axes in panels:
        set_generation_ticks(axes, max_count=4)
    add_legend(figure, entries)


def _draw_choice_shares(axes: Axes, history: History, column: int, color: str) -> None:
    """Draw a disc for each choice in each generation, with an area in proportion to its share."""
    population_size = history.run.record.population
    numbers = np.arange(len(history.rewards)) // population_size + 1
    points, counts = np.unique(np.column_stack([numbers, history.rewards[:, column]]), axis=0, return_counts=True)
    axes.scatter(points[:, 0], points[:, 1], 40 * counts / population_size, color, alpha=0.7, linewidths=0)


def _draw_reward_paths(histories: Mapping[str, History], schema: Schema) -> NotebookFigure:
    figure, panels = create_panels(
        schema.reward_names, "Generation", get_reward_label(schema), share_y=schema.is_scale_invariant
    )
    quantiles = [history.reward_quantiles for history in histories.values()]
    ranges = list(map(schema.default_ranges.get, schema.reward_names))
    has_order = np.array([not isinstance(reward_range, Categorical) for reward_range in ranges])
    _draw_panel_bands(figure, panels, histories, [np.where(has_order, values, np.nan) for values in quantiles])
    rewards = np.concatenate(quantiles, axis=1)
    for column, (axes, reward_range) in enumerate(zip(panels, ranges, strict=True)):
        for index, history in enumerate(() if has_order[column] else histories.values()):
            _draw_choice_shares(axes, history, column, get_color(index))
        set_reward_scale(axes, rewards if schema.is_scale_invariant else rewards[..., column], reward_range)
    return figure


def _draw_rate_paths(histories: Mapping[str, History], schema: Schema, event_names: Sequence[str]) -> NotebookFigure:
    figure, panels = create_panels(event_names[:MAX_RATE_PANEL_COUNT], "Generation", schema.rate_label, share_y=False)
    _draw_panel_bands(figure, panels, histories, [history.rate_quantiles for history in histories.values()])
    return figure


def _draw_fronts(champions: Mapping[str, Champion]) -> NotebookFigure:
    """Draw each other objective against the first."""
    x_name, *y_names = next(iter(champions.values())).front_objectives[0]
    x_label, *y_labels = (
        re.sub("^min:(.*)", r"\1 (fewer is better)", name.removeprefix("max:")) for name in (x_name, *y_names)
    )
    if len(y_names) == 1:
        figure, axes = create_figure(x_label, y_labels[0])
        panels = [axes]
    else:
        figure, panels = create_panels(y_labels, x_label, "", share_y=False)
    entries: LegendEntries = {}
    for index, (label, champion) in enumerate(champions.items()):
        members = champion.front_objectives
        for axes, y_name in zip(panels, y_names, strict=True):
            artist = axes.errorbar(
                x=[member[x_name].mean for member in members],
                y=[member[y_name].mean for member in members],
                xerr=np.transpose([member[x_name].errors for member in members]),
                yerr=np.transpose([member[y_name].errors for member in members]),
                fmt="o",
                color=get_color(index),
                markersize=4,
                linewidth=1,
            )
        entries[label if len(champions) > 1 else "The front on held-out trials, with 95% intervals"] = artist
    add_legend(figure, entries)
    return figure


def _draw_champions(
    histories: Mapping[str, History], champions: Mapping[str, Champion], schema: Schema
) -> NotebookFigure:
    champion_rewards = {
        label: scale_rewards(histories[label].run, histories[label].run.champion_vector) for label in champions
    }
    groups = {
        label: VectorGroup(samples=history.last_population, highlighted=champion_rewards.get(label))
        for label, history in histories.items()
    }
    return draw_vectors(schema, groups, "Last population", "Champion")


def read_histories(runs: Mapping[str, Run]) -> dict[str, History]:
    """`runs` is keyed by the label to show."""
    if len({tuple(run.world.agents) for run in runs.values()}) > 1:
        raise InputError("these runs have different agents, and cannot be overlaid")
    return {label: read_history(run) for label, run in runs.items()}


def draw_population_figures(histories: Mapping[str, History]) -> dict[str, NotebookFigure]:
    """Return the figures that need only the candidate logs, by name."""
    run = next(iter(histories.values())).run
    figures = {"rewards": _draw_reward_paths(histories, run.schema)}
    event_names = run.log.event_names
    if event_names and all(history.run.log.event_names == event_names for history in histories.values()):
        figures["rates"] = _draw_rate_paths(histories, run.schema, event_names)
    return figures


def draw_champion_figures(histories: Mapping[str, History]) -> dict[str, NotebookFigure]:
    """Return the figures that also show the champions, by name."""
    schema = next(iter(histories.values())).run.schema
    champions = {label: history.run.champion for label, history in histories.items() if history.run.has_champion}
    figures = {"score": draw_scores(histories), "champion": _draw_champions(histories, champions, schema)}
    if not schema.is_scale_invariant:
        figures["values"] = draw_values(histories)
    fronts = {label: champion for label, champion in champions.items() if champion.front_objectives}
    if len({tuple(champion.front_objectives[0]) for champion in fronts.values()}) == 1:
        figures["front"] = _draw_fronts(fronts)
    return figures


def draw_run_figures(runs: Mapping[str, Run]) -> dict[str, NotebookFigure]:
    """Return all figures by name. `runs` is keyed by the label to show."""
    histories = read_histories(runs)
    figures = draw_population_figures(histories) | draw_champion_figures(histories)
    return {name: figures[name] for name in FIGURE_ORDER if name in figures}
