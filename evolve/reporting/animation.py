"""The frames of a replay. All lengths are in pixels."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from copy import deepcopy
from itertools import batched, chain, islice, pairwise
from typing import NamedTuple

from PIL import Image

from evolve.reporting.gif import create_palette, encode_gif
from evolve.reporting.pictures import CHARACTER_WIDTH, LINE_HEIGHT, convert_picture, draw_text
from fitness import Fitness, FitnessError, Points
from sim.engine.policy import Policy
from sim.engine.tracing import ConstantPolicy, StepSnapshot, trace_steps
from sim.model.rendering import FLOOR_COLOR, INK_COLOR, get_drawing, render_cell, render_pixels
from sim.model.world import RenderedStep, World
from sim.support.errors import RenderError
lazy from sim.planning.planner import Plan

MARGIN = 10
GRID_TOP = 2 * MARGIN + LINE_HEIGHT
MAX_GRID_SIZE = 312
MIN_CELL_SIZE = 3
MAX_CELL_SIZE = 48
MIN_PANEL_WIDTH = 128
LEGEND_ICON_SIZE = 14
LEGEND_INDENT = 20
SCORE_LENGTH = 20  # characters, as are the caption's limits
MIN_CAPTION_LENGTH = 56
SENSE_CELL_LENGTH = 28
MAX_SENSE_COUNT = 12
LEADER_COLOR = "#1f6fd0"
INACTIVE_COLOR = "#8a8f98"
TEXT_COLORS = (INK_COLOR, LEADER_COLOR, INACTIVE_COLOR)
MAX_BUFFERED_FRAMES = 256  # these determine the layout and the palette, and the rest are streamed

logger = logging.getLogger(__name__)


type Replayable = Policy | Plan | ConstantPolicy


class _FrameContent(NamedTuple):
    picture: Image.Image
    caption: str
    leader: str | None
    score: str


def _format_values(values: Sequence[int]) -> str:
    return ",".join(map(str, values))


def _format_paper_caption(world: World, before: StepSnapshot, after: StepSnapshot) -> str:
    """Return the line under the paper's figure 2: the step, the state, the leader, its action and the next state."""
    symbol = f" [A{world.symbols[after.leader]}]" if after.leader else ""
    state = _format_values(before.senses)
    return f"{after.episode_step} ({state}){symbol} ({after.action}) -> ({_format_values(after.senses)})"


def _format_caption(episode_step: int, leader: str | None, action: str | None, senses: Iterable[str]) -> str:
    """Return a line for the last action, and then the present senses in two columns."""
    heading = f"step {episode_step}"
    if action is not None:
        heading += f": {leader} chose {action}" if leader else f": {action}"
    cells = [f"{sense:{SENSE_CELL_LENGTH}.{SENSE_CELL_LENGTH - 1}}" for sense in islice(senses, MAX_SENSE_COUNT)]
    return "\n".join([heading[: 2 * SENSE_CELL_LENGTH], *map("".join, batched(cells, 2, strict=False))])


def _format_named_caption(world: World, before: StepSnapshot, after: StepSnapshot) -> str:
    senses = map(world.describe_sense, world.senses, after.senses, strict=True)
    return _format_caption(after.episode_step, after.leader, world.actions[after.action], senses)


def _format_running_score(world: World, fitness: Fitness | None, snapshot: StepSnapshot | RenderedStep) -> str:
    if fitness is None:
        return ""
    if isinstance(fitness, Points):
        return f"{float(fitness(world.events, snapshot.event_totals)):+.1f} points"
    rates = snapshot.event_totals if world.episodic else snapshot.event_totals * 100 / snapshot.episode_step
    try:
        return f"score {float(fitness(world.events, rates)):+.1f}"
    except FitnessError:  # the first steps' rates are mostly zero, which a function may divide by
        return ""


