"""Arbiters: the rules that combine the agents' preferences into one action, and the resolution of a user's choice."""

from dataclasses import replace
from pathlib import Path

from sim.arbiters.base import Arbiter
from sim.arbiters.q_learning import select_random_action
from sim.arbiters.shared_q import GREATEST_MASS, NEGOTIATED, TOP_Q
from sim.arbiters.single_q import MONOLITHIC, SINGLE_Q
from sim.arbiters.w_learning import W_LEARNING, W_LEARNING_ONLINE
from sim.model.world import World
from sim.support.errors import ArbiterError
from sim.support.fingerprint import collect_dependencies, hash_user_code
from sim.support.user_code import CodeReference, is_python_reference
from sim.support.validation import require_known

DEFAULT_ATTRIBUTE = "arbiter"

ArbiterReference = str | CodeReference
"""Enough to load an arbiter on any machine. A string is a key of `get_arbiters`, and never executes a file."""

ArbiterChoice = ArbiterReference | Path | Arbiter
"""What a user may give as an arbiter. A string or path may also be `FILE.py` or `FILE.py:name`."""

BASELINE: Arbiter = Arbiter(name="baseline", summary="the world's hand-written baseline", act=None, weights=None)
RANDOM: Arbiter = Arbiter(name="random", summary="a uniformly random action", act=select_random_action, weights=None)

BUILTIN_ARBITERS: dict[str, Arbiter] = {
    arbiter.name: arbiter
    for arbiter in (W_LEARNING, TOP_Q, NEGOTIATED, GREATEST_MASS, W_LEARNING_ONLINE, SINGLE_Q, MONOLITHIC, RANDOM)
}

_revisions: dict[Arbiter, dict[str, Arbiter]] = {}


def get_arbiters(world: World) -> dict[str, Arbiter]:
    """Return the arbiters that `world` offers by name: the built-in ones, and its baseline if it has one."""
    return BUILTIN_ARBITERS | ({world.baseline_name: BASELINE} if world.baseline else {})


def _get_current_revision(arbiter: Arbiter) -> Arbiter:
    """Return a copy of `arbiter` for the values that its code now reads: kernels are cached by Phase."""
    revisions = _revisions.setdefault(arbiter, {})
    digest = collect_dependencies(*arbiter.compiled_functions).digest
    if digest not in revisions:
        revisions[digest] = replace(arbiter, training=replace(arbiter.training) if arbiter.training else None)
    return revisions[digest]


def resolve_arbiter(choice: ArbiterChoice) -> ArbiterReference:
    """Return a reference to the current version of the chosen arbiter. A file is read, but not yet executed."""
    if isinstance(choice, Arbiter):
        return CodeReference.create(_get_current_revision(choice), DEFAULT_ATTRIBUTE)
    if isinstance(choice, CodeReference) or is_python_reference(choice):
        return CodeReference.create(choice, DEFAULT_ATTRIBUTE)
    return str(choice)


def load_arbiter(reference: ArbiterReference, world: World) -> Arbiter:
    """Return the referenced arbiter.

    Raises:
        InputError: If the name is unknown, or the file does not declare a valid arbiter.
    """
    named_arbiters = get_arbiters(world)
    if isinstance(reference, str):
        require_known("arbiter", [reference], named_arbiters)
        return named_arbiters[reference]
    arbiter = reference.load()
    if not isinstance(arbiter, Arbiter):
        raise ArbiterError(f"{reference.file} must declare `{reference.attribute} = Arbiter(...)`")
    if arbiter.name in named_arbiters:
        raise ArbiterError(f"arbiter {arbiter.name!r}: name must be other than {', '.join(named_arbiters)}")
    if arbiter.act is None:
        raise ArbiterError(f"arbiter {arbiter.name!r}: act must be a function, not None")
    return arbiter


def hash_arbiter(reference: CodeReference) -> str:
    """Return the SHA-256 that a run stores for a user's arbiter."""
    if reference.source:
        return reference.digest
    arbiter = reference.load()
    options = (arbiter.shares_q, arbiter.whole_state, arbiter.weights, getattr(arbiter.training, "length_setting", ""))
    return hash_user_code(*arbiter.compiled_functions, arbiter.declare_fields, arbiter.initialize, options)
