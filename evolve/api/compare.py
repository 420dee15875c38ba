"""Comparing fitness functions, arbiters, searches or existing runs."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from evolve.api.command import declare_command
from evolve.api.context import count_call_workers, open_executor, open_run_context, select_output_directory
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.evaluation.executor import Executor
from evolve.experiment.comparison import (
    complete_comparison,
    estimate_comparison_cost,
    pair_existing_runs,
    pair_started_runs,
)
from evolve.experiment.runner import Callback
from evolve.experiment.spec import ComparisonSpec
from evolve.experiment.verification import verify_runs
from evolve.inputs.comparison_spec import (
    ComparisonRequest,
    create_comparison_request,
    create_comparison_spec,
    is_same_comparison,
)
from evolve.inputs.config import resolve_options
from evolve.inputs.options import CompareOptions, FitnessChoice
from evolve.inputs.stored_problem import adopt_corrections, require_same_problem
from evolve.storage.comparison import PAPER_MARKER_FILE, Comparison, is_comparison
from evolve.storage.files import lock_directory, require_unused_directory
from evolve.storage.identity import list_runs
from evolve.storage.records import save_record
from evolve.storage.run import COMPARISON_FILE
from sim.support.errors import InputError
lazy from evolve.api.report import write_report
lazy from evolve.reporting.run import list_comparison_plan_lines


def _create_valid_spec(request: ComparisonRequest) -> ComparisonSpec:
    spec = create_comparison_spec(request)
    spec.validate()
    return spec


def execute_comparison(
    comparison: Comparison,
    request: ComparisonRequest,
    executor: Executor,
    callback: Callback | None,
    options: Mapping[str, Any],
    contenders: Sequence[FitnessChoice] = (),
    spec: ComparisonSpec | None = None,
) -> Comparison:
    """Verify and complete a comparison whose directory is locked, and write its report."""
    directory = comparison.folder
    with add_history_hint(directory, list_runs(request.record)[0], options):
        for record in () if request.existing_runs else list_runs(request.record):
            require_same_problem(request.code.source, record, directory)
        spec = spec or _create_valid_spec(request)
        verify_runs(pair_started_runs(comparison, spec), executor)
        for line in () if options.get("quiet") else list_comparison_plan_lines(spec):
            print(line, file=sys.stderr, flush=True)
        objectives = [objective for run_specs in spec.run_specs.values() for objective in run_specs[0].objectives]
        with add_resume_hint(directory, options, contenders):
            with open_run_context(
                options,
                executor,
                spec.evaluator,
                directory=directory,
                stored_digest=None if request.existing_runs else comparison.world.sha256,
                fitnesses=[*spec.scoring_functions, *objectives],
                total_cost=estimate_comparison_cost(comparison, spec),
            ) as context:
                complete_comparison(
                    comparison, spec, replace(context, time_limit=spec.record.time_limit, callback=callback)
                )
            write_report(comparison, request.code)
    return comparison


def _create_request(
    contenders: Sequence[FitnessChoice], options: CompareOptions, worker_count: int
) -> ComparisonRequest:
    """If `out` holds the same comparison, return a request for the stored record."""
    if "out" not in options:
        return create_comparison_request(contenders, options, worker_count)
    directory = Path(options["out"])
    if not is_comparison(directory):
        require_unused_directory(directory)
        return create_comparison_request(contenders, options, worker_count)
    stored = Comparison(directory).record
    request = create_comparison_request(contenders, options | {"seed": options.get("seed", stored.seed)}, worker_count)
    with lock_directory(directory):
        stored = adopt_corrections(stored, directory / COMPARISON_FILE, request.code)
    if not is_same_comparison(stored, request, ignores_window="window" not in options):
        raise InputError(f"{directory} holds a different comparison: give --out a new directory")
    return replace(request, record=stored)


def start_comparison(
    contenders: Sequence[FitnessChoice],
    options: CompareOptions,
    callback: Callback | None = None,
    is_paper_study: bool = False,
) -> Comparison:
    with open_executor(options) as executor:
        request = _create_request(contenders, options, count_call_workers(options, executor))
        spec = _create_valid_spec(request)
        verify_runs(pair_existing_runs(spec), executor)
        directory = select_output_directory(options.get("out"), "paper" if is_paper_study else "comparison")
        with lock_directory(directory):
            if not is_comparison(directory) or Comparison(directory).record != request.record:
                require_unused_directory(directory)
                save_record(directory / COMPARISON_FILE, request.record)
            if is_paper_study:
                (directory / PAPER_MARKER_FILE).touch()
            return execute_comparison(Comparison(directory), request, executor, callback, options, contenders, spec)


@declare_command(CompareOptions, 'evolve.compare("original", "revised", generations=20).tables')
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
