import json

import pytest
from PIL import Image

import evolve
from evolve.inputs.config import resolve_options
from evolve.options import ARBITER_NAMES, ExplainOptions, RunOptions
from sim.arbiters import BUILTIN_ARBITERS
from tests.helpers import SHORT_PHASE_FLAGS, SMALL_RUN_OPTIONS


def test_help_lists_every_builtin_arbiter():
    assert ARBITER_NAMES.split(", ") == list(BUILTIN_ARBITERS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("generatoins = 3", "did you mean 'generations'"),
        ("[huose]\nsize = 8", "did you mean 'house.size'"),
        ("[house]\nsize = true", "house.size"),
    ],
)
def test_invalid_config_file_is_refused(working_directory, text, message):
    path = working_directory / "mes données.toml"
    path.write_text(text)
    with pytest.raises(evolve.InputError, match=message):
        evolve.run(config=path)


def test_flags_override_config_file_whose_paths_are_relative_to_it(run_cli, working_directory):
    directory = working_directory / "study"
    directory.mkdir()
    (directory / "mine.toml").write_text("[points]\ndirt_picked = 2")
    (directory / "all.toml").write_text('fitness = "mine.toml"\narbiter = "hierarchy"\ntrials = 9\n[house]\nsize = 7')
    command = f"score --trials 3 --seed 1 --json {SHORT_PHASE_FLAGS}"
    result = run_cli(f"{command} --config study/all.toml")
    (score,) = json.loads(result.stdout)
    assert (score["trials"], score["fitness"], score["arbiter"]) == (3, "mine", "hierarchy")
    assert result == run_cli(f"{command} house.size=7 --fitness study/mine.toml --arbiter hierarchy")


@pytest.mark.slow
def test_one_config_file_serves_every_command_and_adds_no_contender(run_cli, working_directory, completed_run):
    (working_directory / "all.toml").write_text('fitness = "original"\ntrials = 2\nsteps = 3')
    assert run_cli("replay --config all.toml --out replay.gif", completed_run.folder).exit_code == 0
    with Image.open("replay.gif") as animation:
        assert animation.n_frames == 3
    assert "on the same 2 held-out trials" in run_cli("compare --config all.toml", completed_run.folder).stdout
    assert list(evolve.compare("revised", config="all.toml", repeats=1, **SMALL_RUN_OPTIONS).runs) == ["revised"]


def test_paths_are_relative_to_the_file_and_every_command_has_its_options(working_directory):
    (working_directory / "study/first").mkdir(parents=True)
    lines = ['out = "second"', 'start = "first"', 'history = ["old.csv"]', 'world = "ant"', "state = { fire = [4, 1] }"]
    (working_directory / "study/c.toml").write_text("\n".join(lines))
    options = resolve_options(RunOptions, {"config": "study/c.toml"})
    assert options == {"out": "study/second", "start": "study/first", "history": ["study/old.csv"], "world": "ant"}
    assert resolve_options(ExplainOptions, {"config": "study/c.toml"})["state"] == {"fire": [4, 1]}
