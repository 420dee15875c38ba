"""The figures of a comparison."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from evolve.reporting.comparison import find_sweep_onsets
from evolve.reporting.figures.scores import draw_convergence
from evolve.reporting.figures.style import (
    GREY,
    LegendEntries,
    NotebookFigure,
    add_legend,
    create_figure,
    create_panels,
    draw_estimates,
    draw_reference_line,
    get_color,
    set_log_scale,
)
from evolve.reporting.figures.vectors import VectorGroup, draw_vectors
from evolve.storage.comparison import Comparison
from evolve.storage.records import ContenderResult


def _draw_event_bars(axes: Axes, results: list[ContenderResult], event: str) -> LegendEntries:
    entries = {}
    for index, result in enumerate(results):
        entries[result.label] = axes.bar(index, result.events[event].mean, color=get_color(index))
        draw_estimates(axes, [index], [result.events[event]], "black", "none")
    axes.set_xticks([])
    return entries


def _draw_event_sweep(axes: Axes, results: list[ContenderResult], event: str, values: list[float]) -> LegendEntries:
    order = np.argsort(values)
    values = [values[index] for index in order]
    results = [results[index] for index in order]
    rates = [result.events[event] for result in results]
    entries: LegendEntries = {"Champions, with 95% intervals": draw_estimates(axes, values, rates, get_color(0))}
    flagged = [
        (value, rate.mean) for value, rate, result in zip(values, rates, results, strict=True) if result.loopholes
    ]
    if flagged:
        x, y = np.transpose(flagged)
        entries["Exploit confirmed"] = axes.scatter(x, y, 70, "none", edgecolor=get_color(1), zorder=3, clip_on=False)
    return entries


def _draw_event_rates(comparison: Comparison, events: list[str]) -> NotebookFigure:
    """Draw each event's rate for each contender or, in a sweep, against the swept term."""
    results = comparison.contender_results
    swept_event, swept_values = comparison.record.sweep or ("", [])
    x_label = f"Points for {swept_event}" if swept_event else ""
    figure, panels = create_panels(events, x_label, comparison.schema.rate_label, share_y=False)
    for axes, event in zip(panels, events, strict=True):
        if swept_event:
            entries = _draw_event_sweep(axes, results, event, swept_values)
            for onset in find_sweep_onsets(comparison):
                entries["The exploit begins"] = axes.axvspan(*onset, color=get_color(1), alpha=0.15, linewidth=0)
        else:
            entries = _draw_event_bars(axes, results, event)
        for baseline in (result for result in comparison.baseline_results if event in result.events):
            entries[baseline.label] = draw_reference_line(axes, baseline.events[event].mean)
        if all(result.events[event].mean >= 0 for result in comparison.results.values() if event in result.events):
            axes.set_ylim(bottom=0)
        axes.title.set_fontsize(9)
    add_legend(figure, entries)
    return figure


def _draw_curves(comparison: Comparison) -> NotebookFigure:
    figure, axes = create_figure("Evaluations", f"Held-out score {comparison.schema.rate_unit}")
    entries: LegendEntries = {}
    means = []
    for index, result in enumerate(comparison.contender_results):
        *search_points, (final_count, final_score) = result.curve
        counts, scores = zip(*search_points, strict=True)
        entries[result.label] = draw_estimates(axes, counts, scores, get_color(index))
        draw_estimates(axes, [final_count], [final_score], get_color(index), "D", 6)
        means += [score.mean for _, score in result.curve]
    (entries["after the final race"],) = axes.plot([], [], "D", color=GREY)
    set_log_scale(axes, "x")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    margin = 0.15 * (max(means) - min(means)) or 1
    axes.set_ylim(min(means) - margin, max(means) + margin)  # the first intervals are wide, and would hide the rest
    add_legend(figure, entries)
    return figure


def draw_comparison_figures(comparison: Comparison) -> dict[str, NotebookFigure]:
    results = comparison.contender_results
    events = [event for event in comparison.event_names if all(event in result.events for result in results)]
    groups = {}
    for label in comparison.runs:
        champions = comparison.get_champion_rewards(label)
        columns = zip(comparison.schema.reward_names, champions.T.tolist(), strict=True)
        medians = {name: comparison.summarize_values(name, numbers)["median"] for name, numbers in columns}
        groups[label] = VectorGroup(samples=champions, highlighted=comparison.schema.to_vector(medians))
    figures = {
        **({"sweep" if comparison.record.sweep else "events": _draw_event_rates(comparison, events)} if events else {}),
        "vectors": draw_vectors(comparison.schema, groups, "Each search seed", "Median"),
        "convergence": draw_convergence(comparison),
    }
    if all(result.curve for result in comparison.contender_results):
        figures["curves"] = _draw_curves(comparison)
    return figures
