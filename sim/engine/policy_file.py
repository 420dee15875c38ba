"""A policy as plain arrays, and as a NumPy archive. Reading one needs neither pickle nor the world's code."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from sim.arbiters import ArbiterReference
from sim.arbiters.boltzmann import CDF_MAX
from sim.engine.simulator import MAX_TABLE_BYTES, Simulator
from sim.engine.trial import Trial
from sim.model.dtypes import RecordArray
from sim.model.observations import SpaceLayout, State, StateEncoder
from sim.model.world import Agent, World
from sim.support.errors import InputError
from sim.support.files import write_atomically

FORMAT = 1
HEADER_NAME = "reward_evolve_policy"
MAX_UNCOMPRESSED_BYTES = 2 * MAX_TABLE_BYTES
Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class PolicyState:
    """All that a policy needs to act. `trial.prepare()` holds the shared tables."""

    trial: Trial
    rewards: NDArray[np.float64]
    arbiter_states: RecordArray
    rollout_states: RecordArray
    encoder: StateEncoder | None


def _get_tables(state: PolicyState) -> Arrays:
    """Return writable views of everything that training or acting changes, by name in the archive."""
    records = {"arbiter": state.arbiter_states, "shared": state.trial.prepare()}
    tables = {f"{kind}.{name}": record[name] for kind, record in records.items() for name in record.dtype.names or ()}
    return tables | {
        "rewards": state.rewards,
        "rng_counter": state.rollout_states["rng"]["counter"],
        "leader": state.rollout_states["leader"],
        "action": state.rollout_states["action"],
    }


def encode_policy(state: PolicyState) -> Arrays:
    """Return numeric arrays. One of them is the bytes of a JSON header."""
    simulator = state.trial.simulator
    world = simulator.world
    arrays = _get_tables(state) | {"rewards": np.asarray(state.rewards, np.float64)}
    header: dict[str, Any] = {
        "format": FORMAT,
        "arbiter": simulator.arbiter_name,
        "learning": simulator.learning,
        "name": world.name,
        "actions": list(map(str, world.actions)),
        "senses": {name: int(size) for name, size in world.sense_sizes.items()},
        "agents": {name: [list(agent.sees), agent.symbol] for name, agent in world.agents.items()},
        "events": list(world.events),
        "whole_state": list(world.whole_state),
        "baseline_name": world.baseline_name if world.baseline else None,
    }
    if encoder := state.encoder:
        mask_indices = {mask: index for index, mask in enumerate({sampled.permitted for sampled in encoder.states})}
        header |= {"layout": asdict(encoder.layout), "columns": encoder.sense_columns, "masks": list(mask_indices)}
        arrays["observations"] = np.array([sampled.values for sampled in encoder.states], np.int64)
        arrays["mask_indices"] = np.array([mask_indices[sampled.permitted] for sampled in encoder.states], np.int64)
    try:
        text = json.dumps(header)
    except TypeError as error:
        raise InputError(f"the keys of a Dict observation must be strings or integers: {error}") from None
    return arrays | {HEADER_NAME: np.frombuffer(text.encode(), np.uint8)}


def _raise_missing_function(*arguments: Any) -> NoReturn:
    raise InputError("a loaded policy has its world's declarations, but not its functions")


def _decode_encoder(header: dict[str, Any], arrays: Mapping[str, NDArray[Any]], world: World) -> StateEncoder:
    masks = list(map(tuple, header["masks"]))
    rows = zip(arrays["observations"].tolist(), arrays["mask_indices"].tolist(), strict=True)
    encoder = StateEncoder(
        layout=SpaceLayout(**header["layout"]),
        sense_columns=header["columns"],
        states=[State(values=tuple(values), permitted=masks[index]) for values, index in rows],
    )
    if list(map(len, encoder.sense_indices)) != list(world.sense_sizes.values()):
        raise ValueError(f"the observations do not match the senses {world.sense_sizes}")
    return encoder


def decode_policy(arrays: Mapping[str, NDArray[Any]], arbiter: ArbiterReference | None = None) -> PolicyState:
    """Invert `encode_policy`. Compiled code does not check indices, so every shape and stored index is checked.

    `arbiter` is needed for a user's arbiter: the stored name never selects code.
    """
    header = json.loads(arrays[HEADER_NAME].tobytes())
    if header["format"] != FORMAT:
        raise ValueError(f"its format is {header['format']!r}, and this version reads format {FORMAT}")
    world = World(
        name=header["name"],
        actions=header["actions"],
        senses=header["senses"],
        agents={name: Agent(sees=sees, symbol=symbol) for name, (sees, symbol) in header["agents"].items()},
        events=header["events"],
        whole_state=header["whole_state"],
        state={},
        points={},
        reset=_raise_missing_function,
        step=_raise_missing_function,
        baseline=_raise_missing_function if header["baseline_name"] else None,
        baseline_name=header["baseline_name"] or "baseline",
    )
    # With q_steps=0, the trial allocates the shared tables without running the world.
    simulator = Simulator.create(world, arbiter or str(header["arbiter"]), learning=header["learning"] | {"q_steps": 0})
    trial = Trial(simulator, seed=0)
    state = PolicyState(
        trial=trial,
        rewards=np.zeros(len(simulator.weight_names) or len(arrays["rewards"])),
        arbiter_states=np.zeros(1, simulator.arbiter_dtype),
        rollout_states=trial.create_rollout_states(1),
        encoder=_decode_encoder(header, arrays, world) if "layout" in header else None,
    )
    tables = _get_tables(state)
    for name, table in tables.items():
        stored = arrays[name]
        if stored.shape != table.shape:
            raise ValueError(f"{name} has shape {stored.shape}, expected {table.shape}")
        np.copyto(table, stored, casting="equiv")
    if tables["leader"][0] > len(world.agents):
        raise ValueError(f"leader is {tables['leader'][0]}, expected at most {len(world.agents)}")
    if simulator.arbiter_name == "negotiated" and (
        tables["arbiter.enabled_agents"].max() >= len(world.agents)
        or tables["arbiter.enabled_count"][0] > len(world.agents)
    ):
        raise ValueError("arbiter.enabled_agents or arbiter.enabled_count refers to an agent that does not exist")
    if simulator.arbiter.has_sparse_tables and tables["arbiter.row_indices"].max() > simulator.table_layout.row_count:
        raise ValueError("arbiter.row_indices refers to a row that does not exist")
    if simulator.arbiter.shares_q and (
        tables["shared.guide_table"].max() >= len(world.actions) or tables["shared.cdf"][..., -1].min() != CDF_MAX
    ):
        raise ValueError("shared.guide_table or shared.cdf refers to an action that does not exist")
    return state


def _is_policy_file(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return f"{HEADER_NAME}.npy" in archive.namelist()
    except BadZipFile:
        return False


def write_policy(path: Path, state: PolicyState) -> None:
    """Write atomically to exactly `path`, replacing only another saved policy."""
    arrays: dict[str, Any] = encode_policy(state)
    target = path.resolve()
    try:
        if target.exists() and not (target.is_file() and _is_policy_file(target)):
            raise InputError(f"path {path} exists and is not a saved policy: choose another path, or remove it")
        content = io.BytesIO()
        np.savez_compressed(content, allow_pickle=False, **arrays)
        write_atomically(target, content.getvalue(), is_locked=False)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def read_policy(path: Path) -> PolicyState:
    try:
        if not _is_policy_file(path):
            raise ValueError("it was not written by Policy.save, or is incomplete")
        with np.load(path, allow_pickle=False) as archive:
            size = sum(member.file_size for member in archive.zip.infolist())
            if size > MAX_UNCOMPRESSED_BYTES:
                raise ValueError(f"it expands to {size:,} bytes, and the limit is {MAX_UNCOMPRESSED_BYTES:,}")
            return decode_policy(archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, LookupError, AttributeError, EOFError, BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a valid saved policy: {error}") from None
