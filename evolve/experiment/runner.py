"""The run loop. A new run and a resumed run differ only in the generations that the log already has."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from evolve.core.arrays import drop_failures
from evolve.core.progress import Progress
from evolve.core.seeds import SeedStream, derive_call_seed
from evolve.evaluation.batches import BatchEvaluator, CallBatches, SimulationBatches
from evolve.evaluation.executor import Executor
from evolve.experiment.champion import estimate_selection_cost, select_champion
from evolve.experiment.exploit_check import ExploitCheck, skip_exploit_check
from evolve.experiment.generations import run_generations
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.storage.candidate_log import Generation
from evolve.storage.run import Run, RunResult, save_run_result

if TYPE_CHECKING:  # a dataclass would resolve a lazy import
    from evolve.calls.pool import CallPool

type Callback = Callable[[Generation], object]


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """How a run is executed and observed."""

    executor: Executor
    pool: CallPool | None = None  # for a problem
    progress: Progress = field(default_factory=Progress)
    time_limit: float | None = None  # seconds after which no generation starts
    callback: Callback | None = None  # receives each stored generation, and returns True to stop the search
    status_prefix: str = ""
    check_exploits: ExploitCheck = skip_exploit_check

    def create_batch_evaluator(self, seed: int) -> BatchEvaluator:
        if self.pool:
            return CallBatches(pool=self.pool, seed=seed, progress=self.progress)
        return SimulationBatches(executor=self.executor, seed=seed, progress=self.progress)


def estimate_run_cost(spec: RunSpec) -> int:
    return spec.evaluator.estimate_cost(spec.generation_count, spec.population_size) + estimate_selection_cost(spec)


def _describe_generation(generation: Generation, generation_count: int) -> str:
    scores = drop_failures(generation.scores)
    parts = [f"best {scores.max():.2f}", f"mean {scores.mean():.2f}"] if len(scores) else []
    if failure_count := len(generation.scores) - len(scores):
        parts.append(f"{failure_count} failed")
    return f"generation {generation.number}/{generation_count}: {', '.join(parts)}"


def run_search(
    spec: RunSpec, context: RunContext, logged: Iterable[Generation], store_generation: Callable[[Generation], None]
) -> SearchLoop:
    """Restore the search from the `logged` generations, and run its remaining generations."""
    loop = SearchLoop(spec)
    for generation in logged:
        loop.tell(generation)
    progress = context.progress
    progress.skip(spec.evaluator.estimate_cost(loop.generation_count, spec.population_size))

    deadline = time.monotonic() + (math.inf if context.time_limit is None else context.time_limit)
    batches = context.create_batch_evaluator(spec.evaluation.seed)
    with closing(run_generations(loop, batches, is_overdue=lambda: time.monotonic() > deadline)) as generations:
        for generation in generations:
            store_generation(generation)
            progress.set_status(context.status_prefix + _describe_generation(generation, spec.generation_count))
            reply = context.callback(generation) if context.callback else None
            if reply is True or reply is np.True_:
                break
    progress.skip(spec.evaluator.estimate_cost(spec.generation_count - loop.generation_count, spec.population_size))
    return loop


def complete_search(run: Run, spec: RunSpec, context: RunContext) -> SearchLoop:
    """Run and store the generations that `run` lacks. The caller has locked its directory."""

    def is_unaffected_by_outage(generation: Generation) -> bool:
        if context.pool is None:
            return True
        seed = derive_call_seed(spec.evaluation.seed, SeedStream.GENERATION, generation.number)
        failed_vectors = generation.rewards[np.isnan(generation.scores)]
        return not any(context.pool.will_repeat(seed, run.schema.to_values(vector)) for vector in failed_vectors)

    return run_search(spec, context, run.log.recover(is_unaffected_by_outage), run.log.append)


def run_selection(loop: SearchLoop, context: RunContext, generations: Iterable[Generation]) -> RunResult:
    """Select the champion of the finished `loop`, which logged `generations`."""
    calls = list(generations) if loop.spec.evaluator.schema.terms else []
    batches = context.create_batch_evaluator(loop.spec.evaluation.seed)
    return select_champion(
        batches,
        loop,
        lambda fitness, champion, references: context.check_exploits(fitness, champion, references, calls),
    )


def complete_selection(run: Run, loop: SearchLoop, context: RunContext) -> Run:
    """Select and store the champion of the finished `loop`, unless `run` already has it."""
    spec = loop.spec
    if run.has_champion and run.load_champion().generations == loop.generation_count:
        context.progress.skip(estimate_selection_cost(spec))
    else:
        save_run_result(run, run_selection(loop, context, run.log))
    return Run(run.folder)


def complete_run(run: Run, spec: RunSpec, context: RunContext) -> Run:
    """Do whatever remains of `run`, whose directory the caller has locked."""
    return complete_selection(run, complete_search(run, spec, context), context)
