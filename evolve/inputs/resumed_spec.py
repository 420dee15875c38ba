"""The spec of a stored run, with the changes that `resume` allows."""

from collections.abc import Sequence

from msgspec.structs import replace as replace_fields

from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.experiment.budget import allocate_evaluations, assign_spare_calls, count_affordable_generations
from evolve.experiment.spec import RunSpec
from evolve.inputs.run_spec import restore_run_spec
from evolve.inputs.trusted_code import TrustedCode
from evolve.options import ResumeOptions
from evolve.storage.call_journal import CallRecord, read_calls
from evolve.storage.records import ProblemRecord
from evolve.storage.run import Run
from sim.support.errors import InputError


def _count_selection_calls(calls: Sequence[CallRecord], spec: RunSpec, logged_count: int) -> int:
    """Count the calls that earlier races and champions have used up. Those of the baseline serve again."""
    numbers = range(1, logged_count + 2 + spec.window // spec.population_size)
    search_seeds = {derive_call_seed(spec.evaluation.seed, SeedStream.GENERATION, number) for number in numbers}
    baseline = spec.evaluator.schema.named_rewards.get("baseline")
    return sum(call.seed not in search_seeds and list(call.rewards.values()) != baseline for call in calls)


def _refit_to_budget(run: Run, spec: RunSpec, budget: int, max_generation_count: int) -> RunSpec:
    """Return `spec` with the generations that `budget` allows, given the calls spent outside the search."""
    logged_count = run.log.read_last_generation_number()
    calls = [call for call in read_calls(run.folder) if not (call.is_extra or call.is_provisional)]
    if budget < len(calls):
        raise InputError(f"budget must be at least the {len(calls)} calls already made, not {budget}")
    selection_count = _count_selection_calls(calls, spec, logged_count)
    spec = spec.with_values(held_out_budget=spec.record.held_out_budget and 1)
    minimum = selection_count + allocate_evaluations(spec.with_values(generations=logged_count + 1)).total
    if budget < minimum and budget != spec.record.budget:
        raise InputError(f"budget must be at least {minimum} for another generation and its champion, not {budget}")
    generation_count = count_affordable_generations(
        spec.with_values(generations=max_generation_count), budget - selection_count
    )
    spec = spec.with_values(generations=max(generation_count, logged_count), budget=budget)
    return assign_spare_calls(spec, budget - selection_count)


def create_resumed_spec(run: Run, code: TrustedCode, options: ResumeOptions) -> RunSpec:
    record = run.record
    if isinstance(record.world, ProblemRecord):
        record = replace_fields(
            record, world=replace_fields(record.world, timeout=options.get("timeout", record.world.timeout))
        )
    spec = restore_run_spec(record, code).with_values(generations=options.get("generations", record.generations))
    budget = options.get("budget", record.budget)
    if budget and budget != record.budget:
        spec = _refit_to_budget(run, spec, budget, options.get("generations", budget))
    elif budget and spec.generation_count > record.generations:
        raise InputError(f"{run.folder} has a budget of {budget} calls: to extend it, give a larger --budget")
    elif (
        budget
        and run.has_champion
        and run.load_champion().generations == run.log.read_last_generation_number() < spec.generation_count
    ):
        spec = _refit_to_budget(run, spec, budget, spec.generation_count)  # its champion has used part of the budget

    is_extended = spec.record.budget != record.budget or options.get("generations", 0) > record.generations
    return spec.with_values(stopping=None) if is_extended else spec
