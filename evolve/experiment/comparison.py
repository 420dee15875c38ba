"""A comparison: many runs, and then one evaluation of all their champions on trials that none has seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from evolve.analysis.scores import estimate_rates
from evolve.core.arrays import FloatArray, compute_mean
from evolve.core.outcome import NamedRates, Outcome
from evolve.core.seeds import SeedStream
from evolve.core.statistics import Estimate, estimate_mean, estimate_paired_difference
from evolve.evaluation.batches import BatchEvaluator
from evolve.evaluation.spec import EvaluationSpec
from evolve.experiment.exploit_check import ChampionVerdict, ExploitCheck, MeasuredPolicy
from evolve.experiment.runner import RunContext, estimate_run_cost
from evolve.experiment.scheduler import complete_runs
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import ComparisonSpec, RunSpec
from evolve.storage.comparison import STANDINGS_FILE, Comparison
from evolve.storage.files import lock_directory
from evolve.storage.records import ContenderResult, save_record
from evolve.storage.run import CHAMPION_FILE, RUN_FILE, Run, copy_run_results, create_run
from fitness import Fitness
from sim.support.errors import InputError

CURVE_POINT_COUNT = 7

type Curve = list[tuple[int, Estimate]]


def _needs_curves(spec: ComparisonSpec) -> bool:
    if spec.evaluator.is_expensive:  # each point would cost as much as a published score
        return False
    return len({(contender.runs[0].arbiter, contender.runs[0].search) for contender in spec.record.contenders}) > 1


def _iterate_choices(run: Run, spec: RunSpec, generation_numbers: Sequence[int]) -> Iterator[FloatArray]:
    """Yield the vector that the search would have ranked first, had it stopped at each of `generation_numbers`."""
    loop = SearchLoop(spec)
    for generation in run.log:
        loop.tell(generation)
        if generation.number in generation_numbers:
            yield loop.get_finalists()[0]
    if loop.generation_count < max(generation_numbers):
        raise InputError(f"{run.log.path} has lost generations: resume {run.folder} to recreate them")


def _measure_curve(batches: BatchEvaluator, runs: Sequence[Run], specs: Sequence[RunSpec], trial_count: int) -> Curve:
    """Return the held-out score of the searches' choices against the number of evaluations spent."""
    generation_count = min(run.champion.generations for run in runs)
    numbers = sorted({round(point) for point in np.geomspace(1, generation_count, CURVE_POINT_COUNT)})
    choices = [choice for run, spec in zip(runs, specs, strict=True) for choice in _iterate_choices(run, spec, numbers)]
    spec = specs[0]
    outcome = batches.evaluate_candidates(
        spec.evaluator.held_out, np.array(choices), SeedStream.COMPARISON, range(trial_count)
    )
    scores = spec.evaluation.compute_scores(outcome).reshape(trial_count, len(runs), len(numbers))
    return [(number * spec.population_size, estimate_mean(scores[..., index])) for index, number in enumerate(numbers)]


def _measure_champions(batches: BatchEvaluator, comparison: Comparison, spec: ComparisonSpec) -> dict[str, Outcome]:
    """Return the outcome of each contender's champions, and of the baseline that they share."""
    vectors = {
        label: (spec.run_specs[label][0].evaluator.held_out, np.array([run.champion_vector for run in runs]))
        for label, runs in comparison.runs.items()
    }
    if baseline := spec.evaluator.baseline:
        vectors[baseline.name] = (baseline.evaluator.held_out, baseline.rewards)
    trials = (SeedStream.COMPARISON, range(spec.record.trials))
    for evaluator, rewards in vectors.values():
        batches.prefetch(evaluator, rewards, *trials)
    return {label: batches.evaluate_candidates(*arguments, *trials) for label, arguments in vectors.items()}


def _create_evaluation(
    comparison: Comparison, spec: ComparisonSpec, function: Fitness, outcomes: Iterable[Outcome]
) -> EvaluationSpec:
    """Return `function` as it scores the comparison's trials: every failed call counts at the same score."""
    evaluation = replace(next(iter(spec.run_specs.values()))[0].evaluation, fitness=function)
    if not spec.evaluator.is_expensive:
        return evaluation
    generations = [generation for runs in comparison.runs.values() for run in runs for generation in run.log]
    measurements: list[NamedRates] = [*generations, *outcomes]
    return evaluation.with_earlier_scores(*map(evaluation.compute_scores, measurements))