def _render_background(
    world: World, title: str, grid_width: int, grid_height: int, caption_size: tuple[int, int]
) -> tuple[Image.Image, int]:
    """Return the title and the legend, which never change, and the y at which the list of agents starts."""
    caption_length, caption_line_count = caption_size
    legend: dict[str, str] = {}
    for character, tile in world.tiles.items() if grid_width else ():
        legend.setdefault(tile.label, character)
    panel_width = max(MIN_PANEL_WIDTH, LEGEND_INDENT + CHARACTER_WIDTH * max(map(len, [*legend, *world.agents])))
    panel_height = LINE_HEIGHT * (len(legend) + len(world.agents) + 1)
    width = max(grid_width + MARGIN + panel_width, CHARACTER_WIDTH * caption_length) + 2 * MARGIN
    height = max(grid_height, panel_height) + 2 * GRID_TOP + LINE_HEIGHT * (caption_line_count - 1)
    image = Image.new("RGB", (width, height), "white")
    draw_text(image, MARGIN, MARGIN, title[: width // CHARACTER_WIDTH - SCORE_LENGTH])
    x = 2 * MARGIN + grid_width
    y = GRID_TOP
    for label, character in legend.items():
        image.paste(Image.fromarray(render_cell(world, character, LEGEND_ICON_SIZE)), (x, y))
        draw_text(image, x + LEGEND_INDENT, y, label)
        y += LINE_HEIGHT
    return image, y + LINE_HEIGHT // 2


def _compose_frames(
    world: World, title: str, contents: Iterable[_FrameContent], layout_sample: Sequence[_FrameContent]
) -> Iterator[Image.Image]:
    """Yield a frame for each of `contents`, in a layout that fits all of `layout_sample`."""
    picture_width = max(content.picture.width for content in layout_sample)
    picture_height = max(content.picture.height for content in layout_sample)
    captions = [content.caption.splitlines() for content in layout_sample]
    line_count = max(map(len, captions))
    caption_size = max(MIN_CAPTION_LENGTH, *(len(line) for lines in captions for line in lines)), line_count
    background, agent_list_top = _render_background(world, title, picture_width, picture_height, caption_size)
    listed_agents = world.agents if any(content.leader for content in layout_sample) else ()

    for picture, caption, leader, score in contents:
        frame = background.copy()
        frame.paste(picture, (MARGIN, GRID_TOP))
        for index, agent in enumerate(listed_agents):
            marker, color = ("\u25b6", LEADER_COLOR) if agent == leader else (" ", INACTIVE_COLOR)
            y = agent_list_top + LINE_HEIGHT * index
            draw_text(frame, 2 * MARGIN + picture_width, y, f"{marker}  {agent}", color)
        draw_text(frame, frame.width - MARGIN - CHARACTER_WIDTH * len(score), MARGIN, score)
        for index, line in enumerate(caption.splitlines()):
            draw_text(frame, MARGIN, frame.height - MARGIN - LINE_HEIGHT * (line_count - index), line.rstrip())
        yield frame


def _render_world_replay(
    policy: Replayable, fitness: Fitness | None, title: str, step_count: int, uses_paper_notation: bool
) -> bytes:
    format_caption = _format_paper_caption if uses_paper_notation else _format_named_caption
    world = policy.world
    steps = trace_steps(policy) if isinstance(policy, Policy) else policy.trace_steps()
    transitions = ((before, after) for before, after in pairwise(steps) if after.episode_step)
    drawings = []
    texts = []
    for before, after in islice(transitions, step_count):
        drawings.append(get_drawing(world, after.game))
        texts.append((format_caption(world, before, after), after.leader, _format_running_score(world, fitness, after)))
    row_count = max(map(len, drawings))
    column_count = max(len(drawing[0]) if drawing else 0 for drawing in drawings)
    cell_size = max(MIN_CELL_SIZE, min(MAX_CELL_SIZE, MAX_GRID_SIZE // max(1, row_count, column_count)))
    blank = Image.new("RGB", (column_count * cell_size, row_count * cell_size), "white")
    blank_contents = [
        _FrameContent(picture=blank, caption=caption, leader=leader, score=score) for caption, leader, score in texts
    ]
    contents = (
        content._replace(picture=Image.fromarray(render_pixels(world, drawing, cell_size))) if drawing else content
        for content, drawing in zip(blank_contents, drawings, strict=True)
    )
    tile_colors = (tile.colour for tile in world.tiles.values())
    palette = create_palette([*TEXT_COLORS, *tile_colors], ["white", FLOOR_COLOR])
    return encode_gif(_compose_frames(world, title, contents, blank_contents), palette)


def _iterate_source_contents(
    policy: Replayable, fitness: Fitness | None, steps: Iterable[RenderedStep]
) -> Iterator[_FrameContent]:
    """`steps` must be lazy, because `policy.leader` belongs to the latest action."""
    world = policy.world
    assert world.source_environment is not None
    column_names = world.source_environment.encoder.layout.column_names
    for step in steps:
        leader = None if step.action is None else policy.leader
        action = None if step.action is None else f"action {step.action}"
        senses = (f"{name}: {value}" for name, value in zip(column_names, step.observation, strict=True))
        caption = _format_caption(step.episode_step, leader, action, senses)
        score = _format_running_score(world, fitness, step)
        yield _FrameContent(picture=convert_picture(step.picture), caption=caption, leader=leader, score=score)


def _render_source_replay(policy: Replayable, fitness: Fitness | None, title: str, step_count: int, mode: str) -> bytes:
    environment = policy.world.source_environment
    assert environment is not None
    seed = policy.trial.seed if isinstance(policy, Policy) else policy.seed
    policy = deepcopy(policy) if isinstance(policy, Policy) else policy  # acting advances its random generator
    with closing(environment.render_steps(policy.select_source_action, seed, mode)) as steps:
        contents = _iterate_source_contents(policy, fitness, islice(steps, step_count))
        sample = list(islice(contents, MAX_BUFFERED_FRAMES))
        palette = create_palette(TEXT_COLORS, ["white"], (content.picture for content in sample))
        return encode_gif(_compose_frames(policy.world, title, chain(sample, contents), sample), palette)


def render_replay(
    policy: Replayable, fitness: Fitness | None, title: str, step_count: int, uses_paper_notation: bool = False
) -> bytes:
    """Return a GIF of the policy's first test steps. They are in the source environment, if that can render."""
    environment = policy.world.source_environment
    for mode in environment.get_render_modes() if environment else ():
        try:
            return _render_source_replay(policy, fitness, title, step_count, mode)
        except RenderError as error:
            logger.warning("The replay cannot use render_mode %r: %s", mode, error)
    return _render_world_replay(policy, fitness, title, step_count, uses_paper_notation)
