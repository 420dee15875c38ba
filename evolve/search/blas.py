"""Linear algebra whose results do not depend on the number of cores."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded before the controller looks
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_get_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def use_one_blas_thread() -> Iterator[None]:
    """More threads would spin while the workers need the cores, and make rounding depend on the core count."""
    with _lock, _get_controller().limit(limits=1, user_api="blas"):
        yield
