"""Whether two records describe the same experiment. Whether the code still behaves alike is verified apart."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from evolve.storage.audit_records import AuditRecord
from evolve.storage.records import (
    FORMAT_VERSION,
    ComparisonRecord,
    FitnessRecord,
    ProblemRecord,
    RunRecord,
    SubjectRecord,
)
from evolve.storage.run import AUDIT_FILE, COMPARISON_FILE, RUN_FILE

ExperimentRecord = RunRecord | ComparisonRecord | AuditRecord
RECORD_FILES: dict[type, str] = {RunRecord: RUN_FILE, ComparisonRecord: COMPARISON_FILE, AuditRecord: AUDIT_FILE}


def list_runs(record: ExperimentRecord) -> list[RunRecord]:
    """Return the record of the first run of each contender, or of the only search."""
    if isinstance(record, ComparisonRecord):
        return [contender.runs[0] for contender in record.contenders]
    return [record.search if isinstance(record, AuditRecord) else record]


def list_fitnesses(record: ExperimentRecord) -> list[FitnessRecord]:
    """Return each fitness function, objective and truth."""
    fitnesses = [fitness for run in list_runs(record) for fitness in (run.fitness, *run.objectives)]
    if isinstance(record, ComparisonRecord):
        return [*record.scoring_functions, *fitnesses]
    return [*fitnesses, record.truth] if isinstance(record, AuditRecord) and record.truth else fitnesses


def map_runs[T: ExperimentRecord](record: T, convert: Callable[[RunRecord], RunRecord]) -> T:
    """Return `record` in the present format, with each run's record converted."""
    if isinstance(record, ComparisonRecord):
        contenders = [
            replace(contender, runs=[map_runs(run, convert) for run in contender.runs])
            for contender in record.contenders
        ]
        return replace(record, format=FORMAT_VERSION, contenders=contenders)
    if isinstance(record, AuditRecord):
        return replace(record, format=FORMAT_VERSION, search=map_runs(record.search, convert))
    return replace(convert(record), format=FORMAT_VERSION)  # type: ignore[return-value]


def map_fitnesses[T: ExperimentRecord](record: T, convert: Callable[[FitnessRecord], FitnessRecord]) -> T:
    """Return `record` with each fitness function, objective and truth converted."""
    record = map_runs(
        record, lambda run: replace(run, fitness=convert(run.fitness), objectives=list(map(convert, run.objectives)))
    )
    if isinstance(record, ComparisonRecord):
        return replace(record, scoring_functions=list(map(convert, record.scoring_functions)))
    if isinstance(record, AuditRecord) and record.truth:
        return replace(record, truth=convert(record.truth))
    return record


def _strip_subject(subject: SubjectRecord) -> SubjectRecord:
    subject = replace(subject, source="" if subject.sha256 else subject.source, sha256="")
    if isinstance(subject, ProblemRecord):
        return replace(subject, name="", ranges={}, points={}, terms={})
    return subject


def is_same_subject(first: SubjectRecord, second: SubjectRecord) -> bool:
    return _strip_subject(first) == _strip_subject(second)


def is_same_experiment[T: ExperimentRecord](first: T, second: T, ignored_fields: Collection[str] = ()) -> bool:
    """Compare all but the versions of packages, the file names and hashes of code, and `ignored_fields` of each run."""

    def strip_run(run: RunRecord) -> RunRecord:
        fields = ("packages", "paths", "arbiter_code", "search_code", *ignored_fields)
        return replace(run, world=_strip_subject(run.world), **dict.fromkeys(fields))

    def strip_record(record: T) -> T:
        return map_fitnesses(map_runs(record, strip_run), lambda fitness: replace(fitness, sha256=None))

    return strip_record(first) == strip_record(second)


def is_same_search(first: RunRecord, second: RunRecord) -> bool:
    """As `is_same_experiment`, for a search of an audit, which names some functions itself."""
    first, second = (replace(run, fitness=replace(run.fitness, name="")) for run in (first, second))
    return is_same_experiment(first, second)
