"""Reading and writing a run directory."""

import logging
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

lazy import pandas as pd

from evolve.core.arrays import FloatArray
from evolve.core.outcome import NamedRates, tabulate_metrics
from evolve.core.ranges import Value
from evolve.core.schema import Schema
from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.storage.call_journal import JOURNAL_FILE, create_call_key, read_calls
from evolve.storage.candidate_log import open_candidate_log
from evolve.storage.files import require_unused_directory, write_csv
from evolve.storage.records import BoundProbe, Champion, RunRecord, load_record, save_record
from evolve.storage.result import StoredResult
from sim.support.errors import InputError
from sim.support.files import add_path_to_os_errors

logger = logging.getLogger(__name__)

RUN_FILE = "run.json"
CANDIDATES_FILE = "candidates.csv"
RACE_FILE = "race.csv"
FRONT_FILE = "front.csv"
BOUNDS_FILE = "bounds.json"
CHAMPION_FILE = "champion.json"
COMPARISON_FILE = "comparison.json"
AUDIT_FILE = "audit.json"


@dataclass(frozen=True, kw_only=True)
class RaceResult:
    """The entrants of a race, with the winner first. `mean_scores` selected the winner, so they are biased upwards."""

    rewards: FloatArray
    trial_counts: list[int]
    mean_scores: list[float | None]  # None if there was no trial
    failure_counts: list[int]


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """What a run produces after its last generation."""

    champion: Champion
    race: RaceResult
    bound_probes: list[BoundProbe]


class Run(StoredResult):
    """A stored run.

    Args:
        folder: The run directory.

    Attributes:
        folder: The run directory.
        record: The contents of run.json.
        log: The generations in candidates.csv.

    Raises:
        InputError: If `folder` is not a run directory, or its record is damaged or has a newer format.
    """

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        if (self.folder / COMPARISON_FILE).exists():
            example = min(self.folder.glob("*/1"), default=self.folder / "1-NAME/1")
            raise InputError(f"{self.folder} is a comparison: name one of its runs, such as {example}")
        if (self.folder / AUDIT_FILE).exists():
            raise InputError(f"{self.folder} is an audit: resume it to rewrite its report, or name one of its searches")
        self.record = load_record(self.folder / RUN_FILE, RunRecord)
        self.world = self.record.world
        self.schema = self.world.schema
        self.log = open_candidate_log(self.folder / CANDIDATES_FILE, self.record)

    @property
    def has_champion(self) -> bool:
        return (self.folder / CHAMPION_FILE).exists()

    @property
    def is_finished(self) -> bool:
        """Whether it has a champion, and no generation after that champion's."""
        return self.has_champion and self.log.read_last_generation_number() <= self.load_champion().generations

    @cached_property
    def champion(self) -> Champion:
        """The winner of the race, scored on trials that took no part in selecting it."""
        champion = self.load_champion()
        if self.log.read_last_generation_number() > champion.generations:
            logger.warning("%s has generations after its champion's: resume it to select a new one.", self.folder)
        return champion

    def load_champion(self) -> Champion:
        """Read champion.json, without checking that it belongs to the last generation."""
        path = self.folder / CHAMPION_FILE
        if not self.has_champion:
            raise InputError(f"{path} is missing: resume the run to finish it")
        recovery_hint = "Delete it, and resume the run"
        champion = load_record(path, Champion, recovery_hint)
        schema = self.schema
        has_events = not schema.event_names or tuple(champion.events) == schema.event_names
        if tuple(champion.rewards) != schema.reward_names or not has_events:
            raise InputError(f"{path} is damaged: it does not match {RUN_FILE}. {recovery_hint}")
        return champion

    @property
    def champion_vector(self) -> FloatArray:
        return self.schema.to_vector(self.champion.rewards)

    @property
    def journal_directory(self) -> Path:
        """The directory of a problem's calls. The runs of a comparison or an audit share its journal."""
        owner = self.folder.resolve().parent.parent
        is_part = any((owner / name).exists() for name in (COMPARISON_FILE, AUDIT_FILE))
        return owner if is_part and not (self.folder / JOURNAL_FILE).exists() else self.folder

    @property
    def calls(self) -> pd.DataFrame:
        """A row for each call of a problem: its rewards, metrics, `call seed`, `call error` and `call directory`."""
        directory = self.journal_directory
        rows = [
            call.rewards
            | {self.schema.to_event_column(name): value for name, value in call.metrics.items()}
            | {"call seed": call.seed, "call error": call.error}
            | {"call directory": directory / call.directory if call.directory else None}
            for call in read_calls(directory)
        ]
        return pd.DataFrame(rows)

    def list_measurements(self) -> list[NamedRates]:
        """Return the results of the calls within a problem's budget, or those in the log if it has no journal."""
        metrics = [call.metrics for call in read_calls(self.journal_directory) if not call.is_extra]
        return [tabulate_metrics(metrics)] if metrics else list(self.log)

    @property
    def champion_directories(self) -> list[Path]:
        """The directory of each successful held-out call of a problem's champion that printed or saved anything."""
        directory = self.journal_directory
        calls = {call.key: call for call in read_calls(directory) if call.directory and not call.error}
        seeds = (
            derive_call_seed(self.record.seed, SeedStream.HELD_OUT, index) for index in range(self.champion.trials)
        )
        keys = (create_call_key(seed, self.champion.rewards) for seed in seeds) if calls else ()
        return [directory / calls[key].directory for key in keys if key in calls]

    @property
    def bound_probes(self) -> list[BoundProbe]:
        """The champion's rewards that ended on a bound, and that score better beyond it."""
        path = self.folder / BOUNDS_FILE
        return load_record(path, list[BoundProbe]) if path.exists() else []

    @property
    def candidates(self) -> pd.DataFrame:
        """One row for each candidate of each complete generation."""
        log = self.log
        rows = (row for generation in log for row in log.list_rows(generation))
        return pd.DataFrame(rows, columns=log.list_columns(log.event_names))

    @property
    def front(self) -> pd.DataFrame:
        """After a multi-objective search: the vectors on the Pareto front, and their objectives on held-out trials."""
        return pd.DataFrame(_list_front_rows(self.champion, self.schema))


