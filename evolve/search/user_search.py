"""A user's search: loading it, checking what it returns, and locating its errors."""

import inspect
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from evolve.core.arrays import FloatArray
from evolve.search.base import Search
from evolve.search.finalists import FinalistPool
from evolve.storage.records import CodeRecord, create_code_record
from sim.support.errors import InputError
from sim.support.fingerprint import hash_user_code
from sim.support.user_code import CodeReference, call_user_function, locate_function

DEFAULT_ATTRIBUTE = "search"
CLASS_OPTIONS = ("is_multi_objective", "needs_race", "min_population_size", "max_population_size")
CHECK_GENERATION_COUNT = 4
CHECK_POPULATION_SIZE = 8


def _is_search_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Search)


def _load_class(reference: CodeReference) -> type[Search]:
    module_name = reference.source and reference.source.layout.module_name
    declared = reference.find_declared(
        DEFAULT_ATTRIBUTE, lambda value: _is_search_class(value) and value.__module__ == module_name
    )
    search_class: type[Search] = declared or reference.load()
    if not _is_search_class(search_class):
        raise InputError(f"search {reference.name} must be a subclass of evolve.Search, not {search_class!r}")
    if inspect.isabstract(search_class):
        missing_names = " and ".join(sorted(search_class.__abstractmethods__))
        raise InputError(f"search {search_class.__name__} must define {missing_names}")
    return search_class


class CheckedSearch(Search):
    """Delegates to the class that `reference` names. Only the reference is pickled, so any worker can load it."""

    reference: ClassVar[CodeReference]

    def __init__(self, population_size: int, starts: FloatArray) -> None:
        super().__init__(population_size, starts)
        search_class = _load_class(self.reference)
        file = inspect.getfile(search_class.ask)
        self._search = call_user_function(search_class, population_size, starts.copy(), file=file)
        self._finalist_pool = FinalistPool()

    def _request_genes(self, method: Any, *arguments: Any, row_count: int | None) -> FloatArray:
        result = call_user_function(method, *arguments)
        requirement = f"{locate_function(method)}: {method.__name__} must return"
        try:
            genes = np.array(result, dtype=float)
        except TypeError, ValueError:
            raise InputError(f"{requirement} an array of numbers, not {result!r:.200}") from None
        if genes.ndim != 2 or genes.shape != (row_count or len(genes), self.gene_count):
            raise InputError(f"{requirement} shape ({row_count or 'n'}, {self.gene_count}), not {genes.shape}")
        if not np.isfinite(genes).all():
            raise InputError(f"{requirement} finite numbers, not {genes[~np.isfinite(genes)][0]}")
        return genes

    def ask_initial(self, seed: int) -> FloatArray:
        return self._request_genes(self._search.ask_initial, seed, row_count=self.population_size)

    def ask(self, seed: int) -> FloatArray:
        return self._request_genes(self._search.ask, seed, row_count=self.population_size)

    def tell(self, genes: FloatArray, scores: FloatArray) -> None:
        self._finalist_pool.add_generation(genes, scores[:, 0])
        call_user_function(self._search.tell, genes.copy(), scores.copy())

    def get_finalists(self) -> FloatArray:
        finalists = self._request_genes(self._search.get_finalists, row_count=None)
        return finalists if len(finalists) else self._finalist_pool.get_finalists()


def load_user_search(choice: object) -> type[CheckedSearch]:
    """Return a checked class, with the name and options of the one that `FILE.py`, `FILE.py:name` or a class gives."""
    reference = CodeReference.create(choice, DEFAULT_ATTRIBUTE)
    search_class = _load_class(reference)
    options = {name: getattr(search_class, name) for name in CLASS_OPTIONS}
    return type(search_class.__name__, (CheckedSearch,), {"reference": reference, "__module__": __name__, **options})


def create_search_record(search_class: type[Search]) -> CodeRecord | None:
    """Return the name and hash of a user's search, or None for a built-in one."""
    if not issubclass(search_class, CheckedSearch):
        return None
    reference = search_class.reference
    if reference.source:
        return create_code_record(reference, search_class.__name__, reference.digest)
    own_classes = [base for base in reference.target.__mro__ if not base.__module__.startswith("evolve.")]
    methods = [value for base in own_classes for value in vars(base).values() if isinstance(value, FunctionType)]
    return create_code_record(reference, search_class.__name__, hash_user_code(*methods))


def check_search(search_class: type[Search], population_size: int, gene_count: int, objective_count: int) -> None:
    """Run a user's search on made-up scores. Raise InputError unless a replay through `tell` gives the same `ask`."""
    if not issubclass(search_class, CheckedSearch):
        return
    population_size = min(population_size, max(CHECK_POPULATION_SIZE, search_class.min_population_size))
    starts = np.empty((0, gene_count))
    rng = np.random.default_rng(0)
    search = search_class(population_size, starts)
    log: list[tuple[FloatArray, FloatArray]] = []
    for seed in rng.integers(2**64, size=CHECK_GENERATION_COUNT, dtype=np.uint64).tolist():
        replayed_search = search_class(population_size, starts)
        for genes, scores in log:
            replayed_search.tell(genes, scores)
        method_name = "ask" if log else "ask_initial"
        genes = getattr(search, method_name)(seed)
        if not np.array_equal(genes, getattr(replayed_search, method_name)(seed)):
            raise InputError(
                f"{locate_function(getattr(search._search, method_name))}: {method_name} returns other genes after "
                f"{len(log)} generations are replayed through tell, so a run could not be resumed. Draw random numbers "
                "only from `seed`, and change state only in tell"
            )
        log.append((genes.clip(0, 1), rng.normal(size=(population_size, objective_count))))
        search.tell(*log[-1])
    search.get_finalists()
