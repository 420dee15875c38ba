"""The main command: one search."""

import sys
from pathlib import Path
from typing import Unpack

from evolve.api.interruption import add_resume_hint
from evolve.inputs.config import resolve_options
from evolve.inputs.options import RunOptions
lazy from evolve.api.context import attach_workers, open_executor, select_output_directory
lazy from evolve.api.metrics import add_metrics, discover_run_metrics
lazy from evolve.api.plot import plot_concurrently
lazy from evolve.core.progress import show_progress
lazy from evolve.evaluation.executor import Executor
lazy from evolve.experiment.runner import Callback, RunContext, complete_search, complete_selection, estimate_run_cost
lazy from evolve.experiment.spec import RunSpec
lazy from evolve.inputs.evaluation_spec import create_evaluation_spec
lazy from evolve.inputs.run_spec import create_run_spec, find_start_record
lazy from evolve.reporting.run import format_allocation
lazy from evolve.storage.files import lock_directory, require_unused_directory
lazy from evolve.storage.records import require_storable, save_record
lazy from evolve.storage.run import RUN_FILE, Run, create_run


def complete_and_plot_run(
    stored_run: Run, spec: RunSpec, executor: Executor, callback: Callback | None, time_limit: float | None, quiet: bool
) -> Run:
    """Complete a run whose directory is locked, and draw its figures."""
    if spec.evaluator.is_expensive and not quiet:
        print(format_allocation(spec), file=sys.stderr, flush=True)
    with (
        attach_workers(executor, spec.evaluator, stored_run.folder) as executor,
        show_progress(estimate_run_cost(spec), quiet) as progress,
    ):
        if not stored_run.record.world.events:
            spec = discover_run_metrics(spec, executor)
            save_record(stored_run.folder / RUN_FILE, add_metrics(stored_run.record, spec))
            stored_run = Run(stored_run.folder)
            stored_run.log.create()
        context = RunContext(executor=executor, progress=progress, time_limit=time_limit, callback=callback)
        loop = complete_search(stored_run, spec, context)
        with plot_concurrently(stored_run.folder):
            return complete_selection(stored_run, loop, context)


def run(*, callback: Callback | None = None, **raw_options: Unpack[RunOptions]) -> Run:
    """Search for the rewards that score best, and save the run.

    Args:
        callback: Called with each `Generation`, once it is saved. If it returns True, the search stops.
        **raw_options: The main command's options, as in docs/reference.md.

    Returns:
        The completed run.

    Raises:
        InputError: If an option, a file or the world is invalid, `out` is in use, or all first calls fail.
        FitnessError: If the fitness function raises, or returns anything but a finite number.
    """
    options = resolve_options(RunOptions, raw_options)
    spec = create_run_spec(create_evaluation_spec(options, find_start_record(options)), options)
    record = spec.to_record()
    require_storable([record])
    if "out" in options:
        require_unused_directory(Path(options["out"]))
    spec.evaluator.validate()

    with open_executor(options) as executor:
        directory = select_output_directory(options.get("out"), record.fitness.name)
        with lock_directory(directory):
            new_run = create_run(directory, record)
            with add_resume_hint(directory, options):
                return complete_and_plot_run(
                    new_run, spec, executor, callback, options.get("time_limit"), options.get("quiet", False)
                )
