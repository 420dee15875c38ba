"""The defaults that depend on what is evaluated. `options.py` declares the others, and quotes these in its help."""

from dataclasses import dataclass, replace

DEFAULT_BUDGET = 200
MAX_DEFAULT_WORKER_COUNT = 8  # each training has its own memory, and few machines have more devices
DEFAULT_MULTI_OBJECTIVE_SEARCH = "nsga2"
COMPARISON_TRIAL_COUNT = 200

AUDIT_GENERATION_COUNT = 20
AUDIT_POPULATION_SIZE = 32
AUDIT_TRIAL_COUNT = 50
AUDIT_BUDGET = 500
REWARD_AUDIT_BUDGET = 40

# The number of held-out trials under a budget.
HELD_OUT_BUDGET_FRACTION = 0.1
FRONT_HELD_OUT_BUDGET_FRACTION = 0.03  # each member of a Pareto front is published
MIN_BUDGET_TRIAL_COUNT = 3
MAX_BUDGET_TRIAL_COUNT = 30


@dataclass(frozen=True, kw_only=True)
class RunDefaults:
    """The search and the run size that suit an evaluator's cost, by the names of their options."""

    search: str
    generations: int
    population: int
    trials: int

    def adapt_to(self, budget: int | None, has_objectives: bool) -> RunDefaults:
        """Under a budget, `generations` is only an upper limit."""
        defaults = replace(self, search=DEFAULT_MULTI_OBJECTIVE_SEARCH) if has_objectives else self
        if not budget:
            return defaults
        fraction = FRONT_HELD_OUT_BUDGET_FRACTION if has_objectives else HELD_OUT_BUDGET_FRACTION
        trial_count = min(max(int(budget * fraction), MIN_BUDGET_TRIAL_COUNT), MAX_BUDGET_TRIAL_COUNT)
        return replace(defaults, generations=budget, trials=trial_count)


SHARED_Q_DEFAULTS = RunDefaults(search="ga", generations=100, population=64, trials=100)
OWN_Q_DEFAULTS = replace(SHARED_Q_DEFAULTS, generations=30, population=16)  # a candidate costs tens of times more
PROBLEM_DEFAULTS = RunDefaults(search="surrogate", generations=20, population=8, trials=10)
