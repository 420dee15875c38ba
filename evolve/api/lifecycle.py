"""What runs, comparisons and audits share: each is a record in a locked directory, which is completed in steps."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from evolve.api.context import count_call_workers, open_executor, open_run_context, select_output_directory
from evolve.api.interruption import add_history_hint, add_resume_hint
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.executor import Executor
from evolve.experiment.runner import Callback, RunContext
from evolve.experiment.spec import ComparisonSpec, RunSpec
from evolve.inputs.config import refuse_problem_options
from evolve.inputs.trusted_code import TrustedCode, collect_code, load_trusted_code
from evolve.storage.files import lock_directory, require_unused_directory
from evolve.storage.identity import RECORD_FILES, ExperimentRecord, is_same_experiment, list_fitnesses, list_runs
from evolve.storage.records import ComparisonRecord, WorldRecord, load_record, save_record
from fitness import Fitness
from sim.support.errors import InputError
lazy from evolve.inputs.stored_problem import adopt_corrections, require_same_problem


class ExperimentSpec(Protocol):
    @property
    def record(self) -> ExperimentRecord: ...

    @property
    def searches(self) -> Sequence[RunSpec]:
        """A run of each contender, or the only search."""

    @property
    def fitnesses(self) -> Sequence[Fitness]:
        """The functions under which a call must have a score."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A locked directory with its stored record, and the means to complete it.

    Attributes:
        options: Those of the command, which `resume` must repeat where they name code or workers.
        operands: The command's other choices of fitness functions.
    """

    directory: Path
    record: ExperimentRecord
    code: TrustedCode
    executor: Executor
    options: Mapping[str, Any]
    callback: Callback | None
    operands: Sequence[object] = ()

    @contextmanager
    def add_hints(self) -> Iterator[None]:
        """Add the command that continues the work to any exception."""
        with (
            add_resume_hint(self.directory, self.options, self.operands),
            add_history_hint(self.directory, list_runs(self.record)[0], self.options),
        ):
            yield

    @contextmanager
    def open_context(
        self,
        evaluator: Evaluator,
        fitnesses: Sequence[Fitness],
        total_cost: int,
        plan_lines: Iterable[str] = (),
        has_own_calls: bool = True,
    ) -> Iterator[RunContext]:
        """Print `plan_lines`, show progress, and start the workers."""
        for line in () if self.options.get("quiet") else plan_lines:
            print(line, file=sys.stderr, flush=True)
        with open_run_context(
            self.options,
            self.executor,
            evaluator,
            directory=self.directory,
            stored_digest=list_runs(self.record)[0].world.sha256 if has_own_calls else None,
            fitnesses=fitnesses,
            total_cost=total_cost,
        ) as context:
            time_limit = getattr(self.record, "time_limit", self.options.get("time_limit"))  # a run does not store it
            yield replace(context, time_limit=time_limit, callback=self.callback)


def validate_evaluators(spec: ExperimentSpec) -> None:
    for evaluator in {search.evaluator.name: search.evaluator for search in spec.searches}.values():
        evaluator.validate()


def find_stored_record[T: ExperimentRecord](record_type: type[T], options: Mapping[str, Any]) -> T | None:
    """Return the record in `out`, or None if `out` is unused. Raise InputError if it holds anything else."""
    if "out" not in options:
        return None
    path = Path(options["out"], RECORD_FILES[record_type])
    if path.exists():
        return load_record(path, record_type)
    require_unused_directory(path.parent)
    return None


def require_same_experiment[T: ExperimentRecord](
    directory: Path, stored: T, requested: T, ignored_fields: Sequence[str] = ()
) -> None:
    if not is_same_experiment(stored, requested, ignored_fields):
        kind = Path(RECORD_FILES[type(stored)]).stem
        raise InputError(f"{directory} holds a different {kind}: give --out a new directory")


@contextmanager
def create_directory(record: ExperimentRecord, label: str, options: Mapping[str, Any]) -> Iterator[Path]:
    """Save `record` in `out`, or else in a new directory under runs/, and keep that locked."""
    directory = select_output_directory(options.get("out"), label)
    with lock_directory(directory):
        require_unused_directory(directory)
        save_record(directory / RECORD_FILES[type(record)], record)
        yield directory


@contextmanager
def start_experiment[S: ExperimentSpec](
    create_spec: Callable[[Any, Executor, int], S],
    get_label: Callable[[S], str],
    stored: ExperimentRecord | None,
    options: Mapping[str, Any],
    callback: Callback | None,
    operands: Sequence[object] = (),
) -> Iterator[tuple[Experiment, S]]:
    """Validate the experiment that `options` describe, and store it unless `out` already holds it as `stored`.

    `create_spec` receives the options, the executor and the number of workers for a problem's calls.
    """
    with open_executor(options) as executor, ExitStack() as stack:
        seed = (
            {"seed": (stored if isinstance(stored, ComparisonRecord) else list_runs(stored)[0]).seed} if stored else {}
        )
        spec = create_spec({**seed, **options}, executor, count_call_workers(options, executor))
        validate_evaluators(spec)
        record, code = spec.record, collect_code(spec.searches, spec.fitnesses)
        if stored is None:
            directory = stack.enter_context(create_directory(record, get_label(spec), options))
        else:
            directory = Path(options["out"])
            stack.enter_context(lock_directory(directory))
            record = adopt_corrections(stored, directory, code)
            # The default window depends on the machine.
            ignored_fields = [] if "window" in options else ["window"]
            if isinstance(spec, ComparisonSpec) and not spec.existing_runs:
                ignored_fields.append("seed")  # format 1 derived the runs' seeds in another way
            require_same_experiment(directory, record, spec.record, ignored_fields)
        yield (
            Experiment(
                directory=directory,
                record=record,
                code=code,
                executor=executor,
                options=options,
                callback=callback,
                operands=operands,
            ),
            spec,
        )


@contextmanager
def resume_experiment(
    directory: Path,
    stored: ExperimentRecord,
    options: Mapping[str, Any],
    callback: Callback | None,
    journal_directory: Path | None = None,
) -> Iterator[Experiment]:
    """Lock `directory`, and pair its record with the code that `options` name."""
    runs = list_runs(stored)
    if isinstance(runs[0].world, WorldRecord):
        if "problem" in options:
            raise InputError(f"problem does not apply to {directory}, which is in a world")
        refuse_problem_options(options)
    code = load_trusted_code(runs[0].world, options, options.get("fitness", []), must_match=True)
    code.require_stored_components(runs)
    with lock_directory(directory), open_executor(options) as executor:
        record = adopt_corrections(stored, directory, code)
        code.require_stored_fitnesses(list_fitnesses(record))
        for run in list_runs(record):
            with add_history_hint(directory, run, options):
                require_same_problem(code.source, run, journal_directory or directory)
        yield Experiment(
            directory=directory, record=record, code=code, executor=executor, options=options, callback=callback
        )
