"""Running the remaining generations of a search: in turn for simulations, and overlapping for calls."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from typing import NamedTuple

from evolve.core.arrays import FloatArray
from evolve.core.outcome import tabulate_metrics
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import BatchEvaluator, CallBatches, SimulationBatches
from evolve.experiment.race import MIN_ROUND_TRIAL_COUNT
from evolve.experiment.search_loop import SearchLoop
from evolve.storage.call_journal import CallRecord
from evolve.storage.candidate_log import Generation


class _PendingGeneration(NamedTuple):
    number: int
    rewards: FloatArray
    futures: list[Future[CallRecord]]


def _list_remaining_numbers(loop: SearchLoop) -> range:
    return range(loop.generation_count + 1, loop.spec.generation_count + 1)


def _simulate_generations(
    loop: SearchLoop, batches: SimulationBatches, is_overdue: Callable[[], bool]
) -> Generator[Generation]:
    spec = loop.spec
    numbers = _list_remaining_numbers(loop)
    trials = batches.executor.prefetch_trials(batches.create_trials(spec.evaluator, SeedStream.GENERATION, numbers))
    for number, (trial, on_idle) in zip(numbers, trials, strict=True):
        if loop.meets_stopping_rule(number) or (number > numbers.start and is_overdue()):
            return
        rewards = loop.ask(number)
        outcome = batches.evaluate_trials(spec.evaluator, rewards, [trial], on_idle)
        (scores,), (rates,), (shares,) = spec.evaluation.compute_scores(outcome), outcome.rates, outcome.shares
        generation = Generation(number, rewards, scores, rates, shares, outcome.event_names)
        loop.tell(generation)
        yield generation


def _call_generations(loop: SearchLoop, batches: CallBatches, is_overdue: Callable[[], bool]) -> Generator[Generation]:
    spec = loop.spec
    population_size = spec.population_size
    pending = deque[_PendingGeneration]()

    def receive_results(result_count: int) -> Iterator[Generation]:
        """Wait until the loop has `result_count` results, and yield each generation that they complete."""
        while loop.result_count < result_count:
            number, rewards, futures = pending[0]
            start = loop.result_count % population_size
            stop = min(population_size, start + result_count - loop.result_count)
            calls = [future.result() for future in futures[:stop]]
            part = tabulate_metrics([call.metrics for call in calls[start:]])
            loop.add_results(rewards[start:stop], spec.evaluation.compute_scores(part), part)
            if stop == population_size:
                pending.popleft()
                batches.pool.require_success(calls)
                outcome = tabulate_metrics([call.metrics for call in calls])
                scores = spec.evaluation.compute_scores(outcome)
                yield Generation(number, rewards, scores, outcome.rates, outcome.shares, outcome.event_names)

    numbers = _list_remaining_numbers(loop)
    try:
        for number in numbers:
            yield from receive_results(loop.count_required_results(number))
            if loop.meets_stopping_rule(number) or (number > numbers.start and is_overdue()):
                break
            rewards = loop.ask(number)
            futures = batches.submit_calls(spec.evaluator, rewards, SeedStream.GENERATION, range(number, number + 1))
            pending.append(_PendingGeneration(number, rewards, futures))
            if number == numbers.start:
                _prefetch_baseline(loop, batches)
        yield from receive_results(pending[-1].number * population_size if pending else 0)
    finally:
        for generation in pending:
            for future in generation.futures:
                future.cancel()


def _prefetch_baseline(loop: SearchLoop, batches: CallBatches) -> None:
    """The baseline's calls depend on no result, so they can fill the workers that wait for one."""
    spec = loop.spec
    if baseline := spec.evaluator.baseline:
        batches.prefetch(spec.evaluator, baseline.rewards, SeedStream.RACE, range(MIN_ROUND_TRIAL_COUNT))
        batches.prefetch(spec.evaluator, baseline.rewards, SeedStream.HELD_OUT, range(spec.record.trials))


def run_generations(loop: SearchLoop, batches: BatchEvaluator, is_overdue: Callable[[], bool]) -> Generator[Generation]:
    """Run and yield each remaining generation. Once `is_overdue` is true, no further one starts."""
    if isinstance(batches, CallBatches):
        return _call_generations(loop, batches, is_overdue)
    assert isinstance(batches, SimulationBatches)
    return _simulate_generations(loop, batches, is_overdue)
