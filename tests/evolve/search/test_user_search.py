import cloudpickle
import numpy as np
import pytest

from evolve import InputError
from evolve.search import BUILTIN_SEARCHES, load_search, resolve_search
from evolve.search.user_search import check_search
from tests.helpers import PROJECT_ROOT
from tests.user_components import SEARCH_TEXT


def check_choice(choice):
    _, search_class = resolve_search(choice)
    check_search(search_class, 16, gene_count=3, objective_count=2 if search_class.is_multi_objective else 1)
    return search_class


def write_search(directory, old="", new=""):
    assert old in SEARCH_TEXT
    path = directory / "climb.py"
    path.write_text(SEARCH_TEXT.replace(old, new))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILTIN_SEARCHES)
def test_builtin_search_passes_the_checks_of_a_users_search(name):
    assert check_choice(load_search(name)).needs_race == load_search(name).needs_race


@pytest.mark.slow
def test_optuna_example_passes_the_checks():
    assert check_choice(PROJECT_ROOT / "examples/optuna_search.py").__name__ == "OptunaSearch"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("+ noise", "+ noise[1:]", r"line 5: ask must return shape \(8, 3\), not \(7, 3\)"),
        ("+ noise", "+ noise * np.nan", "line 5: ask must return finite numbers, not nan"),
        ("self.best_genes + noise", "'genes'", "line 5: ask must return an array of numbers, not 'genes'"),
        ("default_rng(seed)", "default_rng()", "line 5: ask returns other genes after 1 generations"),
        ("return self", "self.starts = np.vstack([self.starts, noise]); return len(self.starts) + self", "after 2"),
        ("scores[:, 0]", "scores[:, 1]", "line 10: IndexError"),
        ("def tell", "def learn", "HillClimb must define tell"),
        ("class HillClimb(Search)", "class search", "must be a subclass of evolve.Search"),
        ("    def ask", "    def __init__(self, *arguments):\n        1 / 0\n    def ask", "line 6: ZeroDivision"),
    ],
)
def test_fault_is_reported_at_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        check_choice(write_search(tmp_path, old, new))


def test_search_survives_pickling_without_its_file_and_has_default_finalists(tmp_path):
    path = write_search(tmp_path)
    pickled = cloudpickle.dumps(check_choice(path))
    path.unlink()
    search = cloudpickle.loads(pickled)(2, np.empty((0, 1)))
    search.tell(np.array([[0.2], [0.7]]), np.array([[0.0], [1.0]]))
    assert search.get_finalists()[0].tolist() == [0.7]
