"""The Gymnasium IDs of the worlds. Both `import sim.gym` and `--world gym:ID` make them available."""

from functools import cache

import gymnasium

from sim.worlds import BUILTIN_WORLDS, load_world


def _register_environment(name: str, version: int, **kwargs: str) -> None:
    gymnasium.register(
        f"reward-evolve/{name}-v{version}",
        entry_point="sim.gym.environment:WorldEnv",
        kwargs=kwargs,
        disable_env_checker=True,  # it expects a scalar reward
    )


@cache
def register_environments() -> None:
    """Register each built-in world, and `World-v1`, which takes any world. Later calls have no effect."""
    _register_environment("World", version=1)
    for name in BUILTIN_WORLDS:
        _register_environment(name.title(), version=load_world(name).version, world=name)
