"""The schemas of the JSON files, which docs/files.md describes. Field names are JSON keys, in the files' order."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from evolve.core.limits import MAX_GENERATION_COUNT, MAX_POPULATION_SIZE, MAX_SEED, MAX_TRIAL_COUNT
from evolve.core.ranges import Categorical, Integer, Range, Scale, Value
from evolve.core.schema import Schema
from evolve.core.statistics import Estimate
from evolve.storage.migration import migrate_record
from fitness import Fitness, Points
from sim.support.errors import InputError
from sim.support.files import MEGABYTE, read_text, write_atomically
from sim.support.user_code import CodeReference

FORMAT_VERSION = 3  # `migration.py` has the differences between the formats
NAME_PATTERN = r"\A[\w\xa0-\U0010ffff][\w\xa0-\U0010ffff ./-]*\Z"  # \w alone omits combining marks
MAX_RECORD_BYTES = 256 * MEGABYTE
EQUAL_REWARDS_LABEL = "equal rewards"

Text = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]  # no terminal control characters
Identifier = Annotated[str, Meta(pattern=NAME_PATTERN)]
Seed = Annotated[int, Meta(ge=0, le=MAX_SEED)]
TrialCount = Annotated[int, Meta(ge=1, le=MAX_TRIAL_COUNT)]
GenerationCount = Annotated[int, Meta(ge=1, le=MAX_GENERATION_COUNT)]


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base class of stored data."""


class WorldRecord(Record, frozen=True, tag_field="kind", tag="world"):
    name: Identifier
    source: Text  # a built-in world, gym:ID, or the name of a Python file
    sha256: Identifier | None  # of the Python code
    version: int
    agents: Annotated[list[Identifier], Meta(min_length=1)]
    events: Annotated[list[Identifier], Meta(min_length=1)]
    episodic: bool

    @property
    def schema(self) -> Schema:
        """The part of the world's schema that tables and figures need."""
        return Schema(
            name=self.name,
            reward_names=tuple(self.agents),
            event_names=tuple(self.events),
            rate_unit=get_rate_unit(self.episodic),
        )


class RangeRecord(Record, frozen=True):
    """What a problem declares for one reward."""

    low: float
    high: float
    scale: Scale
    is_integer: bool = False
    choices: list[Value] = []

    @classmethod
    def from_range(cls, reward_range: Range) -> RangeRecord:
        choices = list(reward_range.choices) if isinstance(reward_range, Categorical) else []
        low, high = float(reward_range.low), float(reward_range.high)
        return cls(low, high, reward_range.scale, isinstance(reward_range, Integer), choices)

    def to_range(self) -> Range:
        if self.choices:
            return Categorical(self.choices)
        return (Integer if self.is_integer else Range)(self.low, self.high, self.scale)


class ProblemRecord(Record, frozen=True, tag_field="kind", tag="problem"):
    name: Text
    source: Text  # the name of its file
    sha256: Identifier  # of its file's code, or of the object
    agents: Annotated[list[Identifier], Meta(min_length=1)]  # the names of its rewards
    ranges: dict[Identifier, RangeRecord]  # empty in format 2
    points: dict[Text, float]
    baseline: list[Value] | None
    timeout: float | None
    terms: dict[Identifier, Text] = {}

    @property
    def schema(self) -> Schema:
        return Schema(
            name="problem",
            reward_names=tuple(self.agents),
            default_points=self.points,
            default_ranges={name: record.to_range() for name, record in self.ranges.items()},
            rate_unit="per call",
            allows_negative_rewards=True,
            is_scale_invariant=False,
            named_rewards={"baseline": self.baseline} if self.baseline else {},
            terms=self.terms,
        )


type SubjectRecord = WorldRecord | ProblemRecord


class FitnessRecord(Record, frozen=True):
    name: Text
    points: dict[Text, float] | None
    sha256: Identifier | None  # of the Python code


class CodeRecord(Record, frozen=True):
    """A user's arbiter or search."""

    source: Text  # FILE.py:name without a directory, as a hint for the user
    sha256: Identifier


class StoppingRule(Record, frozen=True):
    target: float | None = None
    plateau: Annotated[int, Meta(ge=3)] | None = None  # generations


class HistoryRecord(Record, frozen=True):
    """Earlier results that guide a search. A failed evaluation has no scores."""

    sources: list[Text]
    notes: list[Text]  # for each source, what was used and what was skipped
    rewards: list[list[float]]
    scores: list[list[float] | None]  # under the fitness, or under each objective


class RunRecord(Record, frozen=True):
    """run.json: everything that determines a run's results."""

    format: int
    packages: dict[Text, Text]
    seed: Seed
    world: SubjectRecord
    arbiter: Text
    settings: dict[Identifier, int | float]
    learning: dict[Identifier, int | float]
    fitness: FitnessRecord
    search: Identifier
    generations: GenerationCount
    population: Annotated[int, Meta(ge=2, le=MAX_POPULATION_SIZE)]
    trials: TrialCount
    objectives: list[FitnessRecord]
    bounds: dict[Identifier, tuple[float, float]]
    starts: list[list[float]]
    scales: dict[Identifier, Scale] = {}  # where they differ from the default for the bounds
    budget: int | None = None
    stopping: StoppingRule | None = None
    arbiter_version: int = 1
    arbiter_code: CodeRecord | None = None
    search_code: CodeRecord | None = None
    window: Annotated[int, Meta(ge=2)] | None = None  # the most calls in flight, if that exceeds the population
    held_out_budget: int | None = None  # the calls that the published vectors divide, if `trials` is only a minimum
    failure_score: float | None = None
    history: HistoryRecord | None = None
    paths: dict[Text, Text] = {}  # by file name: its path from the working directory, where that differs


