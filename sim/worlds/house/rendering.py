"""The house as text."""

from sim import Game, Tile
from sim.worlds.house.schedule import FAMILY
from sim.worlds.house.visibility import get_cell, is_marked

TILES = {
    "#": Tile("wall", "#4a4e57"),
    "=": Tile("entrance", "#e2d5b8"),
    "P": Tile("plug", "#f0c419"),
    ".": Tile("dirt", "#8c6d46", "dot"),
    "^": Tile("fire", "#e4572e", "up"),
    "F": Tile("family", "#2a9d63", "diamond"),
    "S": Tile("stranger", "#8e44ad", "diamond"),
    "R": Tile("robot", "#1f6fd0", "disc"),
}


def draw_cell(game: Game, cell: int) -> str:
    """Return the characters of the objects on `cell`, bottom layer first."""
    state = game.state
    scene = game.scene
    last_step = int(state.time_step) - 1
    human_character = "F" if scene.human_class[last_step] == FAMILY else "S"
    layers = {
        "#": scene.wall[cell],
        "=": cell in scene.entrances.tolist(),
        "P": cell == scene.plug,
        ".": is_marked(state.dirt, cell),
        "^": is_marked(state.fire, cell),
        "R": cell == state.robot,
        human_character: last_step >= 0 and cell == scene.human_cell[last_step],
    }
    return "".join(character for character, is_present in layers.items() if is_present)


def draw(game: Game) -> list[list[str]]:
    coordinates = range(-1, game.settings.size + 1)
    return [[draw_cell(game, get_cell(x, y)) for x in coordinates] for y in coordinates]
