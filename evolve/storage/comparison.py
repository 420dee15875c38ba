"""Reading a comparison directory, and its results as tables."""

import math
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import median, mode
from typing import Any

import numpy as np
from msgspec.structs import asdict
lazy import pandas as pd

from evolve.core.arrays import FloatArray, normalize_rewards
from evolve.core.ranges import Categorical, Value
from evolve.core.statistics import Estimate, is_significant
from evolve.storage.files import slugify, write_csv
from evolve.storage.records import ComparisonRecord, ContenderResult, ProblemRecord, load_record
from evolve.storage.result import StoredResult
from evolve.storage.run import COMPARISON_FILE, Run
from sim.support.errors import InputError

STANDINGS_FILE = "standings.json"
PAPER_MARKER_FILE = ".paper"
PAPER_SCORES_FILE = "paper.csv"

type Rows = list[dict[str, Any]]


class Comparison(StoredResult):
    """A stored comparison. Each of its runs is a run directory inside it.

    Args:
        folder: The comparison directory.

    Attributes:
        folder: The comparison directory.
        record: The contents of comparison.json.

    Raises:
        InputError: If `folder` is not a comparison directory, or its record is damaged or has a newer format.
    """

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self.record = load_record(self.folder / COMPARISON_FILE, ComparisonRecord)
        self.world = self.record.contenders[0].runs[0].world
        self.schema = self.world.schema
        self.run_directories = {
            contender.label: [
                self.folder / f"{number}-{slugify(contender.label)}" / str(index + 1)
                for index in range(len(contender.runs))
            ]
            for number, contender in enumerate(self.record.contenders, 1)
        }

    @cached_property
    def runs(self) -> dict[str, list[Run]]:
        """Each contender's runs, by its label."""
        return {label: list(map(Run, directories)) for label, directories in self.run_directories.items()}

    @property
    def is_finished(self) -> bool:
        return (self.folder / STANDINGS_FILE).exists()

    @property
    def is_paper_study(self) -> bool:
        """Whether the `paper` command created this comparison."""
        return (self.folder / PAPER_MARKER_FILE).exists() or (self.folder / PAPER_SCORES_FILE).exists()

    @cached_property
    def results(self) -> dict[str, ContenderResult]:
        """The result of each contender and of the baseline, by label."""
        path = self.folder / STANDINGS_FILE
        recovery_hint = "Resume the comparison to recreate it"
        if not path.exists():
            raise InputError(f"{path} is missing. {recovery_hint}")
        results = {result.label: result for result in load_record(path, list[ContenderResult], recovery_hint)}
        function_names = [function.name for function in self.record.scoring_functions]
        if not results.keys() >= self.run_directories.keys() or any(
            list(result.scores) != function_names or not result.events.keys() >= set(self.schema.event_names)
            for result in results.values()
        ):
            raise InputError(f"{path} is damaged: it does not match {COMPARISON_FILE}. {recovery_hint}")
        return results

    @property
    def event_names(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.results.values() for name in result.events))

    @property
    def contender_results(self) -> list[ContenderResult]:
        return [self.results[label] for label in self.run_directories]

    @property
    def baseline_results(self) -> list[ContenderResult]:
        return [result for label, result in self.results.items() if label not in self.run_directories]

    @property
    def loopholes(self) -> dict[str, list[str]]:
        """For each fitness function, the events that its champions exploit."""
        loopholes: dict[str, list[str]] = {}
        for contender in self.record.contenders:
            name = contender.fitness.name
            loopholes[name] = sorted({*loopholes.get(name, []), *self.results[contender.label].loopholes})
        return loopholes

    def get_median_run(self, label: str) -> Run:
        """Return the contender's run whose champion has the median score."""
        runs = self.runs[label]
        return runs[self.results[label].median_run_index % len(runs)]

    def get_champion_rewards(self, label: str) -> FloatArray:
        """Return the champions, with shape (search_seed_count, reward_count), normalized if only ratios matter."""
        rewards = np.array([run.champion_vector for run in self.runs[label]])
        return normalize_rewards(rewards) if self.schema.is_scale_invariant else rewards

    def summarize_values(self, name: str, numbers: list[float]) -> dict[str, Value]:
        """Return the median and the range of one reward over the search seeds; for a choice, the most frequent."""
        reward_range = self.schema.default_ranges.get(name)
        if isinstance(reward_range, Categorical):
            return {"median": reward_range.to_value(mode(numbers)), "least": None, "most": None}
        return {"median": median(numbers), "least": min(numbers), "most": max(numbers)}

    def is_real_difference(self, label: str, other_label: str, difference: Estimate) -> bool:
        """Return whether `difference` is significant, corrected for all the differences in the comparison."""
        seed_counts = [len(self.run_directories[name]) for name in (label, other_label) if name in self.run_directories]
        test_count = math.comb(len(self.results), 2) * len(self.record.scoring_functions)
        return is_significant(difference, test_count, self.record.trials, seed_counts)

    def get_table_rows(self) -> dict[str, Rows]:
        """Return each non-empty table, by the name of its file."""
        results = self.results.values()
        point_tables = {function.name: function.points for function in self.record.scoring_functions if function.points}

        def count_failures(result: ContenderResult, name: str, column: str = "failed_trials") -> dict[str, int]:
            return {column: result.count_failures(name)} if isinstance(self.world, ProblemRecord) else {}

        tables = {
            "cross_table": [
                {"champion": result.label, "fitness": name, **asdict(score)} | count_failures(result, name)
                for result in results
                for name, score in result.scores.items()
            ],
            "differences": [
                {"champion": result.label, "minus": other_label, "fitness": name, **asdict(difference)}
                | {"real": self.is_real_difference(result.label, other_label, difference)}
                | count_failures(result, name)
                | count_failures(self.results[other_label], name, "minus_failed_trials")
                for result in results
                for other_label, differences in result.leads.items()
                for name, difference in differences.items()
            ],
            "events": [
                {"champion": result.label, "event": event, **asdict(rate)}
                | {f"points under {name}": rate.mean * points.get(event, 0) for name, points in point_tables.items()}
                for result in results
                for event, rate in result.events.items()
            ],
            "vectors": [
                {"champion": label, "agent": name, **self.summarize_values(name, values)}
                for label in self.runs
                for name, values in zip(self.world.agents, self.get_champion_rewards(label).T.tolist(), strict=True)
            ],
            "curves": [
                {"champion": result.label, "evaluations": evaluation_count, **asdict(score)}
                for result in results
                for evaluation_count, score in result.curve
            ],
        }
        return {name: rows for name, rows in tables.items() if rows}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """cross_table, differences, events, vectors and, where arbiters or searches differ, curves."""
        return {name: pd.DataFrame(rows) for name, rows in self.get_table_rows().items()}

    def save_tables(self) -> None:
        for name, rows in self.get_table_rows().items():
            write_csv(self.folder / f"{name}.csv", rows)


def is_comparison(directory: Path) -> bool:
    return (directory / COMPARISON_FILE).exists()


def open_result(directory: str | PathLike[str]) -> Run | Comparison:
    path = Path(directory)
    return Comparison(path) if is_comparison(path) else Run(path)