class Score(Record, frozen=True):
    """One reward vector's results on held-out trials."""

    rewards: dict[Identifier, Value]
    score: float
    sd: float | None
    ci95: tuple[float | None, float | None]
    trials: int
    events: dict[Text, float]  # a metric's mean is over the calls that measured it
    shares: dict[Identifier, float]
    failed_trials: int = 0  # of `trials`
    failure_score: float | None = None  # at which each of those counts. In format 2 they were left out

    @property
    def estimate(self) -> Estimate:
        low, high = self.ci95
        return Estimate(mean=self.score, low=low, high=high)


class Champion(Score, frozen=True, kw_only=True):
    """champion.json: the winner of a run's race."""

    generations: GenerationCount
    evaluations: int  # in the search and the race
    beside: dict[Text, Score]  # the baseline and equal rewards, on the same trials
    leads: dict[Text, Estimate]  # the champion's score minus each of those
    loopholes: list[Text]
    verdict: Text
    in_model: Estimate | None  # if `score` is from a real environment: the score in the model that was searched
    front: list[Score]
    front_objectives: list[dict[Text, Estimate]]

    @property
    def baselines(self) -> dict[str, Score]:
        """The entries of `beside` other than equal rewards."""
        return {label: score for label, score in self.beside.items() if label != EQUAL_REWARDS_LABEL}


class BoundProbe(Record, frozen=True):
    """An entry of bounds.json: the gain from moving one of the champion's rewards past its bound."""

    name: Identifier
    bound: float
    reward: float
    gain: Estimate


class Contender(Record, frozen=True):
    """The runs of a comparison that differ only in their seed."""

    label: Text
    runs: Annotated[list[RunRecord], Meta(min_length=1)]

    @property
    def fitness(self) -> FitnessRecord:
        return self.runs[0].fitness


class ComparisonRecord(Record, frozen=True):
    """comparison.json: everything that determines a comparison's results."""

    format: int
    seed: Seed
    trials: TrialCount
    scoring_functions: Annotated[list[FitnessRecord], Meta(min_length=1)] = msgspec.field(name="judges")
    contenders: Annotated[list[Contender], Meta(min_length=1)]
    sweep: tuple[Text, list[float]] | None
    time_limit: float | None  # of each run


class ContenderResult(Record, frozen=True):
    """An entry of standings.json: a contender's champions, or the baseline, on the comparison's trials."""

    label: Text
    scores: dict[Text, Estimate]  # by scoring function
    events: dict[Text, Estimate]
    leads: dict[Text, dict[Text, Estimate]]  # by the label of each later entry, then by scoring function
    loopholes: list[Text]
    verdict: Text
    median_run_index: int = msgspec.field(name="typical")
    curve: list[tuple[int, Estimate]]  # evaluation count, and the held-out score of the search's choice at that count
    failed_trials: int = 0  # over all of the contender's champions
    failure_scores: dict[Text, float] = {}  # by scoring function: the score at which a failed call counts
    failed_trials_by_function: dict[Text, int] = {}

    def count_failures(self, function_name: str) -> int:
        return self.failed_trials_by_function.get(function_name, self.failed_trials)


class _FormatHeader(Struct):
    format: int = FORMAT_VERSION


def get_rate_unit(is_episodic: bool) -> str:
    return "per episode" if is_episodic else "per 100 steps"


def create_code_record(reference: CodeReference, name: str, sha256: str) -> CodeRecord:
    return CodeRecord(source=reference.name if reference.source else f"{name}.py", sha256=sha256)


def create_fitness_record(fitness: Fitness) -> FitnessRecord:
    if isinstance(fitness, Points):
        points = {event: float(value) for event, value in fitness.points.items()}
        return FitnessRecord(name=fitness.name, points=points, sha256=None)
    return FitnessRecord(name=fitness.name, points=None, sha256=fitness.digest)


def encode_json(record: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n"


def require_storable(records: Iterable[RunRecord], copy_count: int = 1) -> None:
    """Raise `InputError` if a file with `copy_count` copies of `records` would be too large to load."""
    # Each line is indented further inside a comparison's record.
    size = copy_count * sum(len(text) + 8 * text.count(b"\n") + 20 for text in map(encode_json, records))
    if size > 0.99 * MAX_RECORD_BYTES:
        raise InputError(
            f"the record would take {size // MEGABYTE:,} MB, and the limit is {MAX_RECORD_BYTES // MEGABYTE} MB: "
            "use fewer start vectors, repeats or contenders"
        )


def save_record(path: Path, record: object) -> None:
    write_atomically(path, encode_json(record))


def load_record[T](path: Path, record_type: type[T], recovery_hint: str = "") -> T:
    text = read_text(path, MAX_RECORD_BYTES)
    try:
        if text.lstrip().startswith("{"):
            version = msgspec.json.decode(text, type=_FormatHeader).format
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade reward-evolve"
                )
            if version < FORMAT_VERSION:
                return msgspec.convert(migrate_record(msgspec.json.decode(text)), record_type)
        return msgspec.json.decode(text, type=record_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. {recovery_hint}".rstrip()) from None
