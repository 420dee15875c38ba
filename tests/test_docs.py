"""Every command and program in the manual, at a small size."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from evolve.cli.commands import COMMANDS, DEFAULT_COMMAND
from evolve.options import get_declared_options
from sim.model.settings import LEARNING_SETTINGS
from sim.worlds.house import world
from tests.helpers import PROJECT_ROOT, SHORT_PHASE_SETTINGS

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
SMALL_BUDGET = {"generations": 2, "population": 8, "trials": 3, "repeats": 2}


def read_code_blocks(page):
    """Return (language, code) for each fenced block."""
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def has_examples(page):
    return any(language in ("python", "sh") for language, _ in read_code_blocks(page))


def add_small_budget_flags(arguments):
    options = get_declared_options(COMMANDS.get(arguments[0], COMMANDS[DEFAULT_COMMAND]).options_type)
    flags = [f"--{name}={value}" for name, value in SMALL_BUDGET.items() if name in options]
    if "settings" in options and "--problem" not in arguments:
        flags += [f"--set={name}={step_count}" for name, step_count in SHORT_PHASE_SETTINGS.items()]
    return [*arguments, *flags]


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.stem)
def test_examples_run_without_error(run_cli, page, monkeypatch):
    monkeypatch.setattr("evolve.analysis.paper_claims.MONOLITHIC_TRIAL_COUNTS", {1000: 2})
    shutil.copytree(PROJECT_ROOT / "examples", "examples")
    is_tutorial = page.stem == "tutorial"  # which runs at full size, and must print what it quotes
    for language, code in read_code_blocks(page):
        if file_name_comment := re.match(r"# (\S+\.\w+)\n", code):
            Path(file_name_comment[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in re.findall(r"^python -m evolve (.*)", code, re.MULTILINE):
                arguments = shlex.split(line, comments=True)
                result = run_cli("", *(arguments if is_tutorial else add_small_budget_flags(arguments)))
                assert result.exit_code == 0, f"{line}: {result.stderr}"
                assert result.stdout.strip(), line
        elif language == "text" and is_tutorial:
            assert code.strip() in result.stdout
        elif language == "text" and page.stem == "problems":
            assert code.strip() in run_cli("--problem tune.py --budget 100 --time-limit 0").stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_point_to_existing_files(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"), re.MULTILINE
        )
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("page_name", "settings"), [("house", world.settings), ("method", LEARNING_SETTINGS)])
def test_settings_table_lists_every_default(page_name, settings):
    text = (PROJECT_ROOT / f"docs/{page_name}.md").read_text(encoding="utf-8")
    assert [name for name, setting in settings.items() if f"| `{name}` | {setting.default:,g} |" not in text] == []


def test_reference_lists_every_flag():
    text = (PROJECT_ROOT / "docs/reference.md").read_text(encoding="utf-8")
    flags = {
        f"--{option.flag_name or name}".replace("_", "-")
        for command in COMMANDS.values()
        for name, option in command.get_options().items()
    }
    assert [flag for flag in sorted(flags) if flag not in text] == []
