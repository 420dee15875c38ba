"""Continuing a stored run or comparison, without mixing two experiments in it."""

import logging
from os import PathLike
from typing import Unpack, cast

from msgspec.structs import replace as replace_fields

from evolve.api.command import declare_command
from evolve.api.compare import execute_comparison
from evolve.api.lifecycle import resume_experiment, validate_evaluators
from evolve.api.plotter import open_plotter
from evolve.api.run import execute_run
from evolve.experiment.runner import Callback
from evolve.experiment.spec import RunSpec
from evolve.experiment.verification import verify_runs
from evolve.inputs.comparison_spec import restore_comparison_spec
from evolve.inputs.config import resolve_options
from evolve.inputs.resumed_spec import create_resumed_spec
from evolve.options import FIGURE_FORMATS, ResumeOptions
from evolve.storage.audit import Audit, is_audit
from evolve.storage.comparison import Comparison, is_comparison, open_result
from evolve.storage.outputs import EXPLANATION_DIRECTORY, REPLAY_FILE
from evolve.storage.records import ComparisonRecord, ProblemRecord, save_record
from evolve.storage.run import CHAMPION_FILE, RUN_FILE, Run
from sim.support.errors import InputError
lazy from evolve.api.audit import resume_audit
lazy from evolve.api.paper import complete_paper_study
lazy from evolve.api.plot import plot

logger = logging.getLogger(__name__)


def _update_record(run: Run, spec: RunSpec) -> None:
    """Store a new number of generations, and the hashes of edited code that has passed verification."""
    record = replace_fields(spec.record, packages=run.record.packages)
    if isinstance(record.world, ProblemRecord):  # its hash stands for the stored calls, which the pool compares
        record = replace_fields(record, world=replace_fields(record.world, sha256=run.world.sha256))
    if record != replace_fields(run.record, format=record.format):
        generation_count = sum(1 for _ in run.log.recover())
        if generation_count > spec.generation_count:
            raise InputError(f"generations must be at least the stored {generation_count}, not {spec.generation_count}")
        save_record(run.folder / RUN_FILE, record)


def _refresh_outputs(run: Run) -> None:
    """Rewrite the optional outputs that the directory has, and name those whose options are not stored."""
    for figure_format in FIGURE_FORMATS:
        if figure_format != "png" and (run.folder / f"score.{figure_format}").exists():
            plot(run, format=figure_format)
    champion_time = (run.folder / CHAMPION_FILE).stat().st_mtime
    for path in (run.folder / REPLAY_FILE, run.folder / EXPLANATION_DIRECTORY):
        if path.exists() and path.stat().st_mtime < champion_time:
            logger.warning("%s describes an earlier champion.", path)


def _resume_run(run: Run, options: ResumeOptions, callback: Callback | None) -> Run:
    directory = run.folder
    is_contender = is_comparison(directory.resolve().parent.parent)
    if is_contender and (run.has_champion or options.keys() & {"generations", "budget"}):
        raise InputError(f"{directory} is part of a comparison, whose tables would no longer match it: resume a copy")
    with (
        open_plotter() as plotter,
        resume_experiment(directory, run.record, options, callback, run.journal_directory) as experiment,
    ):
        run = Run(directory)
        spec = create_resumed_spec(run, experiment.code, options)
        validate_evaluators(spec)
        verify_runs([(run, spec)], experiment.executor)
        _update_record(run, spec)
        run = execute_run(experiment, spec, plotter)
        _refresh_outputs(run)
    return run


def _resume_comparison(comparison: Comparison, options: ResumeOptions, callback: Callback | None) -> Comparison:
    if fixed_options := sorted({"generations", "budget", "timeout", "time_limit"} & options.keys()):
        raise InputError(
            f"{fixed_options[0]} cannot change in a comparison: extend copies of its runs, and compare those"
        )
    with resume_experiment(comparison.folder, comparison.record, options, callback) as experiment:
        spec = restore_comparison_spec(cast(ComparisonRecord, experiment.record), experiment.code)
        validate_evaluators(spec)
        comparison = execute_comparison(experiment, spec)
        if comparison.is_paper_study:
            with experiment.add_hints():
                complete_paper_study(comparison, options)
    return comparison


@declare_command(ResumeOptions, 'evolve.resume("runs/first", generations=150)')
def resume(
    folder: str | PathLike[str], *, callback: Callback | None = None, **raw_options: Unpack[ResumeOptions]
) -> Run | Comparison | Audit:
    """Finish an interrupted run, comparison or audit, or extend a run to `generations` in total.

    Args:
        folder: The directory of a run, a comparison or an audit.
        callback: Called with each new `Generation`, once it is saved.
        **raw_options: The options of `resume`. Python code must be named again, with the option that selected it.

    Returns:
        The completed run, comparison or audit.

    Raises:
        InputError: If the directory is damaged or locked, or the present code and data do not reproduce its log.
    """
    options = resolve_options(ResumeOptions, raw_options)
    if is_audit(folder):
        return resume_audit(Audit(folder), options, callback)
    result = open_result(folder)
    if isinstance(result, Comparison):
        return _resume_comparison(result, options, callback)
    return _resume_run(result, options, callback)
