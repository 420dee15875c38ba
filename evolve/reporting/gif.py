"""Encoding frames as a GIF with one palette."""

import io
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
from PIL import Image, ImageColor

FRAME_MILLISECONDS = 140
MAX_COLOR_COUNT = 255  # one index stays free for transparency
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
    colors = [*backgrounds, *foregrounds, *blends, *_select_picture_colors(pictures)][:MAX_COLOR_COUNT]
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for color in colors for channel in color])
    return palette


def encode_gif(frames: Iterable[Image.Image], palette: Image.Image) -> bytes:
    """`optimize` makes unchanged pixels transparent, which gives a quarter of the size."""
    first_frame, *other_frames = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    content = io.BytesIO()
    first_frame.save(content, "GIF", append_images=other_frames, duration=FRAME_MILLISECONDS, loop=0, optimize=True)
    return content.getvalue()
