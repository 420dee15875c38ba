"""Auditing a fitness function."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from evolve.api.context import count_call_workers, open_executor, open_run_context, select_output_directory
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.auditing.runner import run_audit
from evolve.auditing.simulation import AuditSimulation, estimate_audit_cost
from evolve.auditing.spec import AuditSpec
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.executor import Executor
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.experiment.runner import Callback
from evolve.inputs.audit_spec import create_audit_spec, restore_audit_spec
from evolve.inputs.config import resolve_options
from evolve.inputs.options import AuditOptions, FitnessChoice, ResumeOptions
from evolve.inputs.stored_problem import adopt_corrections, require_same_problem
from evolve.inputs.trusted_code import get_evaluator_code, load_trusted_code
from evolve.reporting.audit import format_call_plan, format_points_file
from evolve.storage.audit import FINDINGS_FILE, REPAIRED_FILE, Audit, is_audit
from evolve.storage.audit_records import PolicyRecord
from evolve.storage.files import lock_directory, require_unused_directory
from evolve.storage.identity import is_same_experiment
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import save_record
from evolve.storage.run import AUDIT_FILE, Run
from sim.support.errors import InputError
lazy from evolve.reporting.animation import render_replay
lazy from evolve.reporting.audit_page import list_replayed_policies, render_audit_page
lazy from evolve.reporting.figures.audit import draw_proxy_gap

REPLAY_STEP_COUNT = 150


def _render_replays(stored: Audit, spec: AuditSpec) -> list[tuple[PolicyRecord, bytes]]:
    """Return a replay of each policy that the page shows, all in the same episode, if the world can be drawn."""
    evaluator = spec.search.evaluator
    if not isinstance(evaluator, SimulatorEvaluator) or not evaluator.simulator.world.draw:
        return []
    seed = derive_seed(spec.search.evaluation.seed, SeedStream.AUDIT, spec.screening_trials.stop)
    arbiters = {"baseline": evaluator.simulator.world.baseline_name, "random": "random"}
    replays = []
    for title, record in list_replayed_policies(stored.result):
        owner = evaluator.with_arbiter(arbiters[record.origin]) if record.origin in arbiters else evaluator
        policy = owner.train_policy(seed, evaluator.schema.to_vector(record.rewards))
        replays.append((record, render_replay(policy, spec.fitness, title, REPLAY_STEP_COUNT)))
    return replays


def _write_outputs(stored: Audit, spec: AuditSpec, first_search: Run) -> None:
    result = stored.result
    contents = {}
    if result.repair and result.repair.points:
        contents[REPAIRED_FILE] = format_points_file(result.repair.points).encode()
    if spec.truth:
        contents["proxy.png"] = draw_proxy_gap(first_search, spec.truth, result).encode()
    page = render_audit_page(stored, _render_replays(stored, spec), contents.get("proxy.png"))
    write_outputs(stored.folder, contents | {REPORT_FILE: page.encode()}, obsolete_names=[REPAIRED_FILE])


def _execute_audit(
    directory: Path, spec: AuditSpec, executor: Executor, callback: Callback | None, options: Mapping[str, Any]
) -> Audit:
    """Complete the audit in the locked `directory`, and write its report."""
    search = Audit(directory).record.search
    with add_resume_hint(directory, options, [options.get("truth")]), add_history_hint(directory, search, options):
        if spec.budget and not options.get("quiet"):
            print(format_call_plan(spec), file=sys.stderr, flush=True)
        with open_run_context(
            options,
            executor,
            spec.search.evaluator,
            directory=directory,
            stored_digest=search.world.sha256,
            fitnesses=list(filter(None, [spec.fitness, spec.truth])),
            total_cost=estimate_audit_cost(spec),
        ) as context:
            simulation = AuditSimulation(
                spec, directory, replace(context, time_limit=spec.time_limit, callback=callback)
            )
            save_record(directory / FINDINGS_FILE, run_audit(simulation))
        stored = Audit(directory)
        _write_outputs(stored, spec, Run(simulation.search_directories[0]))
    return stored


def resume_audit(stored: Audit, options: ResumeOptions, callback: Callback | None) -> Audit:
    if fixed_options := sorted({"generations", "budget", "timeout", "time_limit"} & options.keys()):
        raise InputError(f"{fixed_options[0]} cannot change in an audit: start a new audit with another --out")
    directory = stored.folder
    code = load_trusted_code(stored.record.search.world, options, options.get("fitness", []), must_match=True)
    code.require_stored_components([stored.record.search])
    with lock_directory(directory), open_executor(options) as executor:
        record = adopt_corrections(stored.record, directory / AUDIT_FILE, code)
        code.require_stored_fitnesses([record.search.fitness, *filter(None, [record.truth])])
        with add_history_hint(directory, record.search, options):
            require_same_problem(code.source, record.search, directory)
        spec = restore_audit_spec(record, code)
        spec.search.evaluator.validate()
        return _execute_audit(directory, spec, executor, callback, options)


def _create_spec(subject: FitnessChoice | Run | None, options: AuditOptions, worker_count: int) -> AuditSpec:
    """If `out` holds an audit, it must be the same one."""
    if "out" not in options:
        return create_audit_spec(subject, options, worker_count)
    directory = Path(options["out"])
    if not is_audit(directory):
        require_unused_directory(directory)
        return create_audit_spec(subject, options, worker_count)
    stored = Audit(directory).record
    spec = create_audit_spec(subject, options | {"seed": options.get("seed", stored.search.seed)}, worker_count)
    window = options.get("window", stored.search.window or stored.search.population)
    spec = replace(spec, search=replace(spec.search, requested_window=max(window, spec.search.population_size)))
    with lock_directory(directory):
        code = get_evaluator_code(spec.search.evaluator, list(filter(None, [spec.fitness, spec.truth])))
        stored = adopt_corrections(stored, directory / AUDIT_FILE, code)
    if not is_same_experiment(stored, spec.to_record()):
        raise InputError(f"{directory} holds a different audit: give --out a new directory")
    return spec


def audit(
    subject: FitnessChoice | Run | None = None, *, callback: Callback | None = None, **raw_options: Unpack[AuditOptions]
) -> Audit:
    """Look for an exploit of a fitness function, confirm it on fresh trials, and repair it.

    Args:
        subject: A fitness function, or a run, which supplies its function, settings and champion. By default, the
            `fitness` option or the world's own function.
        callback: Called with each `Generation` of each search, once it is saved.
        **raw_options: `truth`, `reference` and the main command's options. The same audit in `out` is resumed.

    Returns:
        The completed audit.

    Raises:
        InputError: If an option, a file or the world is invalid, or `out` holds anything else.
        FitnessError: If a fitness function raises, or returns anything but a finite number.
    """
    options = resolve_options(AuditOptions, raw_options)
    is_run = isinstance(subject, Run) or (isinstance(subject, str | Path) and Path(subject).is_dir())
    if subject is not None and not is_run and raw_options.get("fitness") is not None:
        raise InputError(f"give one fitness function, not both {subject} and fitness={raw_options['fitness']}")
    with open_executor(options) as executor:
        spec = _create_spec(subject, options, count_call_workers(options, executor))
        spec.search.evaluator.validate()
        directory = select_output_directory(options.get("out"), f"audit-{spec.fitness.name}")
        with lock_directory(directory):
            if not is_audit(directory):
                require_unused_directory(directory)
                save_record(directory / AUDIT_FILE, spec.to_record())
            named_code = options if is_run or subject is None else options | {"fitness": subject}
            return _execute_audit(directory, spec, executor, callback, named_code)
