import pytest
from PIL import Image

import evolve
from tests.evolve.stored_files import list_visible_files
from tests.helpers import SMALL_RUN_OPTIONS, TUG_WORLD

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("file_format", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_plot_overlays_runs_in_each_format(working_directory, completed_run, file_format, signature):
    figures = evolve.plot(completed_run, completed_run, format=file_format, out="figures")
    assert list(figures) == ["score", "rewards", "champion", "rates"]
    assert list_visible_files("figures") == {f"{name}.{file_format}" for name in figures}
    assert all(path.read_bytes().startswith(signature) for path in figures.paths)
    assert len(figures["score"].axes[0].collections) >= 2


def test_names_with_combining_marks_are_stored_and_plotted(working_directory, rendering):
    source = TUG_WORLD.read_text().replace("went_left", "नदी").replace('"right": Agent', '"दायाँ": Agent')
    (working_directory / "world.py").write_text(source.replace("paid.right", "paid.दायाँ"), encoding="utf-8")
    run = evolve.run(**SMALL_RUN_OPTIONS, world="world.py")
    assert list(run.champion.events) == ["नदी", "went_right"]
    assert (run.folder / "score.png").exists()


def test_replay_has_one_frame_per_step(working_directory, completed_run):
    with Image.open(evolve.replay(completed_run, steps=12, out="replays/one.gif")) as animation:
        assert animation.n_frames == 12
