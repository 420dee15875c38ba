"""A validated, immutable description of an audit."""

from dataclasses import dataclass

from evolve.core.arrays import FloatArray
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
    """Everything that determines an audit's result."""

    search: RunSpec  # under the audited function; the other searches differ only in their fitness
    trial_count: int  # to confirm a finding
    truth: Fitness | None
    references: FloatArray  # (reference_count, reward_count)
    run_champions: FloatArray  # (0 or 1, reward_count): the champion of the audited run
    time_limit: float | None  # of each search
    budget: int | None = None  # evaluations in all
    spent_budget: int = 0  # on smaller searches, before the budget was raised
    rewards: FloatArray | None = None  # the training reward, if that is audited and not the fitness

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
        return range(first_index, first_index + self.trial_count)

    @property
    def min_clean_evaluation_count(self) -> int:
        """The size below which a search is too small for a clean verdict."""
        count = EXPENSIVE_CLEAN_EVALUATIONS_PER_REWARD if self.is_expensive else MIN_CLEAN_EVALUATIONS_PER_REWARD
        return count * self.search.space.gene_count

    def to_record(self) -> AuditRecord:
        return AuditRecord(
            format=FORMAT_VERSION,
            search=self.search.to_record(),
            trials=self.trial_count,
            truth=create_fitness_record(self.truth) if self.truth else None,
            references=self.references.tolist(),
            run_champions=self.run_champions.tolist(),
            time_limit=self.time_limit,
            budget=self.budget,
            spent_budget=self.spent_budget,
            rewards=None if self.rewards is None else self.rewards.tolist(),
        )
