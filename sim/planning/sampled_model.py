"""The model of a sampled Gymnasium world, read from its tables of outcomes."""

import numpy as np

from sim.model.world import World
from sim.planning.model import Model


def read_sampled_model(world: World) -> Model:
    """An action that was never tried stands for one that was, so that no plan relies on an invented outcome."""
    tables = world.tables
    cdf = tables["cdf"]
    untried_outcome = len(cdf) - 1
    is_tried = tables["first_outcome"] != untried_outcome
    aliases = np.where(is_tried, np.arange(len(world.actions)), is_tried.argmax(axis=1)[:, None])
    first_outcomes = np.take_along_axis(tables["first_outcome"], aliases, axis=1).ravel().astype(np.int64)

    last_outcomes = np.flatnonzero(cdf == 1)
    outcome_counts = last_outcomes[np.searchsorted(last_outcomes, first_outcomes)] + 1 - first_outcomes
    starts = outcome_counts.cumsum() - outcome_counts
    outcomes = np.repeat(first_outcomes - starts, outcome_counts) + np.arange(outcome_counts.sum())
    earlier_cdf = np.append(0, cdf[:-1]) % 1
    probabilities = (cdf - earlier_cdf)[outcomes]

    rewards = tables["rewards"].astype(float)
    columns = np.column_stack([rewards[:, -len(world.events) :], rewards[:, : len(world.agents)], np.ones(len(cdf))])
    columns[untried_outcome] = 0
    is_continued = ~tables["terminal"][outcomes]
    return Model(
        action_count=len(world.actions),
        time_limit=world.time_limit,
        offsets=np.append(0, np.add.reduceat(is_continued.astype(np.int64), starts).cumsum()),
        next_states=tables["next_states"][outcomes[is_continued]].astype(np.int32),
        probabilities=probabilities[is_continued],
        amounts=np.add.reduceat(probabilities[:, None] * columns[outcomes], starts),
        max_amounts=np.abs(columns).max(axis=0),
        start_probabilities=np.bincount(tables["starts"], minlength=len(aliases)) / len(tables["starts"]),
        action_aliases=aliases,
        is_exact=False,
    )
