"""How a run divides its evaluations among the search, the race and the held-out trials."""

from bisect import bisect_right
from dataclasses import dataclass

from evolve.experiment.race import MIN_ROUND_TRIAL_COUNT, RaceRound, plan_race_rounds
from evolve.experiment.spec import RunSpec
from sim.support.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SelectionPlan:
    """The sizes of the phases that follow the search."""

    race_rounds: list[RaceRound]
    front_trial_count: int
    max_front_size: int


@dataclass(frozen=True, kw_only=True)
class Allocation:
    """The most evaluations that each phase can use."""

    search: int
    race: int
    held_out: int

    @property
    def total(self) -> int:
        return self.search + self.race + self.held_out


def plan_selection(spec: RunSpec, generation_count: int) -> SelectionPlan:
    if spec.search_class.needs_race and not (spec.objectives and spec.record.held_out_budget):
        race_rounds = plan_race_rounds(generation_count * spec.population_size)
    else:  # its first finalist races only the controls
        race_rounds = [RaceRound(candidate_count=1, trial_count=MIN_ROUND_TRIAL_COUNT)]
    if not spec.objectives:
        return SelectionPlan(race_rounds=race_rounds, front_trial_count=0, max_front_size=0)
    front_trial_count, max_front_size = (2, 4) if spec.evaluator.is_expensive else (16, 24)
    return SelectionPlan(
        race_rounds=race_rounds,
        front_trial_count=front_trial_count,
        max_front_size=min(max_front_size, spec.population_size),
    )


def allocate_evaluations(spec: RunSpec) -> Allocation:
    plan = plan_selection(spec, spec.generation_count)
    first_round, *later_rounds = plan.race_rounds
    entrant_count = first_round.candidate_count + len(spec.get_controls(spec.starts))
    race_count = entrant_count * first_round.trial_count if entrant_count > 1 else 0
    race_count += sum(race_round.candidate_count * race_round.trial_count for race_round in later_rounds)
    published_count = 1 + len(spec.get_reference_rewards()) + plan.max_front_size + bool(spec.evaluator.baseline)
    return Allocation(
        search=spec.generation_count * spec.population_size,
        race=race_count + plan.front_trial_count * spec.population_size,
        held_out=max(published_count * spec.record.trials, spec.record.held_out_budget or 0),
    )


def count_affordable_generations(spec: RunSpec, evaluation_count: int) -> int:
    """Return the most generations, up to those of `spec`, that a run of `evaluation_count` evaluations can have."""
    spec = spec.with_values(held_out_budget=spec.record.held_out_budget and 1)
    return bisect_right(
        range(1, spec.generation_count + 1),
        evaluation_count,
        key=lambda generation_count: allocate_evaluations(spec.with_values(generations=generation_count)).total,
    )


def fit_to_budget(spec: RunSpec, budget: int) -> RunSpec:
    """Return `spec` with the generations that fit in `budget` evaluations."""
    generation_count = count_affordable_generations(spec, budget)
    if not generation_count:
        minimum = allocate_evaluations(spec.with_values(generations=1))
        raise InputError(
            f"budget must be at least {minimum.total}, not {budget}: {minimum.search} calls for one generation, "
            f"{minimum.race} for the race and {minimum.held_out} for held-out trials. Or lower population or trials"
        )
    return assign_spare_calls(spec.with_values(generations=generation_count, budget=budget), budget)


def assign_spare_calls(spec: RunSpec, evaluation_count: int) -> RunSpec:
    """Give the held-out trials the calls that make no further generation, if their number is only a minimum."""
    if spec.record.held_out_budget is None:
        return spec
    allocation = allocate_evaluations(spec)
    return spec.with_values(held_out_budget=max(1, evaluation_count - allocation.search - allocation.race))
