"""Scoring reward vectors, all on the same held-out trials."""

from collections.abc import Iterator
from typing import Unpack

lazy import pandas as pd

from evolve.api.command import declare_command
from evolve.inputs.config import parse_sweep, resolve_options
from evolve.options import RewardsChoice, ScoreOptions
lazy from evolve.analysis.scores import ScoreResult, iterate_scores, score_baseline
lazy from evolve.api.context import open_batch_evaluator
lazy from evolve.inputs.candidates import CandidateSet, load_candidates
lazy from evolve.reporting.scores import create_score_frame


def _load_variants(rewards: RewardsChoice, options: ScoreOptions) -> list[tuple[dict[str, float], CandidateSet]]:
    """Return the candidates under each swept setting, or once if there is no sweep."""
    candidates = load_candidates(rewards, options)
    if "sweep" not in options:
        return [({}, candidates)]
    name, values = parse_sweep(options["sweep"])
    schema = candidates.spec.evaluator.schema
    if name in schema.event_names or not (schema.event_names or name.startswith("points.")):
        name = f"points.{name}"
    variants = []
    for value in values:
        settings = {**options.get("settings", {}), name: value}
        variant_options = options | {"seed": candidates.spec.seed, "settings": settings}
        variants.append(({name: value}, load_candidates(rewards, variant_options)))
    return variants


def _evaluate_variants(
    variants: list[tuple[dict[str, float], CandidateSet]], options: ScoreOptions
) -> Iterator[ScoreResult]:
    _, first = variants[0]
    trial_count = options.get("trials", first.spec.evaluator.run_defaults.trials)
    total_cost = sum(variant.spec.evaluator.estimate_cost(trial_count, len(variant.vectors)) for _, variant in variants)
    with open_batch_evaluator(options, first.spec, total_cost, first.run) as (batches, first_spec):
        for swept_settings, candidates in variants:
            spec = first_spec if candidates is first else candidates.spec
            baselines = score_baseline(batches, spec, trial_count) if swept_settings else {}
            per_trial = options.get("per_trial", False)
            scores = iterate_scores(batches, spec, candidates.vectors, candidates.rewards, trial_count, per_trial)
            for index, result in enumerate(scores):
                yield ScoreResult(
                    score=result,
                    spec=spec,
                    swept_settings=swept_settings,
                    baselines=baselines,
                    trial_index=index % trial_count if per_trial else None,
                )


def iterate_score_results(rewards: RewardsChoice = None, **raw_options: Unpack[ScoreOptions]) -> Iterator[ScoreResult]:
    """Validate the input now, and evaluate the vectors as the results are consumed."""
    options = resolve_options(ScoreOptions, raw_options)
    return _evaluate_variants(_load_variants(rewards, options), options)


@declare_command(ScoreOptions, 'evolve.score("paper-revised", trials=20)')
def score(rewards: RewardsChoice = None, **raw_options: Unpack[ScoreOptions]) -> pd.DataFrame:
    """Score reward vectors on the same held-out trials.

    Args:
        rewards: One vector or many: numbers, a mapping, a data frame, a CSV, a named vector or a run.

    Returns:
        A row for each vector, with its rewards, score, 95% interval, event rates and shares of control.
        With `per_trial`, a row for each vector and `trial`. `attrs["seed"]` is the seed that repeats it.

    Raises:
        InputError: If an option, a file, a reward or the world is invalid.
    """
    return create_score_frame(iterate_score_results(rewards, **raw_options))
