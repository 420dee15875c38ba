"""The main command: one search."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from evolve.api.command import declare_command
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.inputs.config import resolve_options
from evolve.inputs.options import RunOptions
lazy from evolve.api.context import count_call_workers, open_executor, open_run_context, select_output_directory
lazy from evolve.api.plot import plot_concurrently
lazy from evolve.api.report import write_report
lazy from evolve.evaluation.executor import Executor
lazy from evolve.experiment.runner import Callback, complete_search, complete_selection, estimate_run_cost
lazy from evolve.experiment.spec import RunSpec
lazy from evolve.inputs.evaluation_spec import create_evaluation_spec
lazy from evolve.inputs.run_spec import create_run_spec, find_start_record
lazy from evolve.inputs.trusted_code import get_evaluator_code
lazy from evolve.reporting.run import list_plan_lines
lazy from evolve.storage.files import lock_directory, require_unused_directory
lazy from evolve.storage.outputs import REPORT_FILE
lazy from evolve.storage.records import require_storable
lazy from evolve.storage.run import Run, create_run


def complete_and_plot_run(
    stored_run: Run, spec: RunSpec, executor: Executor, callback: Callback | None, options: Mapping[str, Any]
) -> Run:
    """Complete a run whose directory is locked, and draw its figures."""
    directory = stored_run.folder
    if not options.get("quiet"):
        for line in list_plan_lines(spec):
            print(line, file=sys.stderr, flush=True)
    with (
        add_resume_hint(directory, options),
        add_history_hint(directory, stored_run.record, options),
        ExitStack() as plotting,
        open_run_context(
            options,
            executor,
            spec.evaluator,
            directory=directory,
            stored_digest=stored_run.world.sha256,
            fitnesses=[spec.evaluation.fitness, *spec.objectives],
            total_cost=estimate_run_cost(spec),
        ) as context,
    ):
        context = replace(context, time_limit=options.get("time_limit"), callback=callback)
        loop = complete_search(stored_run, spec, context)
        plotting.enter_context(plot_concurrently(directory))
        return complete_selection(stored_run, loop, context)


@declare_command(RunOptions, 'evolve.run(fitness="original", generations=20).champion.estimate')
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
    require_storable([spec.to_record()])
    if "out" in options:
        require_unused_directory(Path(options["out"]))
    spec.evaluator.validate()

    with open_executor(options) as executor:
        spec = spec.with_default_window(count_call_workers(options, executor))
        label = spec.evaluator.name if spec.evaluator.is_expensive else spec.evaluation.fitness.name
        directory = select_output_directory(options.get("out"), label)
        with lock_directory(directory):
            finished_run = complete_and_plot_run(
                create_run(directory, spec.to_record()), spec, executor, callback, options
            )
            if (directory / REPORT_FILE).exists():  # written while the run was in progress
                write_report(finished_run, get_evaluator_code(spec.evaluator, [spec.evaluation.fitness]))
    return finished_run
