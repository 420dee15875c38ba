"""Comparing fitness functions, arbiters, searches or existing runs."""

from collections.abc import Sequence
from typing import Unpack, cast

from evolve.api.command import declare_command
from evolve.api.lifecycle import Experiment, find_stored_record, start_experiment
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
from evolve.inputs.comparison_spec import create_comparison_spec, restore_comparison_spec
from evolve.inputs.config import resolve_options
from evolve.options import CompareOptions, FitnessChoice
from evolve.storage.comparison import PAPER_MARKER_FILE, Comparison
from evolve.storage.records import ComparisonRecord
lazy from evolve.api.report import write_report
lazy from evolve.reporting.run import list_comparison_plan_lines


def execute_comparison(experiment: Experiment, spec: ComparisonSpec) -> Comparison:
    """Verify and complete a comparison, and write its report."""
    comparison = Comparison(experiment.directory)
    verify_runs(pair_started_runs(comparison, spec), experiment.executor)
    total_cost = estimate_comparison_cost(comparison, spec)
    with experiment.add_hints():
        with experiment.open_context(
            spec.evaluator, spec.fitnesses, total_cost, list_comparison_plan_lines(spec), not spec.existing_runs
        ) as context:
            complete_comparison(comparison, spec, context)
        write_report(comparison, experiment.code)
    return comparison


def start_comparison(
    contenders: Sequence[FitnessChoice],
    options: CompareOptions,
    callback: Callback | None = None,
    is_paper_study: bool = False,
) -> Comparison:
    def create_spec(spec_options: CompareOptions, executor: Executor, worker_count: int) -> ComparisonSpec:
        spec = create_comparison_spec(contenders, spec_options, worker_count)
        verify_runs(pair_existing_runs(spec), executor)
        return spec

    stored = find_stored_record(ComparisonRecord, options)
    label = "paper" if is_paper_study else "comparison"
    with start_experiment(create_spec, lambda _: label, stored, options, callback, contenders) as (experiment, spec):
        if stored:
            record = cast(ComparisonRecord, experiment.record)
            spec = restore_comparison_spec(record, experiment.code, list(spec.existing_runs.values()))
        if is_paper_study:
            (experiment.directory / PAPER_MARKER_FILE).touch()
        return execute_comparison(experiment, spec)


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
    """
    options = resolve_options(CompareOptions, raw_options)
    choices = [choice for group in contenders for choice in (group if isinstance(group, list) else [group])]
    if raw_options.get("fitness"):  # a config file's fitness is only a default
        choices.append(raw_options["fitness"])
    return start_comparison(choices, options, callback)