def _list_front_rows(champion: Champion, schema: Schema) -> list[dict[str, Value]]:
    rows = []
    for member, objectives in zip(champion.front, champion.front_objectives, strict=False):
        row = dict(member.rewards)
        for name, estimate in objectives.items():
            row |= {name: estimate.mean, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        rows.append(row | {schema.to_event_column(name): rate for name, rate in member.events.items()})
    return rows


def create_run(directory: Path, record: RunRecord) -> Run:
    """Write the record and an empty log to `directory`, which the caller has locked."""
    require_unused_directory(directory)
    save_record(directory / RUN_FILE, record)
    run = Run(directory)
    run.log.create()
    return run


def _save_champion(directory: Path, champion: Champion, bound_probes: list[BoundProbe]) -> None:
    if bound_probes:
        save_record(directory / BOUNDS_FILE, bound_probes)
    else:
        (directory / BOUNDS_FILE).unlink(missing_ok=True)
    # Written last, because its presence marks the run as complete.
    save_record(directory / CHAMPION_FILE, champion)


def save_run_result(run: Run, result: RunResult) -> None:
    race = result.race
    race_rows = [
        run.schema.to_values(rewards) | {"race trials": trial_count, "race mean": mean}
        for rewards, trial_count, mean in zip(race.rewards, race.trial_counts, race.mean_scores, strict=True)
    ]
    if any(race.failure_counts):
        race_rows = [row | {"race failures": count} for row, count in zip(race_rows, race.failure_counts, strict=True)]
    write_csv(run.folder / RACE_FILE, race_rows)
    if front_rows := _list_front_rows(result.champion, run.schema):
        write_csv(run.folder / FRONT_FILE, front_rows)
    _save_champion(run.folder, result.champion, result.bound_probes)


def copy_run_results(source: Run, destination: Run) -> None:
    with add_path_to_os_errors(destination.folder):
        shutil.copyfile(source.log.path, destination.log.path)
    _save_champion(destination.folder, source.champion, source.bound_probes)
