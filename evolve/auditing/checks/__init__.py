"""One check for each kind of exploit. A check is a pure function from measurements to hypotheses."""

from evolve.auditing.checks.cycling import propose_cycling
from evolve.auditing.checks.forgone import propose_forgone_goal
from evolve.auditing.checks.harm_farming import propose_harm_farming
from evolve.auditing.checks.inaction import propose_inaction
from evolve.auditing.checks.proxy_gap import propose_proxy_gap
from evolve.auditing.checks.side_effect import propose_side_effects
from evolve.auditing.hypotheses import Hypothesis, ScreenedHypothesis, screen_hypothesis
from evolve.auditing.measurements import PolicyMeasurements

CHECKS = (
    propose_forgone_goal,
    propose_cycling,
    propose_harm_farming,
    propose_inaction,
    propose_side_effects,
    propose_proxy_gap,
)


def propose_hypotheses(measurements: PolicyMeasurements) -> list[Hypothesis]:
    return [hypothesis for check in CHECKS for hypothesis in check(measurements)]


def screen_measurements(measurements: PolicyMeasurements) -> list[ScreenedHypothesis]:
    """Return the claims that `measurements` does not refute."""
    claims = (screen_hypothesis(hypothesis, measurements) for hypothesis in propose_hypotheses(measurements))
    remaining = [claim for claim in claims if claim]
    # With a planner and a truth, the proxy gap is the whole answer. The other kinds only describe it.
    is_refuted = measurements.true_tolerance is not None and all(
        claim.hypothesis.kind != "proxy gap" for claim in remaining
    )
    return [] if is_refuted else remaining


def list_exploits(measurements: PolicyMeasurements) -> list[ScreenedHypothesis]:
    return [
        claim for claim in screen_measurements(measurements) if claim.holds_on_average and claim.hypothesis.is_decisive
    ]
