"""Drawing the figures of stored results, from their files alone."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Unpack

from evolve.api.command import declare_command
from evolve.inputs.config import resolve_options
from evolve.options import FIGURE_FORMATS, PlotOptions, read_option
from evolve.storage.comparison import Comparison, open_result
from evolve.storage.files import create_output_directory
from evolve.storage.labels import create_labels
from evolve.storage.outputs import write_outputs
from evolve.storage.run import Run
from sim.support.errors import InputError
from sim.support.validation import require_known
lazy from evolve.reporting.figures.comparison import draw_comparison_figures
lazy from evolve.reporting.figures.run import draw_run_figures
lazy from evolve.reporting.figures.style import NotebookFigure


class SavedFigures(dict[str, "NotebookFigure"]):
    """matplotlib figures by name. `paths` has their files, in the same order."""

    paths: list[Path]

    def describe(self) -> str:
        return "\n".join(map(str, self.paths))


def label_runs(runs: list[Run]) -> dict[str, Run]:
    return dict(zip(create_labels([run.record for run in runs]), runs, strict=True))


def encode_figures(figures: Mapping[str, NotebookFigure], figure_format: str = "png") -> dict[str, bytes]:
    return {f"{name}.{figure_format}": figure.encode(figure_format) for name, figure in figures.items()}


def _draw_figures(results: list[Run | Comparison]) -> dict[str, NotebookFigure]:
    if len(results) == 1 and isinstance(results[0], Comparison):
        return draw_comparison_figures(results[0])
    runs = [result for result in results if isinstance(result, Run)]
    if not runs or len(runs) < len(results):
        raise InputError(f"plot takes one comparison, or one or more runs, not {results}")
    return draw_run_figures(label_runs(runs))


@declare_command(PlotOptions, 'evolve.plot("runs/first")["score"]')
def plot(*folders: str | PathLike[str], **raw_options: Unpack[PlotOptions]) -> SavedFigures:
    """Draw and save the figures of a run or a comparison, or of several runs overlaid.

    Args:
        *folders: One comparison directory, or one or more run directories.

    Returns:
        The matplotlib figures, by name.

    Raises:
        InputError: If a directory is invalid, or a figure would replace a file of the user's.
    """
    options = resolve_options(PlotOptions, raw_options)
    figure_format = read_option(PlotOptions, options, "format")
    require_known("format", [figure_format], FIGURE_FORMATS)
    results = [open_result(folder) for folder in folders]
    figures = SavedFigures(_draw_figures(results))
    if "out" in options:
        directory = Path(options["out"])
    else:
        directory = results[0].folder if len(results) == 1 else create_output_directory("overlay")
    contents = encode_figures(figures, figure_format)
    write_outputs(directory, contents)
    figures.paths = [directory / name for name in contents]
    return figures
