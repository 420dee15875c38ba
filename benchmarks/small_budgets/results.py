"""Finished results, one JSON file for each problem, method, seed and budget, so that the benchmark can resume."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.small_budgets.problems import PROBLEMS
from sim.support.files import write_atomically


class Recommendation(msgspec.Struct, kw_only=True):
    """What a method returns after at most `budget` calls. `overhead_seconds` is CPU time outside those calls."""

    budget: int
    rewards: list[float]
    claimed_score: float | None
    overhead_seconds: float
    claimed_interval: tuple[float, float] | None = None
    true_score: float | None = None


@dataclass(frozen=True, kw_only=True)
class ResultStore:
    """The results of one method on one problem."""

    directory: Path
    problem_name: str
    method_name: str

    def get_path(self, seed: int, budget: int) -> Path:
        return self.directory / self.problem_name / self.method_name / f"{seed}-{budget}.json"

    def save_result(self, seed: int, result: Recommendation) -> None:
        path = self.get_path(seed, result.budget)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(result))

    def load_result(self, seed: int, budget: int) -> Recommendation:
        """Return a saved result with its true score, which is measured on first use."""
        result = msgspec.json.decode(self.get_path(seed, budget).read_bytes(), type=Recommendation)
        if result.true_score is None:
            result.true_score = PROBLEMS[self.problem_name].compute_true_score(np.array(result.rewards))
            self.save_result(seed, result)
        return result
