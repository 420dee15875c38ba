"""A generator whose draws follow a script, so that every outcome of a step can be visited with its probability.

Compiled code uses these functions in place of `chance`, `below` and `uniform` when it is given such a generator.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sim.model.rng import below, bits_to_float, chance, next_bits, uniform

MAX_DRAW_COUNT = 64

SCRIPTED_RNG_DTYPE = np.dtype(
    [
        ("counter", np.uint64),  # advances only for a draw that the script cannot enumerate
        ("probability", np.float64),  # of the choices so far
        ("draw_count", np.int64),
        ("script_length", np.int64),
        ("sample_index", np.int64),
        ("sample_count", np.int64),  # 0 while outcomes are enumerated
        ("choices", np.int64, (MAX_DRAW_COUNT,)),
        ("choice_counts", np.int64, (MAX_DRAW_COUNT,)),
    ],
    align=True,
)


def draw_uniform(dice: Any) -> float:
    """The first draw of each sample is stratified."""
    value = bits_to_float(next_bits(dice))
    if dice.sample_count and dice.draw_count == 0:
        dice.draw_count = 1
        value = (dice.sample_index + value) / dice.sample_count
    return value


def _is_scripted(dice: Any) -> bool:
    return bool(dice.sample_count == 0 and dice.draw_count < MAX_DRAW_COUNT)


def _read_choice(dice: Any, count: int) -> int:
    index = dice.draw_count
    if index >= dice.script_length:
        dice.choices[index] = 0
    dice.choice_counts[index] = count
    dice.draw_count += 1
    choice: int = dice.choices[index]
    return choice


def draw_chance(dice: Any, probability: float) -> bool:
    if probability <= 0 or probability >= 1:
        return probability >= 1
    if not _is_scripted(dice):
        return draw_uniform(dice) < probability
    is_true = _read_choice(dice, 2) == 1
    dice.probability *= probability if is_true else 1 - probability
    return is_true


def draw_below(dice: Any, count: int) -> int:
    if not _is_scripted(dice):
        return min(int(draw_uniform(dice) * count), int(count) - 1)
    dice.probability /= count
    return _read_choice(dice, int(count))


def advance_script(dice: Any) -> bool:
    """Select the next outcome in depth-first order, or return False after the last one."""
    length = dice.draw_count
    while length and dice.choices[length - 1] + 1 == dice.choice_counts[length - 1]:
        length -= 1
    if length:
        dice.choices[length - 1] += 1
    dice.script_length = length
    return bool(length > 0)


SCRIPTED_DRAWS: dict[Callable[..., Any], Callable[..., Any]] = {
    uniform: draw_uniform,
    chance: draw_chance,
    below: draw_below,
}
