"""Continuing a stored run or comparison, without mixing two experiments in it."""

import logging
from os import PathLike
from typing import Unpack

from msgspec.structs import replace as replace_fields

from evolve.api.command import declare_command
from evolve.api.compare import execute_comparison
from evolve.api.context import open_executor
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.api.run import complete_and_plot_run
from evolve.experiment.runner import Callback
from evolve.experiment.spec import RunSpec
from evolve.experiment.verification import verify_runs
from evolve.inputs.comparison_spec import ComparisonRequest
from evolve.inputs.config import resolve_options
from evolve.inputs.options import FIGURE_FORMATS, ResumeOptions
from evolve.inputs.resumed_spec import create_resumed_spec
from evolve.inputs.stored_problem import adopt_corrections, require_same_problem
from evolve.inputs.trusted_code import TrustedCode, load_trusted_code
from evolve.storage.audit import Audit, is_audit
from evolve.storage.comparison import Comparison, is_comparison, open_result
from evolve.storage.files import lock_directory
from evolve.storage.identity import list_runs
from evolve.storage.outputs import EXPLANATION_DIRECTORY, REPLAY_FILE, REPORT_FILE
from evolve.storage.records import ProblemRecord, save_record
from evolve.storage.run import CHAMPION_FILE, COMPARISON_FILE, RUN_FILE, Run
from sim.support.errors import InputError
lazy from evolve.api.audit import resume_audit
lazy from evolve.api.paper import complete_paper_study
lazy from evolve.api.plot import plot
lazy from evolve.api.report import write_report

logger = logging.getLogger(__name__)


def _update_record(run: Run, spec: RunSpec) -> None:
    """Store a new number of generations, and the hashes of edited code that has passed verification."""
    record = replace_fields(spec.to_record(), packages=run.record.packages)
    if isinstance(record.world, ProblemRecord):  # its hash stands for the stored calls, which the pool compares
        record = replace_fields(record, world=replace_fields(record.world, sha256=run.world.sha256))
    if record != replace_fields(run.record, format=record.format):
        generation_count = sum(1 for _ in run.log.recover())
        if generation_count > spec.generation_count:
            raise InputError(f"generations must be at least the stored {generation_count}, not {spec.generation_count}")
        save_record(run.folder / RUN_FILE, record)


def _refresh_outputs(run: Run, code: TrustedCode) -> None:
    """Rewrite the optional outputs that the directory has, and name those whose options are not stored."""
    for figure_format in FIGURE_FORMATS:
        if figure_format != "png" and (run.folder / f"score.{figure_format}").exists():
            plot(run, format=figure_format)
    if (run.folder / REPORT_FILE).exists():
        write_report(run, code)
    champion_time = (run.folder / CHAMPION_FILE).stat().st_mtime
    for path in (run.folder / REPLAY_FILE, run.folder / EXPLANATION_DIRECTORY):
        if path.exists() and path.stat().st_mtime < champion_time:
            logger.warning("%s describes an earlier champion.", path)


def _resume_run(run: Run, options: ResumeOptions, callback: Callback | None) -> Run:
    directory = run.folder
    code = load_trusted_code(run.record.world, options, options.get("fitness", []), must_match=True)
    if is_comparison(directory.resolve().parent.parent) and (
        run.has_champion or options.keys() & {"generations", "budget"}
    ):
        raise InputError(f"{directory} is part of a comparison, whose tables would no longer match it: resume a copy")
    code.require_stored_components([run.record])
    with lock_directory(directory), open_executor(options) as executor:
        adopt_corrections(run.record, directory / RUN_FILE, code)
        run = Run(directory)
        code.require_stored_fitnesses([run.record.fitness, *run.record.objectives])
        with add_history_hint(directory, run.record, options):
            require_same_problem(code.source, run.record, run.journal_directory)
        spec = create_resumed_spec(run, code, options)
        spec.evaluator.validate()
        verify_runs([(run, spec)], executor)
        _update_record(run, spec)
        run = complete_and_plot_run(Run(directory), spec, executor, callback, options)
        _refresh_outputs(run, code)
    return run


def _resume_comparison(comparison: Comparison, options: ResumeOptions, callback: Callback | None) -> Comparison:
    if fixed_options := sorted({"generations", "budget", "timeout", "time_limit"} & options.keys()):
        raise InputError(
            f"{fixed_options[0]} cannot change in a comparison: extend copies of its runs, and compare those"
        )
    directory = comparison.folder
    code = load_trusted_code(comparison.world, options, options.get("fitness", []), must_match=True)
    code.require_stored_components(list_runs(comparison.record))
    with lock_directory(directory), open_executor(options) as executor:
        record = adopt_corrections(comparison.record, directory / COMPARISON_FILE, code)
        objectives = (objective for run in list_runs(record) for objective in run.objectives)
        code.require_stored_fitnesses([*record.scoring_functions, *objectives])
        comparison = execute_comparison(
            Comparison(directory), ComparisonRequest(record=record, code=code), executor, callback, options
        )
        if comparison.is_paper_study:
            with add_resume_hint(directory, options):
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
        FitnessError: If the fitness function raises, or returns anything but a finite number.
    """
    options = resolve_options(ResumeOptions, raw_options)
    if is_audit(folder):
        return resume_audit(Audit(folder), options, callback)
    result = open_result(folder)
    if isinstance(result, Comparison):
        return _resume_comparison(result, options, callback)
    return _resume_run(result, options, callback)
