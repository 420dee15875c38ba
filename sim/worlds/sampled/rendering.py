"""An environment's own rendering, without a display."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from sim.support.errors import RenderError

RENDER_MODES = ("rgb_array", "ansi")  # in order of preference
HEADLESS_VARIABLES = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


@contextmanager
def use_headless_drivers() -> Iterator[None]:
    """Make pygame use no display or audio device, and then restore the environment variables."""
    previous_values = {name: os.environ[name] for name in HEADLESS_VARIABLES if name in os.environ}
    os.environ.update(HEADLESS_VARIABLES)
    try:
        yield
    finally:
        for name in HEADLESS_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(previous_values)


def make_rendering_environment(factory: Callable[..., gymnasium.Env[Any, Any]], mode: str) -> gymnasium.Env[Any, Any]:
    """Return an environment with this `render_mode`, or raise RenderError."""
    try:
        return factory(render_mode=mode)
    except Exception as error:
        raise RenderError(str(error)) from error


def capture_picture(env: gymnasium.Env[Any, Any]) -> NDArray[np.uint8] | str:
    """Return a copy of the environment's RGB image or its text, or raise RenderError."""
    try:
        picture: Any = env.render()
    except Exception as error:
        raise RenderError(f"render() raised {type(error).__name__}: {error}") from error
    if isinstance(picture, str | StringIO):
        return picture if isinstance(picture, str) else picture.getvalue()
    pixels = np.asarray(picture)
    if pixels.dtype.kind not in "iu" or pixels.shape[2:] not in ((3,), (4,)) or not pixels.size:
        raise RenderError(
            "render() must return text or integers of shape (height, width, 3), "
            f"not {type(picture).__name__} of shape {pixels.shape} and dtype {pixels.dtype}"
        )
    return pixels[..., :3].astype(np.uint8)
