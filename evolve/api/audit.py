"""Auditing a fitness function."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.api.context import attach_workers, open_executor, select_output_directory
from evolve.api.interruption import add_resume_hint
from evolve.api.metrics import add_metrics, discover_run_metrics, require_metrics
from evolve.auditing.runner import run_audit
from evolve.auditing.simulation import AuditSimulation, estimate_audit_cost
from evolve.auditing.spec import AuditSpec
from evolve.core.progress import show_progress
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.executor import Executor
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.experiment.runner import Callback, RunContext
from evolve.inputs.audit_spec import create_audit_spec, is_same_audit, restore_audit_spec
from evolve.inputs.config import resolve_options
from evolve.inputs.options import AuditOptions, FitnessChoice, ResumeOptions
from evolve.inputs.trusted_code import load_trusted_code
from evolve.reporting.audit import format_call_plan, format_points_file
from evolve.storage.audit import FINDINGS_FILE, REPAIRED_FILE, Audit, is_audit
from evolve.storage.audit_records import PolicyRecord
from evolve.storage.files import lock_directory, require_unused_directory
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
        policy = owner.train_policy(seed, np.array(list(record.rewards.values())))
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


def _discover_metrics(directory: Path, spec: AuditSpec, executor: Executor) -> AuditSpec:
    """Name a problem's metrics from the first calls of the first search, and store them."""
    spec = replace(spec, search=discover_run_metrics(spec.search, executor))
    require_metrics(spec.search.evaluation, *filter(None, [spec.truth]))
    record = Audit(directory).record
    save_record(directory / AUDIT_FILE, replace_fields(record, search=add_metrics(record.search, spec.search)))
    return spec


def _execute_audit(
    directory: Path, spec: AuditSpec, executor: Executor, callback: Callback | None, options: Mapping[str, object]
) -> Audit:
    """Complete the audit in the locked `directory`, and write its report."""
    with add_resume_hint(directory, options, [options.get("truth")]):
        quiet = bool(options.get("quiet"))
        if spec.budget and not quiet:
            print(format_call_plan(spec), file=sys.stderr, flush=True)
        with (
            attach_workers(executor, spec.search.evaluator, directory) as executor,
            show_progress(estimate_audit_cost(spec), quiet) as progress,
        ):
            if not spec.search.evaluator.schema.event_names:
                spec = _discover_metrics(directory, spec, executor)
            context = RunContext(executor=executor, progress=progress, time_limit=spec.time_limit, callback=callback)
            simulation = AuditSimulation(spec, directory, context)
            save_record(directory / FINDINGS_FILE, run_audit(simulation))
        stored = Audit(directory)
        _write_outputs(stored, spec, Run(simulation.search_directories[0]))
    return stored


def resume_audit(stored: Audit, options: ResumeOptions, callback: Callback | None) -> Audit:
    if fixed_options := sorted({"generations", "budget", "timeout", "time_limit"} & options.keys()):
        raise InputError(f"{fixed_options[0]} cannot change in an audit: start a new audit with another --out")
    record = stored.record
    code = load_trusted_code(record.search.world, options, options.get("fitness", []), must_match=True)
    code.require_stored_fitnesses([record.search.fitness, *filter(None, [record.truth])])
    code.require_stored_components([record.search])
    spec = restore_audit_spec(record, code)
    spec.search.evaluator.validate()
    with lock_directory(stored.folder), open_executor(options) as executor:
        return _execute_audit(stored.folder, spec, executor, callback, options)


def _create_spec(subject: FitnessChoice | Run | None, options: AuditOptions) -> AuditSpec:
    """If `out` holds an audit, it must be the same one."""
    if "out" not in options:
        return create_audit_spec(subject, options)
    if not is_audit(options["out"]):
        require_unused_directory(Path(options["out"]))
        return create_audit_spec(subject, options)
    stored = Audit(options["out"]).record
    spec = create_audit_spec(subject, options | {"seed": options.get("seed", stored.search.seed)})
    if not is_same_audit(stored, spec.to_record()):
        raise InputError(f"{options['out']} holds a different audit: give --out a new directory")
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
    spec = _create_spec(subject, options)
    spec.search.evaluator.validate()
    with open_executor(options) as executor:
        directory = select_output_directory(options.get("out"), f"audit-{spec.fitness.name}")
        with lock_directory(directory):
            if not is_audit(directory):
                require_unused_directory(directory)
                save_record(directory / AUDIT_FILE, spec.to_record())
            named_code = options if is_run or subject is None else options | {"fitness": subject}
            return _execute_audit(directory, spec, executor, callback, named_code)
