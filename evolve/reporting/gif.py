"""Encoding frames as a GIF with one palette."""

from collections.abc import Iterable, Sequence
from itertools import batched, pairwise

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

FRAME_MILLISECONDS = 140
TRANSPARENT_INDEX = 255
MAX_PICTURE_COLORS = 230
BLEND_FRACTIONS = (0.5, 0.25, 0.75)


def _select_picture_colors(pictures: Iterable[Image.Image]) -> Sequence[tuple[int, ...]]:
    """Quantize the distinct colors, not the pixels, so that a small sprite keeps its colors."""
    colors = {color for picture in pictures for _, color in picture.getcolors(picture.width * picture.height) or ()}
    if not colors:
        return []
    strip = Image.fromarray(np.array([sorted(colors)], np.uint8))
    channels = strip.quantize(MAX_PICTURE_COLORS, Image.Quantize.MAXCOVERAGE).getpalette() or []
    return list(batched(channels, 3, strict=True))[:MAX_PICTURE_COLORS]


def create_palette(
    foreground_colors: Iterable[str], background_colors: Sequence[str], pictures: Iterable[Image.Image] = ()
) -> Image.Image:
    """Return a palette of these colors, of the blends between them for antialiased edges, and of RGB `pictures`."""
    foregrounds = [ImageColor.getrgb(color)[:3] for color in dict.fromkeys(foreground_colors)]
    backgrounds = [ImageColor.getrgb(color) for color in background_colors]
    blends = [
        tuple(round(start + fraction * (end - start)) for start, end in zip(foreground, background, strict=True))
        for fraction in BLEND_FRACTIONS
        for foreground in foregrounds
        for background in backgrounds
    ]
    colors = [*backgrounds, *foregrounds, *blends, *_select_picture_colors(pictures)][:TRANSPARENT_INDEX]
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for color in colors for channel in color])
    return palette


def encode_gif(frames: Iterable[Image.Image], palette: Image.Image) -> bytes:
    """Make unchanged pixels transparent, which gives a quarter of the size. `Image.save` takes seconds to do that."""
    indexed_frames = [np.asarray(frame.quantize(palette=palette, dither=Image.Dither.NONE)) for frame in frames]
    first_frame = Image.fromarray(indexed_frames[0])
    first_frame.putpalette(bytes(palette.getpalette() or ()).ljust(3 * 256, b"\0"))
    chunks, _ = GifImagePlugin.getheader(first_frame, info={"loop": 0})
    chunks += GifImagePlugin.getdata(first_frame, duration=FRAME_MILLISECONDS)
    for previous, current in pairwise(indexed_frames):
        changes = Image.fromarray(np.where(current == previous, np.uint8(TRANSPARENT_INDEX), current))
        chunks += GifImagePlugin.getdata(
            changes, duration=FRAME_MILLISECONDS, transparency=TRANSPARENT_INDEX, disposal=1
        )
    return b"".join([*chunks, b";"])
