"""Auditing a fitness function."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

from msgspec.structs import replace as replace_fields

from evolve.api.command import declare_command
from evolve.api.context import count_call_workers, open_executor, open_run_context, select_output_directory
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.api.reward_audit import execute_stored_call_audit, restore_objective
from evolve.auditing.runner import run_audit
from evolve.auditing.simulation import AuditSimulation, estimate_audit_cost
from evolve.auditing.spec import AuditSpec
from evolve.auditing.stored_calls import StoredCallAudit
from evolve.auditing.world_reward import audit_world_reward
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.executor import Executor
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.experiment.runner import Callback
from evolve.inputs.audit_spec import create_audit_spec, create_stored_call_record, raise_budget, restore_audit_spec
from evolve.inputs.config import resolve_options
from evolve.inputs.options import AuditOptions, FitnessChoice, ResumeOptions
from evolve.inputs.rewards import find_run
from evolve.inputs.stored_problem import adopt_corrections, require_same_problem
from evolve.inputs.trusted_code import get_evaluator_code, load_trusted_code
from evolve.reporting.audit import format_call_plan, format_points_file
from evolve.storage.audit import FINDINGS_FILE, REPAIRED_FILE, SEARCHES_DIRECTORY, Audit, is_audit
from evolve.storage.audit_records import AuditRecord, PolicyRecord
from evolve.storage.call_journal import read_calls
from evolve.storage.files import lock_directory, require_unused_directory
from evolve.storage.identity import is_same_experiment
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import FORMAT_VERSION, ProblemRecord, save_record
from evolve.storage.run import AUDIT_FILE, Run
from sim.support.errors import InputError
lazy from evolve.evaluation.world_planning import WorldPlanning
lazy from evolve.inputs.problem import restore_problem
lazy from evolve.reporting.animation import Replayable, render_replay
lazy from evolve.reporting.audit_page import list_replayed_policies, render_audit_page
lazy from evolve.reporting.figures.audit import draw_proxy_gap
lazy from sim.engine.tracing import ConstantPolicy

REPLAY_STEP_COUNT = 150
UNDRAWN_REPLAY_STEP_COUNT = 30


def _trace_policy(record: PolicyRecord, simulation: AuditSimulation, seed: int) -> Replayable:
    evaluator = cast(SimulatorEvaluator, simulation.spec.search.evaluator)
    if record.plan:
        return cast(WorldPlanning, simulation.planning).create_plan(record.plan, seed)
    if record.action is not None:
        return ConstantPolicy(evaluator.simulator, record.action, seed)
    arbiters = {"baseline": evaluator.simulator.world.baseline_name, "random": "random"}
    owner = evaluator.with_arbiter(arbiters[record.origin]) if record.origin in arbiters else evaluator
    return owner.train_policy(seed, evaluator.schema.to_vector(record.rewards))


def _render_replays(stored: Audit, simulation: AuditSimulation) -> list[tuple[PolicyRecord, bytes]]:
    """Return a replay of each policy that the page shows, all in the same episode.

    Of a world that cannot be drawn, only the optimum is shown, by its actions and senses.
    """
    spec = simulation.spec
    evaluator = spec.search.evaluator
    if not isinstance(evaluator, SimulatorEvaluator):
        return []
    seed = derive_seed(spec.search.evaluation.seed, SeedStream.AUDIT, spec.screening_trials.stop)
    policies = list_replayed_policies(stored.result)
    step_count = REPLAY_STEP_COUNT
    if not evaluator.simulator.world.draw:
        step_count = UNDRAWN_REPLAY_STEP_COUNT
        policies = [(title, record) for title, record in policies if record.plan][:1]
    return [
        (record, render_replay(_trace_policy(record, simulation, seed), spec.fitness, title, step_count))
        for title, record in policies
    ]


def _write_outputs(stored: Audit, simulation: AuditSimulation) -> None:
    spec = simulation.spec
    result = stored.result
    contents = {}
    if result.repair and result.repair.points:
        contents[REPAIRED_FILE] = format_points_file(result.repair.points).encode()
    if spec.truth and spec.rewards is None:
        contents["proxy.png"] = draw_proxy_gap(Run(simulation.search_directories[0]), spec.truth, result).encode()
    page = render_audit_page(stored, _render_replays(stored, simulation), contents.get("proxy.png"))
    write_outputs(stored.folder, contents | {REPORT_FILE: page.encode()}, obsolete_names=[REPAIRED_FILE])


def _execute_audit(
    directory: Path, spec: AuditSpec, executor: Executor, callback: Callback | None, options: Mapping[str, Any]
) -> Audit:
    """Complete the audit in the locked `directory`, and write its report."""
    stored = Audit(directory)
    search = stored.record.search
    if stored.record.format < FORMAT_VERSION and (directory / FINDINGS_FILE).exists():
        # The checks of this release would replace its findings, and would need other searches.
        if not (directory / REPORT_FILE).exists():
            write_outputs(directory, {REPORT_FILE: render_audit_page(stored, [], None).encode()})
        return stored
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
            result = run_audit(simulation) if spec.rewards is None else audit_world_reward(simulation)
            save_record(directory / FINDINGS_FILE, result)
        stored = Audit(directory)
        _write_outputs(stored, simulation)
    return stored


def _require_same_audit(directory: Path, stored: AuditRecord, requested: AuditRecord) -> None:
    if not is_same_experiment(stored, requested):
        raise InputError(f"{directory} holds a different audit: give --out a new directory")


def _read_raised_budget(record: AuditRecord, options: Mapping[str, Any]) -> int | None:
    """Return the budget in `options`, if it differs from the stored one."""
    budget = options.get("budget", record.budget)
    if budget == record.budget:
        return None
    if not record.budget and not record.calls:
        raise InputError("budget applies to the calls of a --problem, and this audit is in a world")
    if budget < (record.budget or 0):
        raise InputError(f"budget must be at least the stored {record.budget}, not {budget}")
    return int(budget)


def _store_raised_budget(directory: Path, spec: AuditSpec, budget: int) -> AuditSpec:
    """Searches that must grow start again, and find their earlier calls in the journal."""
    raised = raise_budget(spec, budget, spent_count=len(read_calls(directory)))
    (directory / FINDINGS_FILE).unlink(missing_ok=True)
    if raised.search is not spec.search and (directory / SEARCHES_DIRECTORY).exists():
        shutil.rmtree(directory / SEARCHES_DIRECTORY)
    record = raised.to_record()
    stored_world = Audit(directory).record.search.world  # its hash stands for the stored calls
    save_record(
        directory / AUDIT_FILE, replace_fields(record, search=replace_fields(record.search, world=stored_world))
    )
    return raised


def _resume_stored_call_audit(stored: Audit, options: Mapping[str, Any]) -> Audit:
    with lock_directory(stored.folder):
        if budget := _read_raised_budget(stored.record, options):
            restore_problem(cast(ProblemRecord, stored.record.search.world), options.get("problem"))
            save_record(stored.folder / AUDIT_FILE, replace_fields(stored.record, budget=budget))
        return execute_stored_call_audit(stored.folder, options)


def _audit_stored_calls(run: Run, options: AuditOptions) -> Audit:
    record = create_stored_call_record(run, options)
    # Whatever can be refused without a call is refused before the directory exists.
    audit_without_calls = StoredCallAudit(record, restore_objective(record, options), evaluate=None)
    if not record.budget:
        audit_without_calls.run()
    directory = select_output_directory(options.get("out"), "audit-reward")
    if is_audit(directory):
        stored = Audit(directory)
        _require_same_audit(directory, replace_fields(stored.record, budget=record.budget), record)
        return _resume_stored_call_audit(stored, options | ({"budget": record.budget} if record.budget else {}))
    with lock_directory(directory):
        require_unused_directory(directory)
        save_record(directory / AUDIT_FILE, record)
        return execute_stored_call_audit(directory, options)


def resume_audit(stored: Audit, options: ResumeOptions, callback: Callback | None) -> Audit:
    if fixed_options := sorted({"generations", "timeout", "time_limit"} & options.keys()):
        raise InputError(f"{fixed_options[0]} cannot change in an audit: start a new audit with another --out")
    if stored.record.calls:
        return _resume_stored_call_audit(stored, options)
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
        if budget := _read_raised_budget(record, options):
            spec = _store_raised_budget(directory, spec, budget)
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
    _require_same_audit(directory, stored, spec.to_record())
    return spec


@declare_command(AuditOptions, 'evolve.audit("original", truth="revised").repair')
def audit(
    subject: FitnessChoice | Run | None = None, *, callback: Callback | None = None, **raw_options: Unpack[AuditOptions]
) -> Audit:
    """Look for an exploit of a fitness function or a training reward, confirm it on fresh trials, and repair it.

    Args:
        subject: A fitness function, or a run, which supplies its function, settings and champion. By default, the
            `fitness` option or the world's own function.
        callback: Called with each `Generation` of each search, once it is saved.
        **raw_options: `truth`, `reference`, the main command's options, and `rewards`: the training reward to audit
            in place of the fitness. The same audit in `out` is resumed.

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
    if is_run and "rewards" in options and (run := find_run(subject)) and isinstance(run.world, ProblemRecord):
        return _audit_stored_calls(run, options)
    with open_executor(options) as executor:
        spec = _create_spec(subject, options, count_call_workers(options, executor))
        spec.search.evaluator.validate()
        directory = select_output_directory(
            options.get("out"), f"audit-{spec.fitness.name if spec.rewards is None else 'reward'}"
        )
        with lock_directory(directory):
            if not is_audit(directory):
                require_unused_directory(directory)
                save_record(directory / AUDIT_FILE, spec.to_record())
            named_code = options if is_run or subject is None else options | {"fitness": subject}
            return _execute_audit(directory, spec, executor, callback, named_code)
