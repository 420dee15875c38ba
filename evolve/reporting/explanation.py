"""The result of `explain`, as data frames, text and files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evolve.analysis.sensitivity import assess_tolerance, compute_small_loss
from evolve.analysis.value_tables import create_action_table, create_q_table, create_w_table
from evolve.core.ranges import Categorical, describe_value
from evolve.core.schema import Schema
from evolve.core.statistics import Estimate
from evolve.reporting.figures.style import NotebookFigure
from evolve.reporting.scores import (
    EventColumn,
    create_events_table,
    create_rewards_table,
    describe_failure_score,
    format_score,
)
from evolve.reporting.table import Summary, Table, join_paragraphs
from evolve.storage.files import encode_csv
from evolve.storage.outputs import EXPLANATION_FILES, write_outputs
from evolve.storage.records import FitnessRecord, Score
from sim.engine.policy import Policy
from sim.support.errors import InputError
lazy from evolve.reporting.notebook import render_summary

MAX_W_ROW_COUNT = 20


def _format_failures(sweep: pd.DataFrame, trial_count: int) -> str:
    counts = zip(sweep["reward"], sweep["failed_trials"], strict=True)
    return ", ".join(f"{count} of {trial_count} at {describe_value(value)}" for value, count in counts if count)


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """What one reward vector learns. `policy` and its tables are from one trial, and the estimates from several.

    Attributes:
        score: The vector's score, event rates and shares of control.
        published_score: The score that the vector's run published, if it is a run's champion.
        policy: The policy of the first trial; None for a `Problem`.
        step_back: The fraction of steps that return to the previous position, if the world declares `position`.
        sensitivity: The change in score as each reward is swept: columns agent, reward, change, low and high. A
            problem's also has failed_trials.
        learning: The score during training, if the arbiter learns its own Q: columns steps, mean, low and high.
        figures: matplotlib figures, by name.
        folder: The directory that holds the tables and figures.
    """

    score: Score
    published_score: Score | None
    published_fitness_name: str
    fitness: FitnessRecord
    schema: Schema
    seed: int
    policy: Policy | None
    states: Mapping[str, Sequence[int]]  # whose action probabilities `describe` shows
    step_back: Estimate | None
    sensitivity: pd.DataFrame
    learning: pd.DataFrame | None
    figures: dict[str, NotebookFigure]
    folder: Path

    @cached_property
    def w(self) -> pd.DataFrame | None:
        """W for each state of each agent, in descending order, if the arbiter has W."""
        return create_w_table(self.policy) if self.policy else None

    @cached_property
    def q(self) -> pd.DataFrame | None:
        """Q for each state of each agent, with a column for each action, if the arbiter has Q."""
        return create_q_table(self.policy) if self.policy else None

    def probabilities(self, agent: str, state: Sequence[int]) -> pd.DataFrame:
        """Return Q for each action, and the probability that `agent` suggests it.

        Args:
            agent: An agent's name, or "all" under an arbiter with one table.
            state: The value of each sense that the agent sees.

        Raises:
            InputError: If `agent` or `state` does not exist, or the arbiter has no Q.
        """
        if self.policy is None:
            raise InputError("probabilities need a world, and a problem has none")
        return create_action_table(self.policy, agent, state)

    def describe(self) -> str:
        """Return the summary that the command prints."""
        events = EventColumn(label="rate", rates=self.score.events, fitness=self.fitness)
        return join_paragraphs(
            [
                self._create_score_table(),
                create_rewards_table(self.score),
                create_events_table([events], self.schema),
                *self._iterate_value_tables(),
                self.step_back and f"It returns to its previous position in {self.step_back:.1%} of its steps.",
                self._create_sensitivity_table(),
                f"Tables and figures are in {self.folder}",
            ]
        )

    def _repr_html_(self) -> str:
        tables = [table for table in (self._create_score_table(), self._create_sensitivity_table()) if table]
        return render_summary(Summary(title="Explanation", heading=str(self.folder), tables=tables, verdicts=[]))

    def _create_score_table(self) -> Table:
        rows = [
            [f"this estimate, seed {self.seed}", self.fitness.name, format_score(self.score), str(self.score.trials)]
        ]
        if published := self.published_score:
            rows.append(
                ["published by the run", self.published_fitness_name, format_score(published), str(published.trials)]
            )
        return Table(
            title=f"Score {self.schema.rate_unit}",
            header=["", "fitness", "score [95% interval]", "trials"],
            rows=rows,
            note=describe_failure_score([self.score]),
        )

    def _iterate_value_tables(self) -> Iterator[Table]:
        """Yield the highest W-values, and the actions in the requested states or else in the state of the highest."""
        states = self.states
        if self.w is not None and len(highest := self.w[self.w["updates"] > 0].head(MAX_W_ROW_COUNT)):
            rows = [
                [f"{row.notation!s:<12} {row.words}", f"{row.W:.3f}", f"{row.updates}"] for row in highest.itertuples()
            ]
            yield Table(title="The highest W-values, in one trial", header=["", "W", "updates"], rows=rows)
            state_text = highest["state"].iloc[0].strip("()")
            states = states or {highest["agent"].iloc[0]: [int(value) for value in state_text.split(",") if value]}
        for agent, state in states.items():
            yield Table(
                title=f"What {agent} suggests in state ({','.join(map(str, state))})",
                header=["action", "Q", "at reward 1", "p(a)"],
                rows=[
                    [f"{index} {action}", *("" if math.isnan(value) else f"{value:.3f}" for value in values)]
                    for index, action, *values in self.probabilities(agent, state).itertuples()
                ],
            )

    def _create_sensitivity_table(self) -> Table | None:
        rows = []
        has_failures = "failed_trials" in self.sensitivity and bool(self.sensitivity["failed_trials"].any())
        for name, reward in self.score.rewards.items():
            sweep = self.sensitivity[self.sensitivity["agent"] == name]
            tolerance = assess_tolerance(self.sensitivity, name, reward, self.score)
            values = [
                f"{value:.3g}" if isinstance(value, float) else describe_value(value) for value in tolerance.values
            ]
            is_ordered = not isinstance(self.schema.default_ranges[name], Categorical)
            shown_range = f"{values[0]} to {values[-1]}" if is_ordered and len(values) > 1 else ", ".join(values)
            worst = sweep.sort_values("change").iloc[0]
            worst_value = (
                f"{worst['reward']:.3g}" if isinstance(worst["reward"], float) else describe_value(worst["reward"])
            )
            worst_change = Estimate(
                worst["change"], *(None if math.isnan(worst[end]) else worst[end] for end in ("low", "high"))
            )
            row = [
                name,
                describe_value(reward),
                f"{shown_range} ({tolerance.verdict})",
                f"{worst_change:+.2f} at {worst_value}",
            ]
            rows.append([*row, _format_failures(sweep, self.score.trials)] if has_failures else row)
        if not rows:
            return None
        header = ["", "reward", "loss shown to be small", "worst change", *["failed calls"] * has_failures]
        small_loss = compute_small_loss(self.sensitivity, self.score.score)
        note = f"A small loss is at most {small_loss:.2g}. More --trials can tell more."
        note += " A failed call counts at the stated failure score, by default the worst measured." * has_failures
        return Table(title="Each reward swept, with the others fixed", header=header, rows=rows, note=note)


def save_explanation(explanation: Explanation) -> None:
    contents = {f"{name}.png": figure.encode() for name, figure in explanation.figures.items()}
    frames = {
        "w": explanation.w,
        "q": explanation.q,
        "sensitivity": explanation.sensitivity,
        "learning": explanation.learning,
    }
    for name, frame in frames.items():
        if frame is not None and len(frame):
            contents[f"{name}.csv"] = encode_csv(frame.columns, frame.itertuples(index=False))
    write_outputs(explanation.folder, contents, obsolete_names=EXPLANATION_FILES)
