import pytest

import evolve


@pytest.mark.slow
def test_paper_checks_each_claim_and_resume_rewrites_its_page(working_directory, monkeypatch):
    monkeypatch.setattr("evolve.analysis.paper_claims.MONOLITHIC_TRIAL_COUNTS", {1000: 2})
    study = evolve.paper(generations=6, repeats=1, trials=12, seed=1, quiet=True)
    holds = study.claims.set_index("claim")["holds"]
    assert holds["The champion of original still fights fire"]
    assert holds["With wall at 1 and the rest at 0.001, it stands by a wall"]
    assert not holds["The plug agent is irrelevant: our champion"]
    assert study.scores["paper"][:3].tolist() == [29.590, 13.446, 8.612]
    scores = study.scores.set_index("what")["ours"]
    assert scores["the paper's second vector with w-learning-online, under revised"] > 4

    page_path = study.comparison.folder / "paper.html"
    page_path.unlink()
    evolve.resume(study.comparison, quiet=True)
    assert "The champion of original still fights fire" in page_path.read_text()
