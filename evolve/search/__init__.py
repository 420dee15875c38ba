"""Ask-and-tell searches over the unit cube. They are imported on demand, so that listing them loads no library."""

from pkgutil import resolve_name

from sim.support.validation import require_known
lazy from evolve.search.base import Search
lazy from evolve.search.user_search import load_user_search
lazy from sim.support.user_code import is_python_reference

BUILTIN_SEARCHES = {
    "ga": "evolve.search.ga:GeneticAlgorithm",
    "surrogate": "evolve.search.surrogate:SurrogateSearch",
    "cma": "evolve.search.cma_es:CMAES",
    "random": "evolve.search.random_search:RandomSearch",
    "nsga2": "evolve.search.nsga2:NSGA2",
}


def load_search(name: str) -> type[Search]:
    require_known("search", [name], BUILTIN_SEARCHES)
    search_class: type[Search] = resolve_name(BUILTIN_SEARCHES[name])
    return search_class


def resolve_search(choice: object) -> tuple[str, type[Search]]:
    """Return the name and class of a user's choice: a built-in name, `FILE.py`, `FILE.py:name` or a class."""
    if isinstance(choice, str) and not is_python_reference(choice):
        return choice, load_search(choice)
    search_class = load_user_search(choice)
    return search_class.__name__, search_class
