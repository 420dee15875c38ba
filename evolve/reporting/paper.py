"""The result of `paper`, as data frames, text and files."""

from dataclasses import dataclass

import pandas as pd

from evolve.analysis.paper_claims import Claim, PaperScore
from evolve.reporting.table import Table, join_paragraphs
from evolve.storage.comparison import PAPER_SCORES_FILE, Comparison, Rows
from evolve.storage.files import write_csv
from evolve.storage.outputs import PAPER_REPORT_FILE

CLAIMS_FILE = "claims.csv"


def _format_evidence(claim: Claim) -> str:
    return claim.evidence_template.format_map(claim.measurements)


@dataclass(frozen=True, kw_only=True)
class Study:
    """The paper's study, repeated."""

    comparison: Comparison
    paper_scores: list[PaperScore]
    checked_claims: list[Claim]

    @property
    def scores(self) -> pd.DataFrame:
        """Our scores beside the paper's: columns what, ours, low, high and paper."""
        return pd.DataFrame(self._list_score_rows())

    @property
    def claims(self) -> pd.DataFrame:
        """The paper's claims: columns claim, holds and measured."""
        return pd.DataFrame(self._list_claim_rows())

    def describe(self) -> str:
        """Return the summary that the command prints."""
        claims = "\n".join(
            f"{'HOLDS' if claim.holds else 'DOES NOT HOLD'}: {claim.statement}\n    {_format_evidence(claim)}"
            for claim in self.checked_claims
        )
        location = f"Saved in {self.comparison.folder}, with {PAPER_REPORT_FILE}"
        return join_paragraphs([self._create_score_table(), claims, location])

    def create_tables(self) -> list[Table]:
        claims = Table(
            title="The paper's claims",
            header=["claim", "result", "evidence"],
            rows=[
                [claim.statement, "holds" if claim.holds else "does not hold", _format_evidence(claim)]
                for claim in self.checked_claims
            ],
            wraps_text=True,
        )
        return [self._create_score_table(), claims]

    def save_tables(self) -> None:
        write_csv(self.comparison.folder / PAPER_SCORES_FILE, self._list_score_rows())
        write_csv(self.comparison.folder / CLAIMS_FILE, self._list_claim_rows())

    def _list_score_rows(self) -> Rows:
        return [
            {
                "what": score.label,
                "ours": score.measured.mean,
                "low": score.measured.low,
                "high": score.measured.high,
                "paper": score.published,
            }
            for score in self.paper_scores
        ]

    def _list_claim_rows(self) -> Rows:
        return [
            {"claim": claim.statement, "holds": claim.holds, "measured": _format_evidence(claim)}
            for claim in self.checked_claims
        ]

    def _create_score_table(self) -> Table:
        return Table(
            title="Our scores and the paper's, in points per 100 steps",
            header=["", "ours [95% interval]", "paper"],
            rows=[
                [score.label, str(score.measured), f"{score.published:.3f}" if score.published else ""]
                for score in self.paper_scores
            ],
            note="The house was fitted to the paper's 13.446 and 8.612, so those two matches are no evidence.",
        )
