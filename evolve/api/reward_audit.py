"""Auditing a problem's training reward, from the stored calls of a run."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace as replace_fields

from evolve.api.context import open_executor, open_run_context
from evolve.api.interruption import add_resume_hint
from evolve.api.lifecycle import create_directory, find_stored_record, require_same_experiment
from evolve.auditing.stored_calls import StoredCallAudit
from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.evaluator import Evaluator
from evolve.inputs.audit_spec import create_stored_call_record, read_raised_budget
from evolve.inputs.fitness import load_fitness, restore_fitness
from evolve.inputs.stored_problem import require_same_problem
from evolve.options import AuditOptions
from evolve.storage.audit import FINDINGS_FILE, Audit
from evolve.storage.audit_records import AuditRecord, AuditResult
from evolve.storage.files import lock_directory
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import ProblemRecord, save_record
from evolve.storage.run import AUDIT_FILE, Run
from fitness import Fitness
lazy from evolve.inputs.problem import restore_problem
lazy from evolve.reporting.audit_page import render_audit_page


def _evaluate(batches: BatchEvaluator, evaluator: Evaluator, rewards: FloatArray, trials: range) -> Outcome:
    return batches.evaluate_candidates(evaluator, rewards, SeedStream.AUDIT, trials)


def _restore_objective(record: AuditRecord, options: Mapping[str, Any]) -> Fitness:
    """Return the function that scores the trained policies. Raise InputError if `options` lack its code."""
    choices = options.get("fitness", [])
    choices = [*(choices if isinstance(choices, list) else [choices]), *filter(None, [options.get("truth")])]
    named = [load_fitness(choice, record.search.world.schema) for choice in choices]
    return restore_fitness(record.truth or record.search.fitness, named)


def _save_result(directory: Path, result: AuditResult) -> Audit:
    save_record(directory / FINDINGS_FILE, result)
    stored = Audit(directory)
    write_outputs(directory, {REPORT_FILE: render_audit_page(stored).encode()})
    return stored


def _execute_audit(directory: Path, record: AuditRecord, options: Mapping[str, Any]) -> Audit:
    """Complete the audit in the locked `directory`. It trains only if it has a budget."""
    search = record.search
    with add_resume_hint(directory, options):
        objective = _restore_objective(record, options)
        if not record.budget:
            return _save_result(directory, StoredCallAudit(record, objective, evaluate=None).run())
        evaluator = restore_problem(cast(ProblemRecord, search.world), options.get("problem"))
        require_same_problem(evaluator, search, directory)
        with (
            open_executor(options) as executor,
            open_run_context(
                options,
                executor,
                evaluator,
                directory=directory,
                stored_digest=search.world.sha256,
                fitnesses=[objective],
                total_cost=record.budget,
            ) as context,
        ):
            evaluate = partial(_evaluate, context.create_batch_evaluator(search.seed), evaluator)
            return _save_result(directory, StoredCallAudit(record, objective, evaluate).run())


def resume_stored_call_audit(stored: Audit, options: Mapping[str, Any]) -> Audit:
    record = stored.record
    with lock_directory(stored.folder):
        if budget := read_raised_budget(record, options):
            restore_problem(cast(ProblemRecord, record.search.world), options.get("problem"))
            record = replace_fields(record, budget=budget)
            save_record(stored.folder / AUDIT_FILE, record)
        return _execute_audit(stored.folder, record, options)


def audit_stored_calls(run: Run, options: AuditOptions) -> Audit:
    record = create_stored_call_record(run, options)
    if stored := find_stored_record(AuditRecord, options):
        require_same_experiment(Path(options["out"]), replace_fields(stored, budget=record.budget), record)
        budget = {"budget": record.budget} if record.budget else {}
        return resume_stored_call_audit(Audit(options["out"]), {**options, **budget})
    # Whatever can be refused without a call is refused before the directory exists.
    audit_without_calls = StoredCallAudit(record, _restore_objective(record, options), evaluate=None)
    result = None if record.budget else audit_without_calls.run()
    with create_directory(record, "audit-reward", options) as directory:
        return _save_result(directory, result) if result else _execute_audit(directory, record, options)
