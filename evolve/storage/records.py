"""The schemas of the JSON files, which docs/files.md describes. Field names are JSON keys, in the files' order."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import fields, replace

from evolve.core.limits import MAX_GENERATION_COUNT, MAX_POPULATION_SIZE, MAX_SEED, MAX_TRIAL_COUNT
from evolve.core.ranges import Scale
from evolve.core.statistics import Estimate
from evolve.storage.files import write_atomically
from fitness import Fitness, Points
from sim.support.errors import InputError
from sim.support.files import MEGABYTE, read_text
from sim.support.user_code import CodeReference

FORMAT_VERSION = 2  # format 1 is the same without the fields that have defaults
NAME_PATTERN = r"\A[\w\xa0-\U0010ffff][\w\xa0-\U0010ffff ./-]*\Z"  # \w alone omits combining marks
RESERVED_COLUMNS = ("generation", "score", "sd", "ci95_low", "ci95_high", "trial", "trials", "failed_trials")
MAX_RECORD_BYTES = 256 * MEGABYTE
EQUAL_REWARDS_LABEL = "equal rewards"

Text = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]  # no terminal control characters
Identifier = Annotated[str, Meta(pattern=NAME_PATTERN)]
Seed = Annotated[int, Meta(ge=0, le=MAX_SEED)]
TrialCount = Annotated[int, Meta(ge=1, le=MAX_TRIAL_COUNT)]
GenerationCount = Annotated[int, Meta(ge=1, le=MAX_GENERATION_COUNT)]


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base class of stored data."""


class ProblemRecord(Record, frozen=True):
    baseline: list[float] | None
    timeout: float | None


class WorldRecord(Record, frozen=True):
    """A world or, if `problem` is set, a `Problem`, whose rewards are in `agents` and whose metrics are in `events`."""

    name: Identifier
    source: Text  # a built-in world, gym:ID, or the name of a Python file
    sha256: Identifier | None  # of the Python code
    version: int
    agents: Annotated[list[Identifier], Meta(min_length=1)]
    events: list[Identifier]  # empty until a problem's first calls have named them
    episodic: bool
    problem: ProblemRecord | None = None

    @property
    def is_scale_invariant(self) -> bool:
        return self.problem is None

    @property
    def event_columns(self) -> list[str]:
        """The heading of each event's column. A metric may share its name with a reward or another column."""
        taken_names = {*self.agents, *RESERVED_COLUMNS} if self.problem else set()
        return [f"metric_{event}" if event in taken_names else event for event in self.events]

    @property
    def share_columns(self) -> list[str]:
        return [] if self.problem else [f"share_{agent}" for agent in self.agents]

    @property
    def rate_label(self) -> str:
        return "Metrics" if self.problem else f"Events {self.rate_unit}"

    @property
    def rate_unit(self) -> str:
        if self.problem:
            return "per call"
        return "per episode" if self.episodic else "per 100 steps"


class FitnessRecord(Record, frozen=True):
    name: Text
    points: dict[Identifier, float] | None
    sha256: Identifier | None  # of the Python code


class CodeRecord(Record, frozen=True):
    """A user's arbiter or search."""

    source: Text  # FILE.py:name without a directory, as a hint for the user
    sha256: Identifier


class EvaluatorRecord(Record, frozen=True):
    """The fields of a `RunRecord` that determine the event rates."""

    packages: dict[Text, Text]
    world: WorldRecord
    arbiter: Text
    settings: dict[Identifier, int | float]
    learning: dict[Identifier, int | float]
    arbiter_version: int = 1
    arbiter_code: CodeRecord | None = None


class StoppingRule(Record, frozen=True):
    target: float | None = None
    plateau: Annotated[int, Meta(ge=3)] | None = None  # generations


class RunRecord(Record, frozen=True):
    """run.json: everything that determines a run's results."""

    format: int
    packages: dict[Text, Text]
    seed: Seed
    world: WorldRecord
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

    def with_lowest_format(self) -> RunRecord:
        """Return this record with the lowest format that can hold it, so that older releases can read it."""
        stored_keys = msgspec.to_builtins(self)
        has_optional_field = any(field.encode_name in stored_keys for field in fields(self) if not field.required)
        has_positive_rewards = all(low > 0 for low, _ in self.bounds.values())
        is_format_1 = has_positive_rewards and not has_optional_field and not self.world.problem
        return replace(self, format=1 if is_format_1 else FORMAT_VERSION)


class Score(Record, frozen=True):
    """One reward vector's results on held-out trials."""

    rewards: dict[Identifier, float]
    score: float
    sd: float | None
    ci95: tuple[float | None, float | None]
    trials: int
    events: dict[Identifier, float]
    shares: dict[Identifier, float]
    failed_trials: int = 0  # of `trials`; the other fields describe the rest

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
    loopholes: list[Identifier]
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
    sweep: tuple[Identifier, list[float]] | None
    time_limit: float | None  # of each run


class ContenderResult(Record, frozen=True):
    """An entry of standings.json: a contender's champions, or the baseline, on the comparison's trials."""

    label: Text
    scores: dict[Text, Estimate]  # by scoring function
    events: dict[Identifier, Estimate]
    leads: dict[Text, dict[Text, Estimate]]  # by the label of each later entry, then by scoring function
    loopholes: list[Identifier]
    verdict: Text
    median_run_index: int = msgspec.field(name="typical")
    curve: list[tuple[int, Estimate]]  # evaluation count, and the held-out score of the search's choice at that count
    failed_trials: int = 0  # over all of the contender's champions


class _FormatHeader(Struct):
    format: int = FORMAT_VERSION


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
        return msgspec.json.decode(text, type=record_type)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. {recovery_hint}".rstrip()) from None
