"""Text, and an environment's own rendering, as images for a replay. All lengths are in pixels."""

import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from sim.model.rendering import INK_COLOR

LINE_HEIGHT = 17
CHARACTER_WIDTH = 7
MIN_PICTURE_SIZE = 312
MAX_PICTURE_SIZE = 640
MAX_TEXT_ROWS = 100
MAX_TEXT_COLUMNS = 200
ANSI_COLORS = ("#555555", "#e5484d", "#2f9e44", "#d9a400", "#3b82f6", "#c850c0", "#12a5b8", "#aaaaaa")
_ESCAPE_OR_CHARACTER = re.compile(r"\x1b\[(?P<parameters>[0-9;?]*)(?P<command>[A-Za-z])|(?P<character>.)", re.DOTALL)
_EXTENDED_COLOR = re.compile(r"\b[34]8;(5;\d+|2;\d+;\d+;\d+);?")


class _Style(NamedTuple):
    foreground: str = INK_COLOR
    background: str = "white"


@cache
def _render_glyph(character: str) -> Image.Image:
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSansMono.ttf"), 12)
    mask = Image.new("L", (int(font.getlength(character)) + 1, LINE_HEIGHT))
    ImageDraw.Draw(mask).text((0, 0), character, 255, font)
    return mask


def draw_text(image: Image.Image, x: int, y: int, text: str, color: str = INK_COLOR) -> None:
    """Paste cached glyphs, because rasterizing each line would take most of a replay's time."""
    for index, character in enumerate(text):
        image.paste(color, (x + CHARACTER_WIDTH * index, y), _render_glyph(character))


def _update_style(style: _Style, parameters: str) -> _Style:
    """Apply the basic and bright color codes of an SGR escape sequence, and ignore its other codes."""
    for code in map(int, re.findall(r"\d+", _EXTENDED_COLOR.sub("", parameters or "0"))):
        group, index = divmod(code, 10)
        if code == 0:
            style = _Style()
        elif group in (3, 9):
            style = style._replace(foreground=ANSI_COLORS[index] if index < 8 else _Style().foreground)
        elif group in (4, 10):
            style = style._replace(background=ANSI_COLORS[index] if index < 8 else _Style().background)
    return style


def _render_ansi_text(text: str) -> Image.Image:
    """Keep the colors, because a text rendering often shows the agent's position only as a background color."""
    rows: list[list[tuple[str, _Style]]] = [[]]
    style = _Style()
    for match in _ESCAPE_OR_CHARACTER.finditer(text.expandtabs().replace("\r", "").rstrip("\n")):
        if match["command"] == "m":
            style = _update_style(style, match["parameters"])
        elif match["character"] == "\n":
            rows.append([])
        elif match["character"]:
            rows[-1].append((match["character"], style))
    rows = [row[:MAX_TEXT_COLUMNS] for row in rows[:MAX_TEXT_ROWS]]
    image = Image.new("RGB", (CHARACTER_WIDTH * max(1, *map(len, rows)), LINE_HEIGHT * len(rows)), "white")
    for row_index, row in enumerate(rows):
        for column_index, (character, style) in enumerate(row):
            x = CHARACTER_WIDTH * column_index
            y = LINE_HEIGHT * row_index
            image.paste(style.background, (x, y, x + CHARACTER_WIDTH, y + LINE_HEIGHT))
            draw_text(image, x, y, character, style.foreground)
    return image


def convert_picture(picture: NDArray[Any] | str) -> Image.Image:
    """Return an RGB image of ANSI text, or of an array of pixels at a legible size."""
    if isinstance(picture, str):
        return _render_ansi_text(picture)
    image = Image.fromarray(picture)
    image.thumbnail((MAX_PICTURE_SIZE, MAX_PICTURE_SIZE))
    scale = max(1, MIN_PICTURE_SIZE // max(image.size))
    return image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
