"""The layout, colors and fonts that all figures share."""

import io
import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from evolve.core.ranges import Categorical, Integer, Range, describe_value
from evolve.core.statistics import Estimate

# Okabe and Ito's palette, which is safe for color-blind readers.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f3c8d", "#000000")
GREY = "#666666"
DPI = 150
WIDTH_INCHES = 7.0
MAX_PANEL_COLUMN_COUNT = 4
MAX_CHOICE_LENGTH = 20
MAX_OUTER_LABEL_LENGTH = 6
TITLE_LENGTH = 84  # the characters that fit across a figure

type LegendEntries = dict[str, Any]
"""The artist, or tuple of artists, for each label."""


@cache
def _find_font_family(character: str) -> str:
    """Return an installed font family that has `character`, preferring the default."""
    if font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_char_index(ord(character)):
        return "sans-serif"
    # Last Resort has a placeholder for every character.
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name.startswith("Last Resort"), font.name))
    families = (font.name for font in fonts if FT2Font(font.fname).get_char_index(ord(character)))
    return next(families, "sans-serif")


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def encode(self, file_format: str = "png") -> bytes:
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily(list(dict.fromkeys(["sans-serif", *map(_find_font_family, text.get_text())])))
        content = io.BytesIO()
        if file_format == "png":  # `savefig` would draw twice
            FigureCanvasAgg(self).print_png(content)  # type: ignore[no-untyped-call]
        else:
            self.savefig(content, format=file_format)
        return content.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encode()


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def escape_math(text: str) -> str:
    """Keep matplotlib from parsing a user's text as mathtext."""
    return text.replace("$", r"\$")


