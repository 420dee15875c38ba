"""A hash table of states, in compiled code. A state is the bytes of the scene, of `game.state` and of the senses."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.model.dtypes import RolloutState
from sim.model.rng import mix_bits

EMPTY_SLOT = -1
FNV_PRIME = np.uint64(0x100000001B3)


class StateTable(NamedTuple):
    keys: NDArray[np.uint8]  # (capacity + 1, key_size). The last row holds the key that is being looked up
    slots: NDArray[np.int32]  # a power of two of indices into `keys`

    @classmethod
    def create(cls, capacity: int, key_size: int) -> StateTable:
        slots = np.full(2 ** (2 * capacity).bit_length(), EMPTY_SLOT, np.int32)
        return cls(np.zeros((capacity + 1, key_size), np.uint8), slots)


def store_key(keys: NDArray[np.uint8], row: int, rollout_state: RolloutState, scene: Any) -> None:
    offset = 0
    for index in range(len(scene.data_bytes)):
        keys[row, offset] = scene.data_bytes[index]
        offset += 1
    for index in range(len(rollout_state.state_bytes)):
        keys[row, offset] = rollout_state.state_bytes[index]
        offset += 1
    for index in range(len(rollout_state.sense_values)):
        for shift in range(0, 32, 8):
            keys[row, offset] = (rollout_state.sense_values[index] >> shift) & 255
            offset += 1


def load_key(keys: NDArray[np.uint8], row: int, rollout_state: RolloutState, scene: Any) -> None:
    offset = 0
    for index in range(len(scene.data_bytes)):
        scene.data_bytes[index] = keys[row, offset]
        offset += 1
    for index in range(len(rollout_state.state_bytes)):
        rollout_state.state_bytes[index] = keys[row, offset]
        offset += 1
    for index in range(len(rollout_state.sense_values)):
        value = 0
        for shift in range(0, 32, 8):
            value |= int(np.int64(keys[row, offset])) << shift
            offset += 1
        rollout_state.sense_values[index] = value


def find_slot(keys: NDArray[np.uint8], slots: NDArray[np.int32], rollout_state: RolloutState, scene: Any) -> int:
    """Return the slot that holds the present state's index, or the empty one that would."""
    query = len(keys) - 1
    store_key(keys, query, rollout_state, scene)
    digest = np.uint64(0)
    for offset in range(keys.shape[1]):
        digest = (digest ^ np.uint64(keys[query, offset])) * FNV_PRIME
    mask = len(slots) - 1
    slot = int(np.int64(mix_bits(digest) & np.uint64(mask)))
    while slots[slot] != EMPTY_SLOT:
        is_equal = True
        for offset in range(keys.shape[1]):
            is_equal &= keys[slots[slot], offset] == keys[query, offset]
        if is_equal:
            break
        slot = (slot + 1) & mask
    return slot
