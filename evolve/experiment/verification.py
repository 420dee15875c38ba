"""Checking that the present code and data reproduce a stored run, before anything is added to it."""

import logging
from collections.abc import Iterable

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.executor import Executor
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.storage.candidate_log import Generation
from evolve.storage.run import CANDIDATES_FILE, Run
from sim.support.errors import InputError

logger = logging.getLogger(__name__)

SAMPLED_GENERATION_COUNT = 4
SAMPLED_CANDIDATE_COUNT = 16
VERSION_TOLERANCE = 1e-12  # relative; another version of a library can change the last digits of a score
MAX_ROUNDED_DECIMALS = 8


class MismatchError(InputError):
    """A stored run differs from what the present code and data produce."""

    def __init__(self, run: Run, generation: Generation, difference: str, cause: str) -> None:
        super().__init__(
            f"{run.folder} cannot be continued: {difference} in generation {generation.number} of {CANDIDATES_FILE}, "
            f"so {cause}. Restore it, or begin a new run with --start"
        )


def _is_sorted_or_rounded(stored: FloatArray, proposed: FloatArray) -> bool:
    """Return whether `stored` is `proposed` after sorting its rows or rounding its values."""
    return sorted(stored.tolist()) == sorted(proposed.tolist()) or any(
        np.array_equal(stored, stored.round(decimals)) and np.allclose(stored, proposed, 0, 0.501 * 10.0**-decimals)
        for decimals in range(MAX_ROUNDED_DECIMALS)
    )


def _reproduces_rates(executor: Executor, spec: RunSpec, generation: Generation, rows: slice) -> bool:
    batches = SimulationBatches(executor=executor, seed=spec.evaluation.seed)
    trial_indices = range(generation.number, generation.number + 1)
    outcome = batches.evaluate_candidates(
        spec.evaluator, generation.rewards[rows], SeedStream.GENERATION, trial_indices
    )
    return np.array_equal(outcome.rates[0], generation.rates[rows])


def _verify_run(run: Run, spec: RunSpec, executor: Executor) -> None:
    """Check every proposal and score, and the event rates of a sample or, if code was edited, of all."""
    stored = run.record
    current = spec.record
    has_same_versions = stored.packages == current.packages
    is_world_edited = stored.world.sha256 != current.world.sha256 or stored.arbiter_code != current.arbiter_code
    must_match_proposals = has_same_versions or (stored.objectives, stored.search_code) != (
        current.objectives,
        current.search_code,
    )
    score_tolerance = 0 if has_same_versions else VERSION_TOLERANCE
    last_number = run.log.read_last_generation_number()
    sampled_numbers = np.linspace(1, last_number, SAMPLED_GENERATION_COUNT).astype(int).tolist()
    row_stride = 1 if is_world_edited else max(1, spec.population_size // SAMPLED_CANDIDATE_COUNT)
    code_cause = "its code or data has changed, or the file was rounded"

    loop = SearchLoop(spec)
    for generation in run.log:
        proposed = loop.ask(generation.number)
        if not np.array_equal(proposed, generation.rewards) and (
            must_match_proposals or _is_sorted_or_rounded(generation.rewards, proposed)
        ):
            cause = "the file was sorted, rounded or edited" + (
                ", or an objective has changed" if spec.objectives else ""
            )
            cause += f", or search {stored.search} has changed" if stored.search_code else ""
            raise MismatchError(run, generation, "the search does not propose the rewards", cause)
        scores = spec.evaluation.compute_scores(generation)
        if not np.allclose(scores, generation.scores, rtol=score_tolerance, atol=0, equal_nan=True):
            raise MismatchError(run, generation, f"fitness {stored.fitness.name} does not give the scores", code_cause)
        is_simulated = is_world_edited or (has_same_versions and generation.number in sampled_numbers)
        if (
            is_simulated
            and not spec.evaluator.is_expensive
            and not _reproduces_rates(executor, spec, generation, slice(None, None, row_stride))
        ):
            subject = f"world {stored.world.source}"
            subject += f" under arbiter {stored.arbiter}" if stored.arbiter_code else ""
            raise MismatchError(run, generation, f"{subject} does not give the event rates", code_cause)
        loop.tell(generation)


def verify_runs(runs: Iterable[tuple[Run, RunSpec]], executor: Executor) -> None:
    """Replay each run's log under its spec, and warn once if any was made with other package versions.

    Raises:
        MismatchError: If there is a difference that the package versions cannot explain.
    """
    outdated_runs = []
    for run, spec in runs:
        if run.log.path.exists():
            _verify_run(run, spec, executor)
        if run.record.packages != spec.record.packages:
            outdated_runs.append(run)
    if outdated_runs:
        logger.warning(
            "%s was made with other package versions, so the rest may differ from an uninterrupted run.",
            outdated_runs[0].folder,
        )
