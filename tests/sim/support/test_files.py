import pytest

from sim.support.errors import InputError
from sim.support.files import MEGABYTE, read_text


def test_byte_order_mark_is_removed(tmp_path):
    (tmp_path / "file").write_text("é", encoding="utf-8-sig")
    assert read_text(tmp_path / "file") == "é"


def test_size_limit_is_inclusive(tmp_path):
    path = tmp_path / "file"
    path.write_text("a" * MEGABYTE)
    assert len(read_text(path)) == MEGABYTE
    path.write_text("a" * (MEGABYTE + 1))
    with pytest.raises(InputError, match="larger than the limit of 1 MB"):
        read_text(path)


def test_missing_or_undecodable_file_is_an_input_error(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(InputError, match=r"cannot read .*file: No such file"):
        read_text(path)
    path.write_text("é", encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_text(path)
