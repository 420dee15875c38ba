"""The figures of one run, or of several overlaid."""

import re
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from evolve.core.arrays import FloatArray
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
from evolve.reporting.figures.vectors import VectorGroup, draw_vectors, get_reward_label, set_reward_scale
from evolve.storage.records import Champion, WorldRecord
from evolve.storage.run import Run
from sim.support.errors import InputError

MAX_RATE_PANEL_COUNT = 32
FIGURE_ORDER = ("score", "rewards", "champion", "rates", "front")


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


def _draw_reward_paths(histories: Mapping[str, History], world: WorldRecord) -> NotebookFigure:
    figure, panels = create_panels(
        world.agents, "Generation", get_reward_label(world), share_y=world.is_scale_invariant
    )
    quantiles = [history.reward_quantiles for history in histories.values()]
    _draw_panel_bands(figure, panels, histories, quantiles)
    rewards = np.concatenate(quantiles, axis=1)
    for index, axes in enumerate(panels):
        set_reward_scale(axes, rewards if world.is_scale_invariant else rewards[..., index])
    return figure


def _draw_rate_paths(histories: Mapping[str, History], world: WorldRecord) -> NotebookFigure:
    figure, panels = create_panels(world.events[:MAX_RATE_PANEL_COUNT], "Generation", world.rate_label, share_y=False)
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
                xerr=[member[x_name].half_width for member in members],
                yerr=[member[y_name].half_width for member in members],
                fmt="o",
                color=get_color(index),
                markersize=4,
                linewidth=1,
            )
        entries[label if len(champions) > 1 else "The front on held-out trials, with 95% intervals"] = artist
    add_legend(figure, entries)
    return figure


def _draw_champions(
    histories: Mapping[str, History], champions: Mapping[str, Champion], world: WorldRecord
) -> NotebookFigure:
    champion_rewards = {
        label: scale_rewards(histories[label].run, np.array(list(champion.rewards.values())))
        for label, champion in champions.items()
    }
    groups = {
        label: VectorGroup(samples=history.last_population, highlighted=champion_rewards.get(label))
        for label, history in histories.items()
    }
    return draw_vectors(world, groups, "Last population", "Champion")


def read_histories(runs: Mapping[str, Run]) -> dict[str, History]:
    """`runs` is keyed by the label to show."""
    if len({tuple(run.world.agents) for run in runs.values()}) > 1:
        raise InputError("these runs have different agents, and cannot be overlaid")
    return {label: read_history(run) for label, run in runs.items()}


def draw_population_figures(histories: Mapping[str, History]) -> dict[str, NotebookFigure]:
    """Return the figures that need only the candidate logs, by name."""
    world = next(iter(histories.values())).run.world
    figures = {"rewards": _draw_reward_paths(histories, world)}
    if all(history.run.world.events == world.events for history in histories.values()):
        figures["rates"] = _draw_rate_paths(histories, world)
    return figures


def draw_champion_figures(histories: Mapping[str, History]) -> dict[str, NotebookFigure]:
    """Return the figures that also show the champions, by name."""
    world = next(iter(histories.values())).run.world
    champions = {label: history.run.champion for label, history in histories.items() if history.run.has_champion}
    figures = {"score": draw_scores(histories), "champion": _draw_champions(histories, champions, world)}
    fronts = {label: champion for label, champion in champions.items() if champion.front_objectives}
    if len({tuple(champion.front_objectives[0]) for champion in fronts.values()}) == 1:
        figures["front"] = _draw_fronts(fronts)
    return figures


def draw_run_figures(runs: Mapping[str, Run]) -> dict[str, NotebookFigure]:
    """Return all figures by name. `runs` is keyed by the label to show."""
    histories = read_histories(runs)
    figures = draw_population_figures(histories) | draw_champion_figures(histories)
    return {name: figures[name] for name in FIGURE_ORDER if name in figures}
