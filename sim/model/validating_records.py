"""Views of a world's records that check each store in the interpreter, as compiled code does."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sim.model.field_values import FieldValueError, format_store_error, get_value_range, is_in_range
from sim.model.settings import Setting
from sim.model.world import Game, Record, World
from sim.support.errors import InputError
from sim.support.validation import require_integer, require_known

ANY_NUMBER = Setting(0.0)


def convert_to_number(value: Any) -> Any:
    """Return a boolean or a NumPy integer as an int, which is what `require_integer` accepts."""
    return int(value) if isinstance(value, bool | np.bool_ | np.integer) else value


def require_action(function: Callable[..., Any], action: Any, world: World) -> int:
    """Validate the `action` that `function` has returned."""
    name = f"the action that {function.__name__} returns"
    return require_integer(name, convert_to_number(action), 0, len(world.actions) - 1)


def _check_store(target: str, dtype: np.dtype[Any], values: Any) -> None:
    if value_range := get_value_range(dtype):
        for value in np.ravel(values).tolist():
            if not is_in_range(value, *value_range):
                raise FieldValueError(format_store_error(target, dtype), value)


def _widen(value: Any) -> Any:
    """Return narrow integers as int64, so that an overflow reaches the check instead of wrapping before it."""
    is_narrow = isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "iu" and value.dtype.itemsize < 8
    return value.astype(np.int64) if is_narrow else value


def _wrap_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        array = value.view(_ValidatingArray)
        array.field = np.asarray(value)
        return array
    return ValidatingRecord(value, "field") if isinstance(value, np.void) else _widen(value)


class _ValidatingArray(np.ndarray):
    """An array field, or a view of one. A copy is a local array, and follows NumPy's rules."""

    field: Any

    def __array_finalize__(self, parent: Any) -> None:
        self.field = getattr(parent, "field", None)

    def _check_values(self, values: Any) -> None:
        if np.may_share_memory(self, self.field):
            _check_store("an array element", self.dtype, values)

    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        return value if isinstance(value, np.ndarray) else _wrap_value(value)

    def __setitem__(self, index: Any, values: Any) -> None:
        self._check_values(values)
        super().__setitem__(index, values)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        operands = [np.asarray(value) if isinstance(value, _ValidatingArray) else value for value in inputs]
        if out is None:
            return getattr(ufunc, method)(*operands, **options)
        out[0][...] = getattr(ufunc, method)(*map(_widen, operands), **options)
        return out[0]


class ValidatingRecord:
    """A record that rejects unknown fields, values that a field's dtype cannot hold, and values out of `ranges`."""

    def __init__(self, record: Record, kind: str, ranges: Mapping[str, Setting] | None = None) -> None:
        vars(self).update(_record=record, _kind=kind, _ranges=ranges)

    def __getattr__(self, name: str) -> Any:
        require_known(self._kind, [name], self._record.dtype.names)
        return _wrap_value(self._record[name])

    def __setattr__(self, name: str, value: Any) -> None:
        require_known(self._kind, [name], self._record.dtype.names)
        if self._ranges is not None:
            self._ranges.get(name, ANY_NUMBER).check(f"{self._kind} {name!r}", convert_to_number(value))
        _check_store(f"field {name!r}", self._record.dtype[name].base, value)
        self._record[name] = value

    def __repr__(self) -> str:
        return repr(self._record)

    __getitem__ = __getattr__
    __setitem__ = __setattr__


def wrap_game(world: World, game: Game) -> Game:
    """Return a view of `game` that checks each store."""
    sense_ranges = {name: Setting(0, 0, size - 1) for name, size in world.sense_sizes.items()}
    return game._replace(
        state=ValidatingRecord(game.state, "state field"),
        senses=ValidatingRecord(game.senses, "sense", sense_ranges),
        paid=ValidatingRecord(game.paid, "agent", {}),
        events=ValidatingRecord(game.events, "event", {}),
        settings=ValidatingRecord(game.settings, "setting"),
        scene=ValidatingRecord(game.scene, "scene field"),
        arrays=ValidatingRecord(game.arrays, "array"),
    )


def wrap_world_functions(world: World) -> tuple[Callable[..., Any], ...]:
    """Return the world's `prepare`, `reset`, `step` and `baseline`, for the interpreter, with each store checked."""

    def prepare(scene: Record, settings: Record, rng: Record) -> None:
        if world.prepare:
            world.prepare(ValidatingRecord(scene, "scene field"), ValidatingRecord(settings, "setting"), rng)

    def reset(game: Game) -> None:
        world.reset(wrap_game(world, game))

    def step(game: Game, action: int) -> bool | None:
        terminated = world.step(wrap_game(world, game), action)
        if terminated and not world.episodic:
            raise InputError("step returned True, which ends an episode: declare the world with episodic=True")
        return terminated

    def baseline(game: Game) -> int:
        assert world.baseline
        return require_action(world.baseline, world.baseline(wrap_game(world, game)), world)

    return prepare, reset, step, baseline
