"""The main command: one search."""

from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from evolve.api.command import declare_command
from evolve.api.plotter import Plotter, open_plotter
from evolve.inputs.config import resolve_options
from evolve.options import RunOptions
lazy from evolve.api.lifecycle import Experiment, start_experiment
lazy from evolve.api.report import write_report
lazy from evolve.evaluation.executor import Executor
lazy from evolve.experiment.runner import Callback, complete_search, complete_selection, estimate_run_cost
lazy from evolve.experiment.spec import RunSpec
lazy from evolve.inputs.evaluation_spec import create_evaluation_spec
lazy from evolve.inputs.run_spec import create_run_spec, find_start_record, select_window
lazy from evolve.reporting.run import get_title, list_plan_lines
lazy from evolve.storage.files import require_unused_directory
lazy from evolve.storage.outputs import REPORT_FILE
lazy from evolve.storage.records import require_storable
lazy from evolve.storage.run import Run


def execute_run(experiment: Experiment, spec: RunSpec, plotter: Plotter) -> Run:
    """Complete a run, draw its figures, and rewrite its report if it has one."""
    directory = experiment.directory
    with (
        experiment.add_hints(),
        ExitStack() as plotting,
        experiment.open_context(
            spec.evaluator, spec.fitnesses, estimate_run_cost(spec), list_plan_lines(spec)
        ) as context,
    ):
        stored_run = Run(directory)
        loop = complete_search(stored_run, spec, context)
        plotting.enter_context(plotter(directory))
        finished_run = complete_selection(stored_run, loop, context)
    if (directory / REPORT_FILE).exists():
        write_report(finished_run, experiment.code)
    return finished_run


@declare_command(RunOptions, 'evolve.run(fitness="original", generations=20).champion.estimate')
def run(*, callback: Callback | None = None, **raw_options: Unpack[RunOptions]) -> Run:
    """Search for the rewards that score best, and save the run.

    Args:
        callback: Called with each `Generation`, once it is saved. If it returns True, the search stops.

    Returns:
        The completed run.

    Raises:
        InputError: If an option, a file or the world is invalid, `out` is in use, or all first calls fail.
    """
    options = resolve_options(RunOptions, raw_options)
    if "out" in options:
        require_unused_directory(Path(options["out"]))
    with open_plotter() as plotter:
        # First, so that a bad name is reported before the workers' libraries are imported.
        requested = create_run_spec(create_evaluation_spec(options, find_start_record(options)), options)
        require_storable([requested.record])

        def create_spec(spec_options: RunOptions, executor: Executor, worker_count: int) -> RunSpec:
            return select_window(requested, spec_options, worker_count)

        with start_experiment(create_spec, lambda spec: get_title(spec.record), None, options, callback) as (
            experiment,
            spec,
        ):
            Run(experiment.directory).log.create()
            return execute_run(experiment, spec, plotter)
