"""The page about a run or a comparison that is still in progress, from the files that it has so far."""

import numpy as np

from evolve.core.ranges import describe_value
from evolve.reporting.calls import describe_failures
from evolve.reporting.figures.run import draw_run_figures
from evolve.reporting.html import embed_figure, render_template
from evolve.reporting.run import get_title
from evolve.reporting.table import Conclusion, Summary, Table
from evolve.storage.call_journal import read_calls
from evolve.storage.comparison import Comparison
from evolve.storage.identity import list_runs
from evolve.storage.run import RUN_FILE, Run

BEST_CANDIDATE_COUNT = 5
CAVEAT = "This is not finished. Its scores are of single trials, so the best ones overestimate; none is held out."


def _create_best_table(run: Run) -> Table | None:
    scored = [
        (score, rewards)
        for generation in run.log
        for score, rewards in zip(generation.scores.tolist(), generation.rewards, strict=True)
        if not np.isnan(score)
    ]
    best = sorted(scored, key=lambda pair: -pair[0])[:BEST_CANDIDATE_COUNT]
    rows = [[f"{score:.3g}", *map(describe_value, run.schema.to_values(rewards).values())] for score, rewards in best]
    return (
        Table(title="The best candidates so far", header=["score", *run.schema.reward_names], rows=rows)
        if rows
        else None
    )


def _list_started_runs(comparison: Comparison) -> dict[str, Run]:
    return {
        f"{label}, run {number}": Run(directory)
        for label, directories in comparison.run_directories.items()
        for number, directory in enumerate(directories, 1)
        if (directory / RUN_FILE).exists()
    }


def render_interim_report(result: Run | Comparison) -> str:
    runs = {"search": result} if isinstance(result, Run) else _list_started_runs(result)
    records = list_runs(result.record)
    calls = read_calls(result.folder)
    call_count = [f"{len(calls)} calls have finished."] if calls else []
    failures = describe_failures(result.folder, [record.fitness for record in records])
    progress = Table(
        title="Progress",
        header=["", "generations"],
        rows=[
            [label, f"{run.log.read_last_generation_number()} of {run.record.generations}"]
            for label, run in runs.items()
        ],
        note=" ".join([*call_count, failures.public]),
    )
    best = _create_best_table(result) if isinstance(result, Run) else None
    figures = draw_run_figures(runs) if best else {}
    summary = Summary(
        title=get_title(records[0]),
        heading=f"{result.world.source}: in progress, seed {result.record.seed}",
        tables=[progress, *filter(None, [best])],
        verdicts=[Conclusion(text=CAVEAT, is_loophole=False)],
    )
    images = [embed_figure(name, figure.encode()) for name, figure in figures.items()]
    return render_template("report.html", summary=summary, tables=summary.tables, figures=images)
