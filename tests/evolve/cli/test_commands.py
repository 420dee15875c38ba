import json
from pathlib import Path

import pytest
from PIL import Image

import evolve
from tests.evolve.stored_files import list_visible_files
from tests.helpers import CORRIDOR_WORLD, SMALL_RUN_FLAGS

pytestmark = pytest.mark.slow


def test_main_command_prints_summary_and_saves_run(run_cli, working_directory, rendering):
    result = run_cli(SMALL_RUN_FLAGS.replace("--quiet", ""))
    (directory,) = (working_directory / "runs").iterdir()
    champion = json.loads((directory / "champion.json").read_text())
    assert result.exit_code == 0
    assert "generation 1/4: best" in result.stderr
    assert "\r" not in result.stderr
    for expected in (f"{champion['score']:.2f} [", "hierarchy", "equal rewards", directory.name):
        assert expected in result.stdout
    assert list_visible_files(directory) >= {"run.json", "candidates.csv", "score.png", "rewards.png", "champion.png"}


@pytest.mark.parametrize("world", ["ant", "vacuum", pytest.param(CORRIDOR_WORLD, id="corridor"), "gym:fruit-tree-v0"])
def test_every_command_works_on_another_world(run_cli, world):
    def run_command(line):
        result = run_cli(line, "--world", world)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    assert "4 generations of 8" in run_command(f"{SMALL_RUN_FLAGS} --out run")
    assert "5 generations of 8" in run_command("resume run --generations 5")
    champion = evolve.Run("run").champion
    assert json.loads(run_command("score run --trials 4 --seed 1 --json"))[0]["score"] == champion.score
    assert str(champion.estimate) in run_command("explain run --trials 4")
    assert str(champion.estimate) in Path(run_command("report run").strip()).read_text()
    with Image.open(run_command("replay run --steps 9").strip()) as animation:
        assert animation.n_frames == 9

    assert "on the same 4 held-out trials" in run_command(f"compare --repeats 1 {SMALL_RUN_FLAGS} --out study")
    assert Path(run_command("report study").strip()).read_text().count("data:image/gif") == 2