def _cross_evaluate(
    batches: BatchEvaluator, comparison: Comparison, spec: ComparisonSpec, check_exploits: ExploitCheck
) -> Iterator[ContenderResult]:
    """Yield the result of each contender and of the baseline, under every scoring function."""
    trial_count = spec.record.trials
    outcomes = _measure_champions(batches, comparison, spec)
    baselines = []
    if baseline := spec.evaluator.baseline:
        baselines.append(
            MeasuredPolicy.from_baseline(baseline, outcomes[baseline.name].select_vector(0), spec.record.seed)
        )
    evaluations = {
        function.name: _create_evaluation(comparison, spec, function, outcomes.values())
        for function in spec.scoring_functions
    }
    counted = {
        label: {
            name: evaluation.count_failures(evaluation.compute_scores(outcome))
            for name, evaluation in evaluations.items()
        }
        for label, outcome in outcomes.items()
    }
    scores = {label: {name: table.scores for name, table in by_name.items()} for label, by_name in counted.items()}

    median_indices = {}
    for label, run_specs in spec.run_specs.items():
        mean_scores = compute_mean(scores[label][run_specs[0].evaluation.fitness.name], axis=0)
        median_indices[label] = int(np.argsort(mean_scores)[len(run_specs) // 2])
    policies = {
        label: MeasuredPolicy(
            label=f"the champion of {label}",
            evaluator=spec.run_specs[label][0].evaluator,
            rewards=comparison.runs[label][index].champion_vector,
            outcome=outcomes[label].select_vector(index),
            seed=spec.record.seed,
        )
        for label, index in median_indices.items()
    }

    for number, (label, label_scores) in enumerate(scores.items(), 1):
        verdict = ChampionVerdict(loopholes=[], sentence="")
        curve: Curve = []
        if runs := comparison.runs.get(label, []):
            evaluation = spec.run_specs[label][0].evaluation
            own_scores = label_scores[evaluation.fitness.name]
            others = [policy for other_label, policy in policies.items() if other_label != label]
            calls = [generation for run in runs for generation in run.log] if spec.evaluator.schema.terms else []
            verdict = check_exploits(evaluation.fitness, policies[label], [*baselines, *others], calls)
            if _needs_curves(spec):
                curve = _measure_curve(batches, runs, spec.run_specs[label], trial_count)
                evaluation_count = round(float(np.mean([run.champion.evaluations for run in runs])))
                curve.append((evaluation_count, estimate_mean(own_scores)))
        yield ContenderResult(
            label=label,
            scores={
                name: estimate_mean(values, evaluations[name].earlier_scores) for name, values in label_scores.items()
            },
            events=estimate_rates(outcomes[label]),
            leads={
                other_label: {
                    name: estimate_paired_difference(values, scores[other_label][name])
                    for name, values in label_scores.items()
                }
                for other_label in list(scores)[number:]
            },
            loopholes=verdict.loopholes,
            verdict=verdict.sentence,
            median_run_index=median_indices.get(label, 0),
            curve=curve,
            failed_trials=int(np.any([table.is_failed for table in counted[label].values()], axis=0).sum()),
            failure_scores={
                name: table.failure_score for name, table in counted[label].items() if table.failure_score is not None
            },
            failed_trials_by_function={name: int(table.is_failed.sum()) for name, table in counted[label].items()}
            if any(table.is_failed.any() for table in counted[label].values())
            else {},
        )


def _create_pending_runs(comparison: Comparison, spec: ComparisonSpec) -> Iterator[tuple[Run, RunSpec]]:
    """Create the missing run directories, copy in any existing runs, and yield the runs that need a search."""
    for contender in spec.record.contenders:
        for index, directory in enumerate(comparison.run_directories[contender.label]):
            if (directory / CHAMPION_FILE).exists():
                continue
            with lock_directory(directory):
                run = (
                    Run(directory) if (directory / RUN_FILE).exists() else create_run(directory, contender.runs[index])
                )
            if spec.existing_runs:
                copy_run_results(spec.existing_runs[contender.label][index], run)
            else:
                yield run, spec.run_specs[contender.label][index]


def pair_started_runs(comparison: Comparison, spec: ComparisonSpec) -> Iterator[tuple[Run, RunSpec]]:
    """Yield each run that has a directory in `comparison`, with its spec."""
    for label, directories in comparison.run_directories.items():
        for directory, run_spec in zip(directories, spec.run_specs[label], strict=True):
            if (directory / RUN_FILE).exists():
                yield Run(directory), run_spec


def pair_existing_runs(spec: ComparisonSpec) -> Iterator[tuple[Run, RunSpec]]:
    """Yield each run that the comparison will copy, with its spec."""
    for label, runs in spec.existing_runs.items():
        yield from zip(runs, spec.run_specs[label], strict=True)


def estimate_comparison_cost(comparison: Comparison, spec: ComparisonSpec) -> int:
    """Return the approximate cost of what remains of `comparison`."""
    vectors_per_run = 1 + CURVE_POINT_COUNT * _needs_curves(spec)
    cost = 0
    for label, run_specs in spec.run_specs.items():
        cost += run_specs[0].evaluator.estimate_cost(spec.record.trials, vectors_per_run * len(run_specs))
        if not spec.existing_runs:
            pending_count = sum(not (path / CHAMPION_FILE).exists() for path in comparison.run_directories[label])
            cost += pending_count * estimate_run_cost(run_specs[0])
    return cost + spec.record.trials * bool(spec.evaluator.is_expensive and spec.evaluator.baseline)


def complete_comparison(comparison: Comparison, spec: ComparisonSpec, context: RunContext) -> None:
    """Do whatever remains of `comparison`, whose directory the caller has locked."""
    batches = context.create_batch_evaluator(spec.record.seed)
    complete_runs(list(_create_pending_runs(comparison, spec)), context)
    context.progress.set_status("scoring the champions on the same held-out trials")
    results = list(_cross_evaluate(batches, comparison, spec, context.check_exploits))
    save_record(comparison.folder / STANDINGS_FILE, results)
    comparison.save_tables()
