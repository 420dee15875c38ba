"""The built-in searches and their baselines, behind one signature."""

import random
from typing import NamedTuple

import numpy as np
from deap import algorithms, base, tools
lazy import optuna

from evolve.core.arrays import FloatArray
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.simulator import DEFAULT_RANGE
from evolve.experiment.generations import run_generations
from evolve.experiment.race import plan_race_rounds, run_race
from evolve.experiment.search_loop import SearchLoop
from evolve.experiment.spec import RunSpec
from evolve.search.deap_adapter import Individual

MIN_REWARD = DEFAULT_RANGE.low
MAX_REWARD = DEFAULT_RANGE.high


class SearchResult(NamedTuple):
    champion: FloatArray
    evaluation_count: int


def _score_generation(batches: SimulationBatches, spec: RunSpec, rewards: FloatArray, trial_index: int) -> FloatArray:
    trial_indices = range(trial_index, trial_index + 1)
    outcome = batches.evaluate_candidates(spec.evaluator, rewards, SeedStream.GENERATION, trial_indices)
    return spec.evaluation.compute_scores(outcome)[0]


def _race_finalists(
    batches: SimulationBatches, spec: RunSpec, finalists: FloatArray, controls: FloatArray
) -> SearchResult:
    search_evaluation_count = spec.generation_count * spec.population_size
    race, _ = run_race(batches, spec.evaluation, finalists, controls, plan_race_rounds(search_evaluation_count))
    return SearchResult(champion=race.rewards[0], evaluation_count=search_evaluation_count + sum(race.trial_counts))


def run_builtin_search(batches: SimulationBatches, spec: RunSpec, search_name: str) -> SearchResult:
    """Search and race as a run does, with its controls."""
    loop = SearchLoop(spec.with_builtin_search(search_name))
    for _ in run_generations(loop, batches, is_overdue=bool):
        pass
    return _race_finalists(batches, spec, loop.get_finalists(), spec.get_controls(loop.ranked_starts))


def run_ea_simple(batches: SimulationBatches, spec: RunSpec) -> SearchResult:
    """Run DEAP's standard loop and hall of fame, which keep the scores of earlier trials."""
    batch_sizes: list[int] = []

    def evaluate_batch(_: object, individuals: list[Individual]) -> list[list[float]]:
        batch_sizes.append(len(individuals))
        scores = _score_generation(batches, spec, np.array(individuals), trial_index=len(batch_sizes))
        return scores[:, None].tolist()

    gene_count = spec.space.gene_count
    operator_options = {"eta": 20, "low": MIN_REWARD, "up": MAX_REWARD}
    toolbox = base.Toolbox()
    toolbox.register("map", evaluate_batch)
    toolbox.register("evaluate", len)  # required, but `evaluate_batch` ignores it
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, **operator_options)
    toolbox.register("mutate", tools.mutPolynomialBounded, indpb=1 / gene_count, **operator_options)

    random.seed(spec.evaluation.seed)
    population = [
        Individual(random.uniform(MIN_REWARD, MAX_REWARD) for _ in range(gene_count))
        for _ in range(spec.population_size)
    ]
    for individual in population:
        del individual.fitness.values
    hall_of_fame = tools.HallOfFame(1)
    algorithms.eaSimple(
        population, toolbox, cxpb=0.7, mutpb=0.3, ngen=spec.generation_count, halloffame=hall_of_fame, verbose=False
    )
    return SearchResult(champion=np.array(hall_of_fame[0]), evaluation_count=sum(batch_sizes))


def run_tpe(batches: SimulationBatches, spec: RunSpec) -> SearchResult:
    """Run Optuna's multivariate TPE on log scales, with one trial for each batch, and race its best candidates."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=spec.evaluation.seed, n_startup_trials=spec.population_size, multivariate=True
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distribution = optuna.distributions.FloatDistribution(MIN_REWARD, MAX_REWARD, log=True)
    distributions = dict.fromkeys(spec.space.ranges, distribution)

    def get_rewards(candidates: list[optuna.trial.BaseTrial]) -> FloatArray:
        return np.array([[candidate.params[name] for name in distributions] for candidate in candidates])

    for trial_index in range(spec.generation_count):
        candidates = [study.ask(distributions) for _ in range(spec.population_size)]
        scores = _score_generation(batches, spec, get_rewards(candidates), trial_index)
        for candidate, score in zip(candidates, scores, strict=True):
            study.tell(candidate, score)
    finalists = get_rewards(sorted(study.trials, key=lambda candidate: -candidate.value))
    return _race_finalists(batches, spec, finalists, controls=finalists[:0])
