"""The interface between the search and whatever is being tuned."""

import platform
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.defaults import RunDefaults
from evolve.core.outcome import Outcome
from evolve.core.schema import Schema
from evolve.version import VERSION

if TYPE_CHECKING:
    from evolve.evaluation.observer import Observer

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
        """Return a row of rates for each row of `rewards`. A vector's result must not depend on the other vectors."""


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What champions are compared with: `evaluator` applied to the one row of `rewards`."""

    name: str
    evaluator: Evaluator
    rewards: FloatArray
    is_random: bool


class Evaluator(ABC):
    """A deterministic map from a seed and reward vectors to event rates. It knows no fitness, and can be pickled."""

    is_expensive = False  # whether each evaluation is a whole training, so that none may be spent on diagnostics

    @property
    @abstractmethod
    def name(self) -> str:
        """What turns rewards into behaviour, for titles and messages."""

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The names of the rewards and events."""

    @property
    @abstractmethod
    def baseline(self) -> Baseline | None:
        """What champions are compared with, if anything."""

    @property
    @abstractmethod
    def run_defaults(self) -> RunDefaults:
        """The values of the run options that the user omits."""

    @abstractmethod
    def get_record_fields(self) -> dict[str, Any]:
        """Return the fields of a `RunRecord` that determine the event rates."""

    @property
    def vector_kind(self) -> VectorKind:
        """What a candidate's vector holds. Only rewards can be searched."""
        return "rewards"

    @property
    def held_out(self) -> Evaluator:
        """The evaluator for published scores: `self`, unless this one is a model of a real environment."""
        return self

    def estimate_cost(self, trial_count: int, candidate_count: int) -> int:
        """Return the approximate cost of evaluating each candidate on each trial, in calls or simulation steps."""
        return trial_count * candidate_count

    def validate(self) -> None:  # noqa: B027
        """Compile the user's code, and raise InputError if it breaks its contract, before anything is written."""

    def create_observer(self) -> Observer | None:
        """Return access to single steps, which only a simulator has."""
        return None


class TrialEvaluator(Evaluator):
    """An evaluator whose trials run as joblib tasks."""

    @property
    @abstractmethod
    def batch_size(self) -> int:
        """The number of candidates that a trial evaluates most efficiently at once."""

    @property
    @abstractmethod
    def prefers_processes(self) -> bool:
        """Whether its trials hold the GIL, and can run at once in copies of this process."""

    @abstractmethod
    def create_trial(self, seed: int) -> PreparedTrial:
        """Return the trial for a 64-bit `seed`, without doing any expensive work."""
