"""The analysis of the paper's section 4.2, for any vector: which agent leads when, and which rewards matter."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np

from evolve.analysis.dithering import estimate_step_back_fraction
from evolve.analysis.learning_curve import measure_learning_curve
from evolve.analysis.scores import iterate_scores
from evolve.analysis.sensitivity import list_sweep_points, measure_sensitivity
from evolve.analysis.value_tables import create_action_table
from evolve.api.command import declare_command
from evolve.api.context import open_batch_evaluator, select_output_directory
from evolve.core.seeds import SeedStream
from evolve.evaluation.batches import SimulationBatches
from evolve.evaluation.evaluator import NO_REWARDS
from evolve.evaluation.simulator import SimulatorEvaluator
from evolve.inputs.candidates import CandidateSet, load_single_candidate
from evolve.inputs.config import parse_number, resolve_options
from evolve.options import ExplainOptions, RewardsChoice
from evolve.storage.outputs import EXPLANATION_DIRECTORY
from evolve.storage.records import create_fitness_record
lazy from evolve.reporting.explanation import Explanation, save_explanation
lazy from evolve.reporting.figures.explanation import draw_learning_curve, draw_sensitivity

# The default number of trials is the one in this range that costs about DEFAULT_COST.
DEFAULT_COST = 120_000_000
MIN_DEFAULT_TRIAL_COUNT = 3
MAX_DEFAULT_TRIAL_COUNT = 40
MAX_TRACE_TRIAL_COUNT = 6


def _parse_states(states: Mapping[str, str | Sequence[int]]) -> dict[str, Sequence[int]]:
    return {
        agent: [parse_number(value) for value in state.strip("()").split(",") if value]
        if isinstance(state, str)
        else state
        for agent, state in states.items()
    }


def _select_directory(candidates: CandidateSet, options: ExplainOptions) -> Path:
    if candidates.run and "out" not in options:
        return candidates.run.folder / EXPLANATION_DIRECTORY
    return select_output_directory(options.get("out"), "explanation")


@declare_command(ExplainOptions, 'evolve.explain("runs/first").sensitivity')
def explain(rewards: RewardsChoice = None, **raw_options: Unpack[ExplainOptions]) -> Explanation:
    """Analyze a run's champion or any vector, and save the tables and figures.

    Args:
        rewards: One reward vector, or a run.

    Returns:
        The score, the Q and W tables, the sensitivity to each reward, and the learning curve if there is one.

    Raises:
        InputError: If an option or the world is invalid, or an output would replace a file of the user's.
    """
    options = resolve_options(ExplainOptions, raw_options)
    candidates = load_single_candidate(rewards, options)
    spec = candidates.spec
    evaluator = spec.evaluator
    states = _parse_states(options.get("state", {}))
    policy = candidates.train_policy() if states or not evaluator.is_expensive else None
    if policy:
        for agent, state in states.items():
            create_action_table(policy, agent, state)  # refuses an invalid state before the work starts

    vector_count = 2 + len(list_sweep_points(spec, candidates.rewards[0]))
    affordable_count = 0 if evaluator.is_expensive else DEFAULT_COST // evaluator.estimate_cost(1, vector_count)
    trial_count = options.get(
        "trials", int(np.clip(affordable_count, MIN_DEFAULT_TRIAL_COUNT, MAX_DEFAULT_TRIAL_COUNT))
    )
    total_cost = evaluator.estimate_cost(trial_count, vector_count)
    rate_unit = evaluator.schema.rate_unit
    figures = {}
    learning = None
    with open_batch_evaluator(options, spec, total_cost, candidates.run) as (batches, spec):
        sensitivity = measure_sensitivity(batches, spec, candidates.rewards[0], trial_count)
        (score,) = iterate_scores(batches, spec, candidates.vectors, candidates.rewards, trial_count)
        if score.rewards:
            figures["sensitivity"] = draw_sensitivity(sensitivity, score.rewards, evaluator.schema)
        if isinstance(evaluator, SimulatorEvaluator) and isinstance(batches, SimulationBatches):
            learning = measure_learning_curve(
                batches.executor, spec, evaluator.simulator, candidates.vectors[0], trial_count
            )
            if learning is not None:
                random_outcome = batches.evaluate_candidates(
                    evaluator.with_arbiter("random"), NO_REWARDS, SeedStream.HELD_OUT, range(trial_count)
                )
                random_score = float(spec.compute_scores(random_outcome).mean())
                figures["learning"] = draw_learning_curve(learning, random_score, rate_unit)
    traced_policies = map(candidates.train_policy, range(min(trial_count, MAX_TRACE_TRIAL_COUNT)))

    explanation = Explanation(
        score=score,
        published_score=candidates.run.champion if candidates.run else None,
        published_fitness_name=candidates.run.record.fitness.name if candidates.run else "",
        fitness=create_fitness_record(spec.fitness),
        schema=evaluator.schema,
        seed=spec.seed,
        policy=policy,
        states=states,
        step_back=estimate_step_back_fraction(traced_policies) if policy and policy.world.position else None,
        sensitivity=sensitivity,
        learning=learning,
        figures=figures,
        folder=_select_directory(candidates, options),
    )
    save_explanation(explanation)
    return explanation
