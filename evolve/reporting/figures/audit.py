"""The figure of an audit."""

import numpy as np

from evolve.core.arrays import compute_mean
from evolve.reporting.figures.style import GREY, LegendEntries, NotebookFigure, add_legend, create_figure, get_color
from evolve.storage.audit_records import AuditResult
from evolve.storage.run import Run
from fitness import Fitness


def draw_proxy_gap(search: Run, truth: Fitness, result: AuditResult) -> NotebookFigure:
    """Draw the true score of each candidate of `search` against the score that the search maximized."""
    proxy_name = search.record.fitness.name
    generations = list(search.log)
    proxy_scores = np.array([generation.scores for generation in generations])
    true_scores = np.array([truth(generation.event_names, generation.rates) for generation in generations])
    numbers = np.broadcast_to(np.arange(1, len(generations) + 1)[:, None], proxy_scores.shape)

    figure, axes = create_figure(f"Proxy score: {proxy_name}, {search.schema.rate_unit}", f"True score: {truth.name}")
    points = axes.scatter(proxy_scores, true_scores, 9, numbers, cmap="viridis", alpha=0.6, linewidths=0)
    colorbar = figure.colorbar(points, label="Generation")
    colorbar.ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    entries: LegendEntries = {}
    (entries["Mean of a generation"],) = axes.plot(
        compute_mean(proxy_scores, 1), compute_mean(true_scores, 1), color=GREY
    )
    for label, policy, marker, color in (
        ("Champion", result.champion, "D", get_color(1)),
        ("Best under the truth", result.best_on_truth, "*", "black"),
        *([("Optimum", result.optimum, "D", get_color(2))] if result.optimum else []),
    ):
        assert policy and policy.true_score
        size = 55 if marker == "D" else 170
        position = policy.score.mean, policy.true_score.mean
        entries[label] = axes.scatter(*position, size, color, marker=marker, edgecolor="white", zorder=3)
    add_legend(figure, entries)
    return figure
