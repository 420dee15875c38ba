"""Writing the page about a run or a comparison."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Unpack

from evolve.analysis.dithering import measure_step_back_fraction
from evolve.api.command import declare_command
from evolve.api.plot import plot
from evolve.core.seeds import SeedStream, derive_seed
from evolve.inputs.config import resolve_options
from evolve.inputs.evaluation_spec import require_simulator
from evolve.inputs.fitness import restore_fitness
from evolve.inputs.trusted_code import TrustedCode, load_trusted_code
from evolve.options import TrustedCodeOptions
from evolve.reporting.animation import render_replay
from evolve.reporting.html import EmbeddedImage, embed_figure, embed_replay, render_report
from evolve.reporting.method import describe_method
from evolve.reporting.table import Table
from evolve.storage.comparison import Comparison, open_result
from evolve.storage.identity import list_runs
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import WorldRecord
from evolve.storage.run import Run
from sim.support.errors import CodeRequiredError
lazy from evolve.reporting.interim import render_interim_report

logger = logging.getLogger(__name__)

MAX_CHAMPION_REPLAY_COUNT = 6
REPLAY_STEP_COUNT = 150


def _render_replays(result: Run | Comparison, code: TrustedCode) -> Iterator[EmbeddedImage]:
    """Yield a replay of each champion and then of the baseline, all in the same episode."""
    if isinstance(result, Run):
        runs = {"champion": result}
    else:
        runs = {label: result.get_median_run(label) for label in list(result.runs)[:MAX_CHAMPION_REPLAY_COUNT]}
    uses_paper_notation = isinstance(result, Comparison) and result.is_paper_study
    trial_seed = derive_seed(result.record.seed, SeedStream.HELD_OUT, 0)
    for label, run in runs.items():
        fitness = None
        with suppress(CodeRequiredError):
            fitness = restore_fitness(run.record.fitness, code.fitnesses, warn_if_edited=True)
        evaluator = require_simulator(code.restore_evaluator(run.record), "a replay")
        policy = evaluator.train_policy(trial_seed, run.champion_vector)
        step_back_fraction = measure_step_back_fraction(policy) if policy.world.position else None
        content = render_replay(policy, fitness, label, REPLAY_STEP_COUNT, uses_paper_notation)
        yield embed_replay(label, content, fitness, step_back_fraction)

    baseline = evaluator.baseline
    policy = evaluator.with_arbiter(baseline.name).train_policy(trial_seed, baseline.rewards[0])
    content = render_replay(policy, fitness, baseline.name, REPLAY_STEP_COUNT, uses_paper_notation)
    yield embed_replay(baseline.name, content, fitness)


def write_report(
    result: Run | Comparison, code: TrustedCode | None, leading_tables: Sequence[Table] = (), name: str = REPORT_FILE
) -> Path:
    """Draw the figures and write the page. Without `code`, it has no replays."""
    figures = [embed_figure(path.stem, path.read_bytes()) for path in plot(result).paths]
    replays = list(_render_replays(result, code)) if code and isinstance(result.world, WorldRecord) else []
    method = describe_method(result, code.restore_evaluator if code else None)
    write_outputs(result.folder, {name: render_report(result, figures, replays, leading_tables, method).encode()})
    return result.folder / name


@declare_command(TrustedCodeOptions, 'evolve.report("runs/first")')
def report(folder: str | PathLike[str], **raw_options: Unpack[TrustedCodeOptions]) -> Path:
    """Write report.html, one self-contained page about a run or a comparison, which may still be in progress.

    Args:
        folder: A run directory or a comparison directory.
        **raw_options: Options that name the result's Python code. What needs unnamed code is omitted.

    Returns:
        The path of the page.

    Raises:
        InputError: If the directory is invalid, or the page would replace a file of the user's.
    """
    options = resolve_options(TrustedCodeOptions, raw_options)
    result = open_result(folder)
    world = result.world
    if not result.is_finished:
        write_outputs(result.folder, {REPORT_FILE: render_interim_report(result).encode()})
        return result.folder / REPORT_FILE
    if not isinstance(world, WorldRecord):  # only replays need code
        return write_report(result, None)
    code: TrustedCode | None
    try:
        code = load_trusted_code(world, options, options.get("fitness", []), must_match=False)
        for record in list_runs(result.record):
            code.restore_evaluator(record)  # raises if its arbiter is unavailable
    except CodeRequiredError as error:
        code = None
        logger.warning("The report has no replays: %s", error)
    return write_report(result, code)
