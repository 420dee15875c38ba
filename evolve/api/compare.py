"""Comparing fitness functions, arbiters, searches or existing runs."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace as replace_fields

from evolve.api.context import attach_workers, open_executor, select_output_directory
from evolve.api.interruption import add_resume_hint
from evolve.api.metrics import add_metrics, discover_run_metrics, require_metrics
from evolve.core.progress import show_progress
from evolve.evaluation.executor import Executor
from evolve.experiment.comparison import (
    complete_comparison,
    estimate_comparison_cost,
    pair_existing_runs,
    pair_started_runs,
)
from evolve.experiment.runner import Callback, RunContext
from evolve.experiment.spec import ComparisonSpec, RunSpec
from evolve.experiment.verification import verify_runs
from evolve.inputs.comparison_spec import (
    ComparisonRequest,
    create_comparison_request,
    create_comparison_spec,
    is_same_comparison,
)
from evolve.inputs.config import resolve_options
from evolve.inputs.options import CompareOptions, FitnessChoice
from evolve.inputs.trusted_code import TrustedCode
from evolve.storage.comparison import PAPER_MARKER_FILE, Comparison, is_comparison
from evolve.storage.files import lock_directory, require_unused_directory
from evolve.storage.records import save_record
from evolve.storage.run import COMPARISON_FILE
from sim.support.errors import InputError
lazy from evolve.api.report import write_report
lazy from evolve.reporting.run import format_comparison_allocation


def _add_metrics(comparison: Comparison, code: TrustedCode, run_spec: RunSpec) -> tuple[Comparison, ComparisonSpec]:
    """Store the metrics that `run_spec` has discovered in the record of every run."""
    contenders = [
        replace_fields(contender, runs=[add_metrics(run, run_spec) for run in contender.runs])
        for contender in comparison.record.contenders
    ]
    record = replace_fields(comparison.record, contenders=contenders)
    spec = create_comparison_spec(ComparisonRequest(record=record, code=code))
    require_metrics(run_spec.evaluation, *spec.scoring_functions)
    save_record(comparison.folder / COMPARISON_FILE, record)
    return Comparison(comparison.folder), spec


def execute_comparison(
    comparison: Comparison,
    spec: ComparisonSpec,
    code: TrustedCode,
    executor: Executor,
    callback: Callback | None,
    quiet: bool,
) -> Comparison:
    """Verify and complete a comparison whose directory is locked, and write its report."""
    verify_runs(pair_started_runs(comparison, spec), executor)
    first_spec = next(iter(spec.run_specs.values()))[0]
    if first_spec.evaluator.is_expensive and not quiet:
        print(format_comparison_allocation(spec), file=sys.stderr, flush=True)
    with (
        attach_workers(executor, first_spec.evaluator, comparison.folder) as executor,
        show_progress(estimate_comparison_cost(comparison, spec), quiet) as progress,
    ):
        if not comparison.world.events:
            comparison, spec = _add_metrics(comparison, code, discover_run_metrics(first_spec, executor))
        context = RunContext(executor=executor, progress=progress, time_limit=spec.record.time_limit, callback=callback)
        complete_comparison(comparison, spec, context)
    write_report(comparison, code)
    return comparison


def _create_request(contenders: Sequence[FitnessChoice], options: CompareOptions) -> ComparisonRequest:
    """If `out` holds the same comparison, return a request for the stored record."""
    if "out" not in options:
        return create_comparison_request(contenders, options)
    directory = Path(options["out"])
    if not is_comparison(directory):
        require_unused_directory(directory)
        return create_comparison_request(contenders, options)
    stored = Comparison(directory).record
    request = create_comparison_request(contenders, options | {"seed": options.get("seed", stored.seed)})
    if not is_same_comparison(stored, request):
        raise InputError(f"{directory} holds a different comparison: give --out a new directory")
    return replace(request, record=stored)


def start_comparison(
    contenders: Sequence[FitnessChoice],
    options: CompareOptions,
    callback: Callback | None = None,
    is_paper_study: bool = False,
) -> Comparison:
    request = _create_request(contenders, options)
    spec = create_comparison_spec(request)
    spec.validate()
    with open_executor(options) as executor:
        verify_runs(pair_existing_runs(spec), executor)
        directory = select_output_directory(options.get("out"), "paper" if is_paper_study else "comparison")
        with lock_directory(directory):
            if not is_comparison(directory) or Comparison(directory).record != request.record:
                require_unused_directory(directory)
                save_record(directory / COMPARISON_FILE, request.record)
            if is_paper_study:
                (directory / PAPER_MARKER_FILE).touch()
            comparison = Comparison(directory)
            with add_resume_hint(directory, options, contenders):
                return execute_comparison(
                    comparison, spec, request.code, executor, callback, options.get("quiet", False)
                )


def compare(
    *contenders: FitnessChoice, callback: Callback | None = None, **raw_options: Unpack[CompareOptions]
) -> Comparison:
    """Evolve under each fitness function, or take existing runs, and score every champion on the same trials.

    Args:
        *contenders: Fitness functions, runs, or lists of them. Beside runs, a fitness function is used only to score.
        callback: Called with each `Generation` of each run, once it is saved.
        **raw_options: The options of `compare`. If `out` holds the same comparison, it is resumed.

    Returns:
        The completed comparison.

    Raises:
        InputError: If an option or a file is invalid, or `out` holds anything else.
        FitnessError: If a fitness function raises, or returns anything but a finite number.
    """
    options = resolve_options(CompareOptions, raw_options)
    choices = [choice for group in contenders for choice in (group if isinstance(group, list) else [group])]
    if raw_options.get("fitness"):  # a config file's fitness is only a default
        choices.append(raw_options["fitness"])
    return start_comparison(choices, options, callback)
