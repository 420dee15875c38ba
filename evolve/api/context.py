"""The resources that commands share: workers, a progress display and an output directory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from evolve.core.progress import show_progress
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.evaluator import Evaluator
from evolve.evaluation.executor import Executor, create_executor
from evolve.inputs.options import ExecutionOptions
from evolve.storage.files import create_output_directory
lazy from evolve.evaluation.call_executor import open_call_executor


def open_executor(options: ExecutionOptions) -> AbstractContextManager[Executor]:
    return create_executor(options.get("jobs"), options.get("scheduler"))


def attach_workers(
    executor: Executor, evaluator: Evaluator, directory: Path | None
) -> AbstractContextManager[Executor]:
    """Return the executor for `evaluator`. A problem's has worker processes, and its journal in `directory`."""
    return open_call_executor(executor, directory) if evaluator.is_expensive else nullcontext(executor)


@contextmanager
def open_batch_evaluator(
    options: ExecutionOptions, evaluator: Evaluator, seed: int, total_cost: int
) -> Iterator[BatchEvaluator]:
    with (
        open_executor(options) as base_executor,
        attach_workers(base_executor, evaluator, None) as executor,
        show_progress(total_cost, options.get("quiet", False)) as progress,
    ):
        yield BatchEvaluator(executor=executor, seed=seed, progress=progress)


def select_output_directory(out: str | Path | None, label: str) -> Path:
    """Return `out`, or else create a directory under runs/."""
    return create_output_directory(label) if out is None else Path(out)
