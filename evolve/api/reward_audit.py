"""Auditing a problem's training reward, from the stored calls of a run."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from evolve.api.context import open_executor, open_run_context
from evolve.api.interruption import add_resume_hint
from evolve.auditing.stored_calls import StoredCallAudit
from evolve.core.arrays import FloatArray
from evolve.core.outcome import Outcome
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.evaluator import Evaluator
from evolve.inputs.fitness import load_fitness, restore_fitness
from evolve.inputs.stored_problem import require_same_problem
from evolve.storage.audit import FINDINGS_FILE, Audit
from evolve.storage.audit_records import AuditRecord
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import ProblemRecord, save_record
from fitness import Fitness
lazy from evolve.inputs.problem import restore_problem
lazy from evolve.reporting.audit_page import render_audit_page


def _evaluate(batches: BatchEvaluator, evaluator: Evaluator, rewards: FloatArray, trials: range) -> Outcome:
    return batches.evaluate_candidates(evaluator, rewards, SeedStream.AUDIT, trials)


def restore_objective(record: AuditRecord, options: Mapping[str, Any]) -> Fitness:
    """Return the function that judges the trained policies. Raise InputError if `options` lack its code."""
    choices = options.get("fitness", [])
    choices = [*(choices if isinstance(choices, list) else [choices]), *filter(None, [options.get("truth")])]
    named = [load_fitness(choice, record.search.world.schema) for choice in choices]
    return restore_fitness(record.truth or record.search.fitness, named)


def execute_stored_call_audit(directory: Path, options: Mapping[str, Any]) -> Audit:
    """Complete the audit in the locked `directory`, and write its report. It trains only if it has a budget."""
    record = Audit(directory).record
    search = record.search
    with add_resume_hint(directory, options, [options.get("truth")]), ExitStack() as stack:
        objective = restore_objective(record, options)
        evaluate = None
        if record.budget:
            assert isinstance(search.world, ProblemRecord)
            evaluator = restore_problem(search.world, options.get("problem"))
            require_same_problem(evaluator, search, directory)
            context = stack.enter_context(
                open_run_context(
                    options,
                    stack.enter_context(open_executor(options)),
                    evaluator,
                    directory=directory,
                    stored_digest=search.world.sha256,
                    fitnesses=[objective],
                    total_cost=record.budget,
                )
            )
            evaluate = partial(_evaluate, context.create_batch_evaluator(search.seed), evaluator)
        save_record(directory / FINDINGS_FILE, StoredCallAudit(record, objective, evaluate).run())
    stored = Audit(directory)
    write_outputs(directory, {REPORT_FILE: render_audit_page(stored, [], None).encode()})
    return stored
