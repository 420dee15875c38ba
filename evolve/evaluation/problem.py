"""The evaluator of a user's `Problem` or command."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace as replace_fields

from evolve.core.defaults import PROBLEM_DEFAULTS, RunDefaults
from evolve.core.schema import Schema
from evolve.evaluation.evaluator import Baseline, Evaluator, get_package_versions
from evolve.storage.records import ProblemRecord
lazy from evolve.calls.program import Program


@dataclass(frozen=True, kw_only=True)
class ProblemEvaluator(Evaluator):
    """Makes one call for each seed and vector. Costs are counted in calls."""

    program: Program
    record: ProblemRecord

    is_expensive = True

    @property
    def name(self) -> str:
        return self.record.name

    @cached_property
    def schema(self) -> Schema:
        return self.record.schema

    @property
    def baseline(self) -> Baseline | None:
        if self.record.baseline is None:
            return None
        vector = self.schema.to_vector(dict(zip(self.record.agents, self.record.baseline, strict=True)))
        return Baseline(name="baseline", evaluator=self, rewards=np.array([vector]), is_random=False)

    @property
    def run_defaults(self) -> RunDefaults:
        return PROBLEM_DEFAULTS

    def with_timeout(self, timeout: float | None) -> ProblemEvaluator:
        return replace(self, record=replace_fields(self.record, timeout=timeout))

    def get_record_fields(self) -> dict[str, Any]:
        packages = get_package_versions("numpy", "scipy", "deap", "joblib")
        return {"packages": packages, "world": self.record, "arbiter": "", "settings": {}, "learning": {}}
