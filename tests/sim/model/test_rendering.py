from sim import Tile
from sim.model.rendering import render_pixels, render_text
from tests.sim.minimal_world import create_world, do_nothing


def test_text_shows_the_top_character_of_each_cell():
    assert render_text([["ab", ""], ["", "c"]]) == "b \n c\n"


def test_pixels_show_tiles_in_layers():
    world = create_world(do_nothing, tiles={"#": Tile("wall", "#ff0000"), ".": Tile("dirt", "blue", "disc")})
    pixels = render_pixels(world, [["#", "#."]], cell_size=10)
    assert pixels.shape == (10, 20, 3)
    assert pixels[5, 5].tolist() == pixels[0, 10].tolist() == [255, 0, 0]
    assert pixels[5, 15].tolist() == [0, 0, 255]
