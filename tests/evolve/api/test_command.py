import pytest

import evolve
from evolve.api.command import replace_flags
from evolve.options import AuditOptions, RunOptions, get_declared_options


@pytest.mark.parametrize(("function_name", "options_type"), [("run", RunOptions), ("audit", AuditOptions)])
def test_docstring_has_every_option_and_an_example(function_name, options_type):
    docstring = getattr(evolve, function_name).__doc__
    assert [name for name in get_declared_options(options_type) if f"\n    {name}: " not in docstring] == []
    assert f"Example:\n    evolve.{function_name}(" in docstring


def test_only_own_flags_of_the_first_line_become_keywords():
    message = "give --time-limit or --world a.py, not --speed\nusage: train.py --seed"
    assert replace_flags(message) == "give `time_limit` or world='a.py', not --speed\nusage: train.py --seed"


def test_error_names_keyword_in_python_and_flag_on_command_line(run_cli, working_directory):
    with pytest.raises(evolve.InputError, match="calls of a `problem`"):
        evolve.run(budget=10)
    assert "calls of a --problem" in run_cli("--budget 10").stderr
