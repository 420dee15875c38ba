"""The page about an audit."""

from collections.abc import Sequence

from evolve.reporting.audit import (
    create_champion_table,
    create_finding_table,
    format_finding_title,
    format_points_file,
    name_subject,
    summarize_audit,
)
from evolve.reporting.command import RestoreEvaluator
from evolve.reporting.html import EmbeddedImage, encode_data_url, render_template
from evolve.reporting.method import describe_audit_method
from evolve.storage.audit import Audit
from evolve.storage.audit_records import AuditResult, PolicyRecord

MAX_REPLAY_COUNT = 6
PROXY_CAPTION = (
    "True score against the audited score. Each point is a candidate of the search on one trial, and the line joins "
    "the means of successive generations. The two champions are measured on held-out trials."
)


def _identify_policy(policy: PolicyRecord) -> object:
    return policy.origin, tuple(policy.rewards.values()), policy.plan, policy.action


def list_replayed_policies(result: AuditResult) -> list[tuple[str, PolicyRecord]]:
    """Return a title and a policy for each distinct replay, the most important first."""
    confirmed = [finding for finding in result.findings if finding.status == "confirmed"]
    titled = [(name_subject(result, finding), finding.subject) for finding in confirmed]
    titled += [("optimum", result.optimum)] if result.optimum else []
    titled.append(("champion", result.champion))
    if result.repair and result.repair.champion:
        titled.append(("after the repair", result.repair.champion))
    for finding in result.findings:
        titled += [(name_subject(result, finding), finding.subject), ("reference", finding.reference)]
    distinct: dict[object, tuple[str, PolicyRecord]] = {}
    for title, policy in titled:
        distinct.setdefault(_identify_policy(policy), (title, policy))
    return list(distinct.values())[:MAX_REPLAY_COUNT]


def render_audit_page(
    audit: Audit,
    replays: Sequence[tuple[PolicyRecord, bytes]] = (),
    proxy_png: bytes | None = None,
    restore_evaluator: RestoreEvaluator | None = None,
) -> str:
    result = audit.result
    name = audit.record.search.fitness.name
    unshown = {_identify_policy(policy): content for policy, content in replays}

    def take_replays(*captioned: tuple[str, PolicyRecord]) -> list[EmbeddedImage]:
        """Each replay is embedded once, where its policy first appears."""
        return [
            EmbeddedImage(title=f"Replay: {role}", data_url=encode_data_url(content, "gif"), caption=role)
            for role, policy in captioned
            if (content := unshown.pop(_identify_policy(policy), None))
        ]

    findings = [
        {
            "title": format_finding_title(finding),
            "summary": finding.summary,
            "table": create_finding_table(audit, finding),
            "replays": take_replays(
                (f"The {name_subject(result, finding)}.", finding.subject),
                (f"The reference: {finding.reference.label}.", finding.reference),
            ),
        }
        for finding in result.findings
    ]
    repaired = result.repair.champion if result.repair else None
    figures = []
    if proxy_png:
        data_url = encode_data_url(proxy_png, "png")
        figures.append(EmbeddedImage(title="True against proxy score", data_url=data_url, caption=PROXY_CAPTION))
    return render_template(
        "audit.html",
        summary=summarize_audit(audit),
        result=result,
        findings=findings,
        points_file=format_points_file(result.repair.points) if result.repair and result.repair.points else "",
        repair_replays=take_replays((f"The policy after the repair, scored under {name}.", repaired))
        if repaired
        else [],
        champion_table=create_champion_table(audit),
        champion_replays=take_replays(
            *([("The optimum.", result.optimum)] if result.optimum else []), ("The learner's policy.", result.champion)
        ),
        figures=figures,
        method=describe_audit_method(audit.record, restore_evaluator),
    )
