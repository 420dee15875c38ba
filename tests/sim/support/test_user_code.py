import hashlib
import pickle
from functools import partial
from pathlib import Path

import pytest

from sim.support.errors import InputError
from sim.support.user_code import CodeReference, SourceFile, is_python_reference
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
