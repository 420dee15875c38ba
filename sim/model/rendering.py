"""Rendering a world's drawing as text or pixels.

A drawing is rows of cells. A cell is a string with one character for each object, bottom layer first.
"""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, ImageColor, ImageDraw, ImageFont

from sim.model.world import Game, Record, World
from sim.support.errors import WorldError, format_user_error
from sim.support.validation import require_known

Drawing = Sequence[Sequence[str]]
FLOOR_COLOR = "#f7f5f0"
INK_COLOR = "#22252b"
OVERSAMPLING = 4
MAX_CELLS = 256  # along a side

_POLYGON_VERTICES: dict[str, list[tuple[float, float]]] = {
    "square": [(0, 0), (1, 0), (1, 1), (0, 1)],
    "diamond": [(0.5, 0.08), (0.92, 0.5), (0.5, 0.92), (0.08, 0.5)],
    "up": [(0.5, 0.1), (0.88, 0.88), (0.12, 0.88)],
    "right": [(0.9, 0.5), (0.12, 0.88), (0.12, 0.12)],
    "down": [(0.5, 0.9), (0.12, 0.12), (0.88, 0.12)],
    "left": [(0.1, 0.5), (0.88, 0.12), (0.88, 0.88)],
}
_CIRCLE_RADII = {"disc": 0.4, "dot": 0.18}


class _Boolean(int):
    """A NumPy boolean that can also repeat a string, which np.bool_ cannot. Unlike on a bool, `~` negates it."""

    def __invert__(self) -> _Boolean:
        return _Boolean(not self)

    def __and__(self, other: Any) -> Any:
        return _convert_scalar(np.bool_(self) & _restore_boolean(other))

    def __or__(self, other: Any) -> Any:
        return _convert_scalar(np.bool_(self) | _restore_boolean(other))

    def __xor__(self, other: Any) -> Any:
        return _convert_scalar(np.bool_(self) ^ _restore_boolean(other))


def _restore_boolean(value: Any) -> Any:
    return np.bool_(value) if isinstance(value, _Boolean) else value


def _convert_scalar(value: Any) -> Any:
    return _Boolean(value) if isinstance(value, np.bool_) else value


class _BooleanArray(np.ndarray):
    """A boolean array whose elements work in `"#" * scene.wall[y, x]`."""

    def __getitem__(self, index: Any) -> Any:
        return _convert_scalar(super().__getitem__(index))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return _convert_scalar(array[()]) if return_scalar else array.view(_BooleanArray)


def _convert_field(value: Any) -> Any:
    if not value.ndim:
        return value.item()
    return value.view(_BooleanArray) if value.dtype == np.bool_ else value


def _convert_record(record: Record) -> SimpleNamespace:
    """Return `record` with Python scalars, so that `"x" * (cell == state.position)` works."""
    fields = ((name, record[name]) for name in record.dtype.names)
    return SimpleNamespace(**{name: _convert_field(value) for name, value in fields})


def get_drawing(world: World, game: Game) -> Drawing:
    """Return the validated result of `world.draw`, or no rows if the world has no such function."""
    _check_tiles(world)
    if world.draw is None:
        return []
    try:
        rows = [[cell.strip() for cell in row] for row in world.draw(Game(*map(_convert_record, game))) or ()]
    except Exception as error:
        raise WorldError(format_user_error(error, world.draw.__code__.co_filename)) from error
    row_lengths = sorted({len(row) for row in rows})
    if len(row_lengths) != 1 or not 0 < row_lengths[0] <= MAX_CELLS or len(rows) > MAX_CELLS:
        raise WorldError(
            f"world {world.name!r}: draw must return rows of one length, with 1 to {MAX_CELLS} rows and columns, "
            f"not {len(rows)} rows of lengths {row_lengths}"
        )
    return rows


@cache
def _check_tiles(world: World) -> None:
    for character, tile in world.tiles.items():
        require_known(f"shape for tile {character!r}:", [tile.shape], [*_POLYGON_VERTICES, *_CIRCLE_RADII])
        try:
            ImageColor.getrgb(tile.colour)
        except ValueError, TypeError:
            raise WorldError(
                f"the colour of tile {character!r} must be #rrggbb or a CSS name, not {tile.colour!r}"
            ) from None


def render_text(drawing: Drawing) -> str:
    """Return one line for each row, with the top character of each cell."""
    return "".join("".join(cell[-1:] or " " for cell in row) + "\n" for row in drawing)


@cache
def render_cell(world: World, cell: str, size: int) -> NDArray[np.uint8]:
    """Return an image of shape (size, size, 3). A character that has no tile is drawn as text."""
    side = size * OVERSAMPLING
    image = Image.new("RGB", (side, side), FLOOR_COLOR)
    canvas = ImageDraw.Draw(image)
    for character in cell:
        tile = world.tiles.get(character)
        if tile is None:
            canvas.text((side / 2, side / 2), character, INK_COLOR, ImageFont.load_default(side * 0.8), anchor="mm")
        elif tile.shape in _CIRCLE_RADII:
            canvas.circle((side / 2, side / 2), side * _CIRCLE_RADII[tile.shape], tile.colour)
        else:
            canvas.polygon([(x * side, y * side) for x, y in _POLYGON_VERTICES[tile.shape]], tile.colour)
    return np.asarray(image.reduce(OVERSAMPLING))


def render_pixels(world: World, drawing: Drawing, cell_size: int) -> NDArray[np.uint8]:
    """Return an image of shape (row_count * cell_size, column_count * cell_size, 3)."""
    cells = np.array([[render_cell(world, cell, cell_size) for cell in row] for row in drawing])
    return cells.swapaxes(1, 2).reshape(len(drawing) * cell_size, -1, 3)