def _style_axes(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e6e6", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9)
    return axes


def create_figure(x_label: str, y_label: str) -> tuple[NotebookFigure, Axes]:
    figure = NotebookFigure((WIDTH_INCHES, 4.2), dpi=DPI, layout="constrained")
    return figure, _style_axes(figure.add_subplot(xlabel=escape_math(x_label), ylabel=escape_math(y_label)))


def _wrap_title(title: str, width: int) -> list[str]:
    """Return at most two lines, broken at a space or an underscore if there is one."""
    if len(title) <= width:
        return [title]
    index = max(title.rfind(separator, 0, width) for separator in " _") + 1 or width
    remainder = title[index:]
    return [title[:index], remainder if len(remainder) <= width else "..." + remainder[3 - width :]]


def create_panels(
    titles: Sequence[str], x_label: str, y_label: str, share_y: bool = True
) -> tuple[NotebookFigure, list[Axes]]:
    """Return a grid of small plots. The margins are fixed, because automatic layout takes longer than drawing."""
    column_count = min(MAX_PANEL_COLUMN_COUNT, len(titles))
    row_count = math.ceil(len(titles) / column_count)
    extra_line_count = max(len(_wrap_title(title, TITLE_LENGTH // column_count)) for title in titles) - 1
    height = 1.3 + ((1.75 if column_count > 2 or row_count > 1 else 2.6) + 0.16 * extra_line_count) * row_count
    figure = NotebookFigure((WIDTH_INCHES, height), dpi=DPI)
    margins = {
        "left": 0.115 + 0.02 * y_label.count("\n"),
        "right": 0.975,
        "top": 1 - (0.36 + 0.13 * extra_line_count) / height,
        "bottom": 1.05 / height,
    }
    grid = figure.add_gridspec(
        row_count, column_count, hspace=0.45 + 0.17 * extra_line_count, wspace=0.18 if share_y else 0.5, **margins
    )
    panels: list[Axes] = []
    for index, title in enumerate(titles):
        axes = _style_axes(figure.add_subplot(grid[index], sharey=panels[0] if share_y and panels else None))
        lines = _wrap_title(title, TITLE_LENGTH // column_count)
        axes.set_title(escape_math("\n".join(lines)), fontsize=9 if len(lines) == 1 else 8, y=1)
        for axis in (axes.xaxis, axes.yaxis):  # matplotlib would measure every tick to position the empty label
            axis.set_label_coords(0, 0)
        axes.tick_params(labelleft=not share_y or index % column_count == 0, labelsize=8)
        panels.append(axes)
    figure.supxlabel(escape_math(x_label), y=0.58 / height, fontsize=10)
    figure.supylabel(escape_math(y_label), x=0.01, y=0.5 + 0.35 / height, fontsize=10, multialignment="center")
    return figure, panels


def set_log_scale(axes: Axes, direction: Literal["x", "y"]) -> None:
    axes.set(**{f"{direction}scale": "log"})
    axis = axes.xaxis if direction == "x" else axes.yaxis
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_locator(LogLocator(subs=(2, 5)))
    axis.set_minor_formatter(NullFormatter())


def set_value_axis(
    axes: Axes,
    direction: Literal["x", "y"],
    reward_range: Range | None,
    is_logarithmic: bool,
    smallest_magnitude: float = 1,
) -> None:
    """Give an axis of one reward's values its choices as labels, or its scale."""
    axis = axes.xaxis if direction == "x" else axes.yaxis
    if isinstance(reward_range, Categorical):
        labels = [escape_math(describe_value(choice)[:MAX_CHOICE_LENGTH]) for choice in reward_range.choices]
        is_vertical = direction == "y"
        width = max(map(len, labels)) if is_vertical else sum(map(len, labels)) / 2
        is_inside = width > MAX_OUTER_LABEL_LENGTH  # outside, they would reach other text
        axis.set_ticks(range(len(labels)), [""] * len(labels) if is_inside else labels, fontsize=7)
        for index, label in enumerate(labels if is_inside else ()):
            if is_vertical:
                axes.annotate(label, (0.03, index), (0, 5), axes.get_yaxis_transform(), "offset points", fontsize=7)
            else:
                axes.text(index - 0.45, 0.03, label, transform=axes.get_xaxis_transform(), rotation=90, fontsize=7)
        axes.set(**{f"{direction}lim": (-0.5, len(labels) - 0.5)})
    elif is_logarithmic:
        low, high = axis.get_data_interval()
        if low > 0:
            set_log_scale(axes, direction)
            is_narrow = high < (30 if direction == "x" else 99) * low  # so that an axis has two labels
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,), numticks=None if is_narrow else 4))
        else:
            getattr(axes, f"set_{direction}scale")("symlog", linthresh=smallest_magnitude)
            axis.get_major_locator().set_params(numticks=4)  # type: ignore[call-arg]
        if isinstance(reward_range, Integer) and 0 < high < 10 * low:
            axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axis.set_major_formatter("{x:g}")
    elif isinstance(reward_range, Integer):
        axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))


def set_generation_ticks(axes: Axes, max_count: int = 10) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(max_count, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def add_legend(figure: NotebookFigure, entries: Mapping[str, Any]) -> None:
    """Add a legend below the plots. Passing the labels explicitly keeps those that start with an underscore."""
    column_count = max(1, min(4, 100 // (max(map(len, entries)) + 7)))
    location: Any = "outside lower center" if figure.get_layout_engine() else "lower center"
    labels = [escape_math(label) for label in entries]
    figure.legend(list(entries.values()), labels, loc=location, ncols=column_count, frameon=False, fontsize=9)


def draw_band(
    axes: Axes, x: ArrayLike, low: ArrayLike, center: ArrayLike, high: ArrayLike, color: str, marker: str = ""
) -> tuple[Any, Any]:
    """Draw a line within a shaded band, and return both artists for a legend."""
    band = axes.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
    (line,) = axes.plot(x, center, color=color, linewidth=1.2, marker=marker)
    return band, line


def draw_estimates(
    axes: Axes, x: ArrayLike, estimates: Sequence[Estimate], color: str, style: str = "o-", marker_size: int = 4
) -> ErrorbarContainer:
    means = [estimate.mean for estimate in estimates]
    errors = np.transpose([estimate.errors for estimate in estimates])
    return axes.errorbar(x, means, errors, fmt=style, color=color, capsize=2, markersize=marker_size, linewidth=1.2)


def draw_reference_line(axes: Axes, y: float, color: str = GREY) -> Any:
    return axes.axhline(y, color=color, linestyle="--", linewidth=1)
