import hashlib
import pickle
import shutil
import sys
from functools import partial
from pathlib import Path

import pytest

from sim.support.errors import InputError
from sim.support.source_file import SourceFile
from sim.support.user_code import CodeReference, is_python_reference
from tests.evolve.problem_files import write_files
from tests.helpers import run_python

MODULE_TEXT = "def fitness(): return 1\ndef other(): return 2\n"


@pytest.fixture
def module_path(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(MODULE_TEXT)
    return path


@pytest.mark.parametrize("value", ["a.py", "A.PY", "a.py:name", Path("dir/a.py"), r"C:\dir\a.py:name"])
def test_python_file_is_a_reference(value):
    assert is_python_reference(value) is True


@pytest.mark.parametrize("value", ["house", "a.toml", "a.pyc", "a.py/b.toml", "gym:fishwood-v0", None, print])
def test_other_values_are_not_references(value):
    assert is_python_reference(value) is False


@pytest.mark.parametrize(("suffix", "name", "result"), [("", "mine.py:fitness", 1), (":other", "mine.py:other", 2)])
def test_file_reference_loads_the_named_or_default_attribute(module_path, suffix, name, result):
    reference = CodeReference.create(f"{module_path}{suffix}", "fitness")
    assert reference.load()() == result
    assert reference.name == name
    assert reference.file == str(module_path)
    assert reference.digest == hashlib.sha256(MODULE_TEXT.encode()).hexdigest()
    assert CodeReference.create(reference, "ignored") is reference


def test_object_reference_is_named_by_the_object_or_its_type():
    def score():
        pass

    reference = CodeReference.create(score, "fitness")
    assert (reference.load(), reference.name, reference.file) == (score, "score", __file__)
    reference = CodeReference.create(partial(score), "fitness")
    assert (reference.name, reference.file) == ("partial", "")


def test_unknown_attribute_is_reported_with_the_closest_match(module_path):
    with pytest.raises(InputError, match=r"'othr' \(did you mean 'other'\?\); allowed: fitness, other$"):
        CodeReference.create(f"{module_path}:othr", "fitness").load()


def test_string_that_is_not_a_python_file_is_rejected():
    with pytest.raises(InputError, match=r"fitness must be FILE\.py or FILE\.py:name, not 'mine\.txt'"):
        CodeReference.create("mine.txt", "fitness")


def test_error_in_a_file_is_reported_at_its_line(module_path):
    module_path.write_text("\n1 / 0\n")
    with pytest.raises(InputError, match=r"mine\.py, line 2: ZeroDivisionError"):
        CodeReference.create(module_path, "fitness").load()


def test_pickled_reference_does_not_need_the_file(module_path):
    pickled = pickle.dumps(CodeReference.create(module_path, "other"))
    module_path.unlink()
    assert pickle.loads(pickled).load()() == 2


def test_source_is_executed_once_for_each_read(tmp_path):
    (tmp_path / "shared.py").write_text("")
    (tmp_path / "helper.py").write_text("import shared")
    (tmp_path / "main.py").write_text("import helper, shared")
    source = SourceFile.read(tmp_path / "main.py")
    module = source.load_module()
    assert module.helper.shared is module.shared
    assert pickle.loads(pickle.dumps(source)).load_module() is module
    assert SourceFile.read(tmp_path / "main.py").load_module() is not module


def test_loading_a_file_does_not_import_numpy(module_path):
    program = (
        "import sys\n"
        "from sim.support.user_code import CodeReference\n"
        "print(CodeReference.create(sys.argv[1], 'other').load()(), 'numpy' in sys.modules)"
    )
    assert run_python("-c", program, module_path).stdout == "2 False\n"


def test_file_imports_packages_and_cycles_once_under_their_real_names(working_directory):
    files = {
        "project/first_half.py": "import second_half\nVALUE = 3",
        "project/second_half.py": "import first_half",
        "project/my_package/__init__.py": "",
        "project/my_package/core.py": "from . import scale\nVALUE = scale.VALUE",
        "project/my_package/scale.py": "VALUE = 2",
        "project/entry.py": "import first_half as a, my_package.core as b\ndef fitness(): return a.VALUE * b.VALUE",
    }
    write_files(files)
    reference = CodeReference.create("project/entry.py", "fitness")
    assert reference.load()() == 6
    assert pickle.loads(pickle.dumps(reference.load())) is reference.load()
    Path("project/my_package/scale.py").write_text("VALUE = 5")
    edited = CodeReference.create("project/entry.py", "fitness")
    assert edited.load()() == 15
    assert edited.digest != reference.digest


def test_pickled_reference_brings_its_packages_and_the_data_that_it_names(working_directory):
    source = """
    from pathlib import Path
    from remote_package import VALUE
    fitness = Path(__file__).with_name('data.txt').read_text() * VALUE
    """
    write_files(
        {"project/entry.py": source, "project/remote_package/__init__.py": "VALUE = 2", "project/data.txt": "x"}
    )
    pickled = pickle.dumps(CodeReference.create("project/entry.py", "fitness"))
    shutil.rmtree("project")
    assert pickle.loads(pickled).load() == "xx"


def test_sibling_with_the_name_of_an_imported_module_does_not_replace_it(working_directory):
    write_files({"fitness.py": "VALUE = 4", "entry.py": "from fitness import VALUE as fitness"})
    assert CodeReference.create("entry.py", "fitness").load() == 4
    assert CodeReference.create("fitness.py:VALUE", "fitness").load() == 4
    assert hasattr(sys.modules["fitness"], "Points")
