"""Scores by generation, for runs and comparisons."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes

from evolve.core.arrays import FloatArray, drop_failures
from evolve.reporting.figures.history import BAND_LABEL, History, read_history
from evolve.reporting.figures.style import (
    GREY,
    LegendEntries,
    NotebookFigure,
    add_legend,
    create_figure,
    create_panels,
    draw_band,
    draw_estimates,
    draw_reference_line,
    get_color,
    set_generation_ticks,
)
from evolve.reporting.scores import format_score
from evolve.storage.comparison import Comparison

EARLY_FRACTION = 0.15  # of the generations, which may fall below the y axis
MIN_EARLY_COUNT = 3
MIN_ZOOM_FACTOR = 2  # below this, cropping the y axis gains too little to need an overview
MAX_MARKED_GENERATION_COUNT = 19
TREND_LABEL = "Trend of the median (dots), and of the 10th to 90th percentile"
TREND_BANDWIDTH = 0.4
TREND_KNOT_COUNT = 60
MAX_CURVE_COUNT = 20  # search seeds for each contender


def _find_late_range(histories: Iterable[History], other_scores: Iterable[float] = ()) -> tuple[float, float]:
    """Return y limits that hold `other_scores`, and the upper half of each population after the early generations."""
    scores = list(other_scores)
    for history in histories:
        generation_count = len(history.median_scores)
        early_count = min(generation_count // 2, max(MIN_EARLY_COUNT, int(EARLY_FRACTION * generation_count)))
        _, medians, highs = history.score_quantiles[:, early_count:]
        scores += drop_failures(np.append(medians, highs)).tolist()
    low = min(scores, default=0)
    high = max(scores, default=0)
    return low - 0.2 * (high - low), high + 0.05 * (high - low)


def compute_trend(values: FloatArray) -> FloatArray:
    """Return a local linear regression over the logarithm of the generation, since a search slows as it goes."""
    positions = np.log(np.arange(1, len(values) + 1))
    knots = np.linspace(0, positions[-1], TREND_KNOT_COUNT)
    is_measured = ~np.isnan(values)
    if is_measured.sum() < 2:
        return values
    fits = []
    for knot in knots:
        offsets = positions[is_measured] - knot
        weights = np.exp(-((offsets / TREND_BANDWIDTH) ** 2) / 4) + 1e-9  # polyfit squares them
        fits.append(np.polyfit(offsets, values[is_measured], 1, w=weights)[1])
    return np.asarray(np.interp(positions, knots, fits))


def _draw_populations(axes: Axes, histories: Mapping[str, History]) -> LegendEntries:
    entries = {}
    for index, (label, history) in enumerate(histories.items()):
        numbers = history.generation_numbers
        low, median, high = history.score_quantiles
        color = get_color(index)
        if len(numbers) <= MAX_MARKED_GENERATION_COUNT:
            entries[label if len(histories) > 1 else BAND_LABEL] = draw_band(
                axes, numbers, low, median, high, color, "."
            )
            continue
        axes.scatter(numbers, median, 5, color, alpha=0.35, linewidths=0)
        low, median, high = map(compute_trend, history.score_quantiles)
        entries[label if len(histories) > 1 else TREND_LABEL] = draw_band(axes, numbers, low, median, high, color, "")
    return entries


def _draw_champions(axes: Axes, histories: Mapping[str, History], has_one_fitness: bool) -> LegendEntries:
    is_single = len(histories) == 1
    last_generation = max(len(history.generation_numbers) for history in histories.values())
    entries: LegendEntries = {}
    baseline_keys = set()
    for index, history in enumerate(histories.values()):
        if not history.run.has_champion:
            continue
        champion = history.run.champion
        color = get_color(index)
        x = last_generation * (1.03 + 0.015 * index)
        artist = draw_estimates(axes, [x], [champion.estimate], get_color(1) if is_single else color, "D", 5)
        if is_single:
            entries[f"Champion on held-out trials: {format_score(champion)}"] = artist
        else:
            (entries["champion on held-out trials"],) = axes.plot([], [], "D", color=GREY, markersize=5)
        fitness_name = history.run.record.fitness.name
        for name, baseline in champion.baselines.items():
            if fitness_name not in baseline_keys:
                baseline_keys.add(fitness_name)
                label = name.capitalize() if has_one_fitness else f"{name} under {fitness_name}"
                line = draw_reference_line(axes, baseline.score, GREY if has_one_fitness else color)
                entries[f"{label}: {baseline.score:.2f}"] = line
    return entries


def draw_scores(histories: Mapping[str, History]) -> NotebookFigure:
    """Draw the range in which the search converges. If that crops much, add an overview of the whole range."""
    records = [history.run.record for history in histories.values()]
    has_one_fitness = len({record.fitness.name for record in records}) == 1
    y_label = f"Score {records[0].world.schema.rate_unit}" + (
        f" ({records[0].fitness.name})" if has_one_fitness else ""
    )
    figure, axes = create_figure("Generation", y_label)
    add_legend(figure, _draw_populations(axes, histories) | _draw_champions(axes, histories, has_one_fitness))
    set_generation_ticks(axes)

    estimates = [history.run.champion.estimate for history in histories.values() if history.run.has_champion]
    limits = (
        estimate.mean + sign * error
        for estimate in estimates
        for sign, error in zip((-1, 1), estimate.errors, strict=True)
    )
    low, high = _find_late_range(histories.values(), limits)
    if 0 < MIN_ZOOM_FACTOR * (high - low) < np.ptp(axes.get_ylim()):
        grid = figure.add_gridspec(1, 2, width_ratios=[3.5, 1])
        axes.set_subplotspec(grid[0])
        axes.set_ylim(low, high)
        overview = figure.add_subplot(grid[1], xlabel="Generation")
        _draw_populations(overview, histories)
        _draw_champions(overview, histories, has_one_fitness)
        overview.axhspan(low, high, fill=False, edgecolor=GREY, linewidth=0.6)
        overview.set_title("Whole range", fontsize=9)
        overview.spines[["top", "right"]].set_visible(False)
        overview.tick_params(labelsize=8)
        overview.set_xticks([1, max(len(history.median_scores) for history in histories.values())])
    return figure


def draw_convergence(comparison: Comparison) -> NotebookFigure:
    """Draw each search seed's median score, with a panel for each contender."""
    y_label = f"Score {comparison.schema.rate_unit},\nunder the contender's own fitness"
    figure, panels = create_panels(list(comparison.runs), "Generation", y_label, share_y=False)
    for index, (axes, runs) in enumerate(zip(panels, comparison.runs.values(), strict=True)):
        histories = [read_history(run) for run in runs[:MAX_CURVE_COUNT]]
        color = get_color(index)
        for history in histories:
            axes.plot(history.generation_numbers, history.median_scores, color=color, linewidth=0.6, alpha=0.45)
        shared_count = min(len(history.median_scores) for history in histories)
        means = np.mean([history.median_scores[:shared_count] for history in histories], axis=0)
        axes.plot(
            range(1, shared_count + 1), means, color=color, linewidth=1.6, marker="." if shared_count == 1 else ""
        )
        set_generation_ticks(axes, max_count=4)
    (seed_line,) = axes.plot([], [], color=GREY, linewidth=0.6)
    (mean_line,) = axes.plot([], [], color=GREY, linewidth=1.6)
    add_legend(figure, {"Population median of one search seed": seed_line, "Mean over the seeds": mean_line})
    return figure
