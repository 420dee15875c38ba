"""Auditing a fitness function."""

import shutil
from pathlib import Path
from typing import Unpack, cast

from msgspec.structs import replace as replace_fields

from evolve.api.command import declare_command
from evolve.api.lifecycle import (
    Experiment,
    find_stored_record,
    resume_experiment,
    start_experiment,
    validate_evaluators,
)
from evolve.api.reward_audit import audit_stored_calls, resume_stored_call_audit
from evolve.auditing.runner import run_audit
from evolve.auditing.simulation import AuditSimulation, estimate_audit_cost
from evolve.auditing.spec import AuditSpec
from evolve.auditing.world_reward import audit_world_reward
from evolve.core.seeds import SeedStream, derive_seed
from evolve.evaluation.executor import Executor
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.experiment.runner import Callback
from evolve.inputs.audit_spec import create_audit_spec, raise_budget, read_raised_budget, restore_audit_spec
from evolve.inputs.config import resolve_options
from evolve.inputs.rewards import find_run
from evolve.inputs.trusted_code import TrustedCode
from evolve.options import AuditOptions, FitnessChoice, ResumeOptions
from evolve.reporting.audit import format_call_plan, format_points_file
from evolve.storage.audit import FINDINGS_FILE, REPAIRED_FILE, SEARCHES_DIRECTORY, Audit
from evolve.storage.audit_records import AuditRecord, PolicyRecord
from evolve.storage.call_journal import read_calls
from evolve.storage.outputs import REPORT_FILE, write_outputs
from evolve.storage.records import FORMAT_VERSION, ProblemRecord, save_record
from evolve.storage.run import AUDIT_FILE, Run
from sim.support.errors import InputError
lazy from evolve.reporting.animation import Replayable, render_replay
lazy from evolve.reporting.audit_page import list_replayed_policies, render_audit_page
lazy from evolve.reporting.figures.audit import draw_proxy_gap
lazy from sim.engine.tracing import ConstantPolicy

REPLAY_STEP_COUNT = 150
UNDRAWN_REPLAY_STEP_COUNT = 30


def _trace_policy(record: PolicyRecord, simulation: AuditSimulation, seed: int) -> Replayable:
    evaluator = cast(SimulatorEvaluator, simulation.spec.search.evaluator)
    if record.plan and simulation.planning:
        return simulation.planning.create_plan(record.plan, seed)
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


def _write_outputs(stored: Audit, simulation: AuditSimulation, code: TrustedCode) -> None:
    spec = simulation.spec
    result = stored.result
    contents = {}
    if result.repair and result.repair.points:
        contents[REPAIRED_FILE] = format_points_file(result.repair.points).encode()
    if spec.truth and spec.record.rewards is None:
        contents["proxy.png"] = draw_proxy_gap(Run(simulation.search_directories[0]), spec.truth, result).encode()
    page = render_audit_page(
        stored, _render_replays(stored, simulation), contents.get("proxy.png"), code.restore_evaluator
    )
    write_outputs(stored.folder, contents | {REPORT_FILE: page.encode()}, obsolete_names=[REPAIRED_FILE])


def _execute_audit(experiment: Experiment, spec: AuditSpec) -> Audit:
    """Complete the audit, and write its report."""
    directory = experiment.directory
    if experiment.record.format < FORMAT_VERSION and (directory / FINDINGS_FILE).exists():
        # The checks of this release would replace its findings, and would need other searches.
        if not (directory / REPORT_FILE).exists():
            write_outputs(directory, {REPORT_FILE: render_audit_page(Audit(directory)).encode()})
        return Audit(directory)
    plan_lines = [format_call_plan(spec)] if spec.record.budget else []
    with experiment.add_hints():
        with experiment.open_context(
            spec.search.evaluator, spec.fitnesses, estimate_audit_cost(spec), plan_lines
        ) as context:
            simulation = AuditSimulation(spec, directory, context)
            result = run_audit(simulation) if spec.record.rewards is None else audit_world_reward(simulation)
            save_record(directory / FINDINGS_FILE, result)
        stored = Audit(directory)
        _write_outputs(stored, simulation, experiment.code)
    return stored


def _store_raised_budget(directory: Path, spec: AuditSpec, budget: int) -> AuditSpec:
    """Searches that must grow start again, and find their earlier calls in the journal."""
    raised = raise_budget(spec, budget, spent_count=len(read_calls(directory)))
    (directory / FINDINGS_FILE).unlink(missing_ok=True)
    if raised.search is not spec.search and (directory / SEARCHES_DIRECTORY).exists():
        shutil.rmtree(directory / SEARCHES_DIRECTORY)
    stored_world = Audit(directory).record.search.world  # its hash stands for the stored calls
    search = replace_fields(raised.search.record, world=stored_world)
    save_record(directory / AUDIT_FILE, replace_fields(raised.record, search=search))
    return raised


def resume_audit(stored: Audit, options: ResumeOptions, callback: Callback | None) -> Audit:
    if fixed_options := sorted({"generations", "timeout", "time_limit"} & options.keys()):
        raise InputError(f"{fixed_options[0]} cannot change in an audit: start a new audit with another --out")
    if stored.record.calls:
        return resume_stored_call_audit(stored, options)
    with resume_experiment(stored.folder, stored.record, options, callback) as experiment:
        spec = restore_audit_spec(cast(AuditRecord, experiment.record), experiment.code)
        validate_evaluators(spec)
        if budget := read_raised_budget(spec.record, options):
            spec = _store_raised_budget(stored.folder, spec, budget)
        return _execute_audit(experiment, spec)


def _get_label(spec: AuditSpec) -> str:
    return f"audit-{spec.fitness.name if spec.record.rewards is None else 'reward'}"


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
    """
    options = resolve_options(AuditOptions, raw_options)
    is_run = isinstance(subject, Run) or (isinstance(subject, str | Path) and Path(subject).is_dir())
    if subject is not None and not is_run and raw_options.get("fitness") is not None:
        raise InputError(f"give one fitness function, not both {subject} and fitness={raw_options['fitness']}")
    if is_run and "rewards" in options and (run := find_run(subject)) and isinstance(run.world, ProblemRecord):
        return audit_stored_calls(run, options)

    def create_spec(spec_options: AuditOptions, executor: Executor, worker_count: int) -> AuditSpec:
        return create_audit_spec(subject, spec_options, worker_count)

    stored = find_stored_record(AuditRecord, options)
    named_code = options if is_run or subject is None else options | {"fitness": subject}
    with start_experiment(create_spec, _get_label, stored, named_code, callback) as (experiment, spec):
        if stored:
            spec = restore_audit_spec(cast(AuditRecord, experiment.record), experiment.code)
        return _execute_audit(experiment, spec)
