"""Exception types. The command line prints an InputError as one line, without a traceback."""


class InputError(ValueError):
    """An option, setting, file or reward is invalid."""


class WorldError(InputError):
    """A world violates the contract in docs/worlds.md."""


class ArbiterError(InputError):
    """An arbiter violates the contract in docs/arbiters.md."""


class CodeRequiredError(InputError):
    """A stored result used Python code, and the user has not named it or its version is no longer available."""


class RenderError(Exception):
    """An environment cannot render in a mode that it declares."""


class CompileError(Exception):
    """Compilation failed. `__cause__` is the compiler's exception."""
