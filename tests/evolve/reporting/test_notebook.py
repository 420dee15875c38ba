import pytest

import evolve
from tests.helpers import SMALL_RUN_OPTIONS


def test_run_displays_its_score(completed_run):
    assert f"<td>{completed_run.champion.estimate}</td>" in completed_run._repr_html_()


def test_unfinished_run_displays_the_cause(copied_run):
    (copied_run / "champion.json").unlink()
    assert "champion.json is missing" in evolve.Run(copied_run)._repr_html_()


def test_comparison_escapes_its_labels(working_directory):
    (working_directory / "<b>.toml").write_text('base = "revised"')
    assert "&lt;b&gt;" in evolve.compare("<b>.toml", repeats=1, **SMALL_RUN_OPTIONS)._repr_html_()


@pytest.mark.slow
def test_explanation_shows_published_score_beside_its_own(copied_run):
    explanation = evolve.explain(copied_run, trials=2, quiet=True)
    published = str(evolve.Run(copied_run).champion.estimate)
    assert published != str(explanation.score.estimate)
    for text in (explanation.describe(), explanation._repr_html_()):
        assert published in text
        assert str(explanation.score.estimate) in text
