"""The interface between the search and whatever is being tuned."""

import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Literal, Protocol

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.defaults import RunDefaults
from evolve.core.outcome import Outcome
from evolve.core.schema import Schema
from evolve.storage.records import EvaluatorRecord
from evolve.version import VERSION

NO_REWARDS = np.empty((1, 0))
"""The one candidate of an evaluator that takes no rewards."""


type VectorKind = Literal["rewards", "points", "nothing"]


@cache
def get_package_versions(*names: str) -> dict[str, str]:
    return {"reward-evolve": VERSION, "python": platform.python_version(), **{name: version(name) for name in names}}


class PreparedTrial(Protocol):
    """One seed, shared by any number of candidates. It can be pickled, and used from several threads."""

    def prepare(self) -> None:
        """Do in advance the work that all candidates share. Calling this is optional."""

    def evaluate(self, rewards: FloatArray) -> Outcome:
        """Evaluate reward vectors. A vector's result must not depend on the other vectors.

        Args:
            rewards: Array of shape (candidate_count, reward_count).

        Returns:
            An outcome whose `rates` has shape (candidate_count, event_count).

        Raises:
            InputError: If the user's code breaks its contract.
        """


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What champions are compared with: `evaluator` applied to the one row of `rewards`."""

    name: str
    evaluator: Evaluator
    rewards: FloatArray
    is_random: bool


class Evaluator(Protocol):
    """A deterministic map from a seed and reward vectors to event rates. It knows no fitness, and can be pickled."""

    @property
    def name(self) -> str:
        """What turns rewards into behaviour, for titles and messages."""

    @property
    def vector_kind(self) -> VectorKind:
        """What a candidate's vector holds. Only rewards can be searched."""

    @property
    def schema(self) -> Schema:
        """The names of the rewards and events."""

    @property
    def baseline(self) -> Baseline | None:
        """What champions are compared with, if anything."""

    @property
    def is_expensive(self) -> bool:
        """Whether each evaluation is a whole training, so that none may be spent on diagnostics."""

    @property
    def held_out(self) -> Evaluator:
        """The evaluator for published scores: `self`, unless this one is a model of a real environment."""

    @property
    def run_defaults(self) -> RunDefaults:
        """The values of the run options that the user omits."""

    def estimate_cost(self, trial_count: int, candidate_count: int) -> int:
        """Return the approximate cost of evaluating each candidate on each trial, in simulation steps or calls."""

    def validate(self) -> None:
        """Check the user's code before anything is written, and compile what has to be compiled.

        Raises:
            InputError: If the code breaks its contract.
        """

    def to_record(self) -> EvaluatorRecord:
        """Return what a run directory stores about this evaluator."""


class TrialEvaluator(Evaluator, Protocol):
    """An evaluator whose trials run as joblib tasks."""

    @property
    def batch_size(self) -> int:
        """The number of candidates that a trial evaluates most efficiently at once."""

    @property
    def prefers_processes(self) -> bool:
        """Whether its trials hold the GIL, and can run at once in copies of this process."""

    def create_trial(self, seed: int) -> PreparedTrial:
        """Return the trial for a 64-bit `seed`, without doing any expensive work."""
