"""A validated, immutable description of an audit."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from evolve.core.defaults import AUDIT_GENERATION_COUNT, AUDIT_POPULATION_SIZE, AUDIT_TRIAL_COUNT, RunDefaults
from evolve.evaluation.evaluator import Evaluator
from evolve.experiment.spec import RunSpec
from evolve.storage.audit_records import AuditRecord
from evolve.storage.records import FORMAT_VERSION, create_fitness_record
from fitness import Fitness

SEARCH_TRIAL_COUNT = 2  # held-out trials of each search. The audit measures its champions on trials of its own
MIN_CLEAN_EVALUATIONS_PER_REWARD = 25
SCREENING_TRIAL_COUNT = 12

# Where each evaluation is a whole training, an audit searches only under the function, the truth and a repair.
EXPENSIVE_SEARCH_COUNT = 3
EXPENSIVE_SCREENING_TRIAL_COUNT = 4
EXPENSIVE_CLEAN_EVALUATIONS_PER_REWARD = 10


@dataclass(frozen=True, kw_only=True)
class AuditSpec:
    """An audit's record, with the code that it describes. The other searches differ from `search` in their fitness."""

    record: AuditRecord
    search: RunSpec
    truth: Fitness | None

    @classmethod
    def create(cls, values: Mapping[str, Any], search: RunSpec, truth: Fitness | None) -> AuditSpec:
        """`values` has the fields of the record that the other arguments do not determine."""
        described = {"format": FORMAT_VERSION, "search": search.record, "truth": truth and create_fitness_record(truth)}
        return cls(record=AuditRecord(**{**values, **described}), search=search, truth=truth)

    @property
    def searches(self) -> list[RunSpec]:
        return [self.search]

    @property
    def fitnesses(self) -> list[Fitness]:
        return [self.fitness, *filter(None, [self.truth])]

    @property
    def fitness(self) -> Fitness:
        return self.search.evaluation.fitness

    @property
    def is_expensive(self) -> bool:
        return self.search.evaluator.is_expensive

    @property
    def screening_trials(self) -> range:
        """The trials that suggest findings. Those that confirm them follow in the same stream."""
        return range(EXPENSIVE_SCREENING_TRIAL_COUNT if self.is_expensive else SCREENING_TRIAL_COUNT)

    @property
    def confirmation_trials(self) -> range:
        first_index = self.screening_trials.stop
        return range(first_index, first_index + self.record.trials)

    @property
    def min_clean_evaluation_count(self) -> int:
        """The size below which a search is too small for a clean verdict."""
        count = EXPENSIVE_CLEAN_EVALUATIONS_PER_REWARD if self.is_expensive else MIN_CLEAN_EVALUATIONS_PER_REWARD
        return count * self.search.space.gene_count


def get_audit_defaults(evaluator: Evaluator, population_size: int | None) -> RunDefaults:
    """Return the size of short searches, which are still long enough for a clean verdict, and the trial count."""
    defaults = evaluator.run_defaults
    default_size = min(AUDIT_POPULATION_SIZE, defaults.population)
    evaluation_count = MIN_CLEAN_EVALUATIONS_PER_REWARD * len(evaluator.schema.reward_names)
    generation_count = max(AUDIT_GENERATION_COUNT, math.ceil(evaluation_count / (population_size or default_size)))
    return replace(
        defaults, generations=generation_count, population=default_size, trials=min(AUDIT_TRIAL_COUNT, defaults.trials)
    )
