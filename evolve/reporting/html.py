"""The report: one page that loads no other resource and runs no script."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from evolve.reporting.method import Method
from evolve.reporting.summary import summarize_result
from evolve.reporting.table import Table
from evolve.storage.comparison import Comparison
from evolve.storage.records import WorldRecord
from evolve.storage.run import Run
from evolve.version import VERSION
from fitness import Fitness

FIGURE_CAPTIONS = {
    "score": "Each generation is scored on one new trial, which adds noise. In a long run, the line is the trend.",
    "rewards": "Each reward over the generations. In a world, each vector is scaled to its largest reward.",
    "champion": "The last population's rewards and, once there is one, the champion's.",
    "values": "The score of each call of the search against each of its values.",
    "rates": "Each event's rate over the generations, which shows when a behaviour emerges.",
    "convergence": "The population's median score over the generations, for each search seed.",
    "front": "The Pareto front.",
    "events": "The champions' event rates, with 95% intervals.",
    "sweep": "Event rates against the swept term. A shaded range is where a confirmed exploit begins.",
    "vectors": "The evolved rewards. A reward that varies widely between seeds has little effect.",
    "curves": "The held-out score of each search's current choice, against its cost.",
}


@dataclass(frozen=True, kw_only=True)
class EmbeddedImage:
    title: str
    data_url: str
    caption: str


def encode_data_url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"


def embed_figure(name: str, png: bytes) -> EmbeddedImage:
    return EmbeddedImage(title=name, data_url=encode_data_url(png, "png"), caption=FIGURE_CAPTIONS[name])


def embed_replay(
    label: str, content: bytes, fitness: Fitness | None, step_back_fraction: float | None = None
) -> EmbeddedImage:
    sentences = []
    if fitness:
        sentences.append(f"Scored under {fitness.name}.")
    if step_back_fraction:
        sentences.append(f"It returns to its previous position in {step_back_fraction:.0%} of its steps.")
    return EmbeddedImage(title=label, data_url=encode_data_url(content, "gif"), caption=" ".join(sentences))


def _mark_code(text: str) -> Markup:
    """Escape `text`, and show what is between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render_template(name: str, **variables: object) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    environment.filters["code"] = _mark_code
    return environment.get_template(name).render(version=VERSION, **variables)


def render_report(
    result: Run | Comparison,
    figures: Sequence[EmbeddedImage],
    replays: Sequence[EmbeddedImage],
    leading_tables: Sequence[Table],
    method: Method,
) -> str:
    summary = summarize_result(result)
    return render_template(
        "report.html",
        summary=summary,
        has_world=isinstance(result.world, WorldRecord),
        tables=[*leading_tables, *summary.tables],
        figures=figures,
        replays=replays,
        method=method,
    )
