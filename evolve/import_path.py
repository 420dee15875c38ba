"""Keep a user's `fitness.py`, `sim.py` or `fitness/` from replacing the packages that `evolve` imports."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

PROGRAM_VARIABLE = "REWARD_EVOLVE_PROGRAM"  # set in the process of a call, and in its descendants


def resolve_shadowed_packages() -> None:
    """Give the installed `sim` and `fitness` priority on the command line, and over directories that hold no package.

    Raises:
        ImportError: If a module of the importing program has one of these names. Replacing it would break the program.
    """
    if PROGRAM_VARIABLE in os.environ:  # a call needs neither package, so these names are free for its project
        return
    root = Path(__file__).parents[1]
    is_command_line = sys.argv[:1] == ["-m"] and "evolve" in sys.orig_argv
    for name in ("sim", "fitness"):
        spec = find_spec(name)
        origin = spec.origin if spec else None
        expected = root / name / "__init__.py"
        if not expected.exists() or (origin and Path(origin).resolve() == expected.resolve()):
            continue
        if origin and not is_command_line:
            raise ImportError(
                f"{origin} hides reward-evolve's package {name!r}: rename it, or use the command line", path=origin
            )
        sys.path.insert(0, str(root))
