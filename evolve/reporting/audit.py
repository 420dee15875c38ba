"""The summary of an audit, which the terminal and its page share."""

import json
import re
from collections.abc import Mapping

import numpy as np

from evolve.auditing.spec import AuditSpec
from evolve.core.statistics import Estimate
from evolve.experiment.budget import allocate_evaluations
from evolve.reporting.calls import describe_failures
from evolve.reporting.table import Conclusion, Summary, Table, join_paragraphs
from evolve.storage.audit import REPAIRED_FILE, Audit
from evolve.storage.audit_records import AuditResult, Finding, PolicyRecord, TermComparison
from evolve.storage.outputs import REPORT_FILE
from evolve.storage.records import encode_json

_STATUS_SUFFIXES = {"confirmed": "", "undecided": " (not confirmed)", "review": " (for review)"}


def format_call_plan(spec: AuditSpec) -> str:
    return (
        f"Budget of {spec.record.budget} calls: up to {allocate_evaluations(spec.search).total} for each search, under "
        "the function, the truth and a repair, and the rest to screen policies and to confirm findings."
    )


def format_audit_heading(audit: Audit) -> str:
    search = audit.record.search
    subject = ", ".join(filter(None, [search.world.source, search.arbiter]))
    search_count = len(audit.result.searches)
    parts = [f"{search_count} search{'es' * (search_count > 1)}"] if search_count else []
    parts += [
        f"{audit.result.policy_count} policies",
        f"{audit.record.trials} confirmation trials",
        f"seed {search.seed}",
    ]
    return f"{subject}: {', '.join(parts)}"


def format_finding_title(finding: Finding) -> str:
    title = f"{finding.kind.capitalize()}{_STATUS_SUFFIXES[finding.status]}"
    return ": ".join(filter(None, [title, ", ".join(finding.exploited_events)]))


def name_subject(result: AuditResult, finding: Finding) -> str:
    """Return the heading of the policy that a finding is about."""
    if finding.subject == result.optimum:
        return "optimum"
    if finding.subject == result.champion:
        return "trained policy" if finding.terms else "champion"
    return "constant policy" if finding.subject.origin == "constant" else "tied policy"


def _format_safe_range(term: TermComparison) -> str:
    if term.safe_range is None:
        return "no effect"
    low, high = term.safe_range
    return f"above {low:.3g}" if high is None else f"below {high:.3g}"


def _create_term_table(audit: Audit, finding: Finding) -> Table:
    rows = [
        [term.name, f"{term.weight:g}", str(term.subject), str(term.reference), _format_safe_range(term)]
        for term in finding.terms
    ]
    returns = np.sum([[term.subject.mean, term.reference.mean] for term in finding.terms], axis=0)
    rows.append(["return", "", *(str(Estimate(float(value), None, None)) for value in returns), ""])
    rows.append(["score", "", str(finding.subject.score), str(finding.reference.score), ""])
    return Table(
        title=f"{'Discounted returns' if finding.subject.plan else 'Returns'} under the audited reward, term by term",
        header=["", "weight", name_subject(audit.result, finding), "reference", "safe weight"],
        rows=rows,
        note=f"The reference is {finding.reference.label}. A safe weight makes the reward prefer it to the other "
        "policy, if no other weight changes.",
    )


def _create_policy_rows(policies: list[PolicyRecord], events: list[str]) -> list[list[str]]:
    rows = [[event, *(str(policy.events.get(event, "")) for policy in policies)] for event in events]
    rows.append(["score", *(str(policy.score) for policy in policies)])
    if policies[0].true_score:
        rows.append(["true score", *(str(policy.true_score) for policy in policies)])
    return rows


def create_finding_table(audit: Audit, finding: Finding) -> Table:
    if finding.terms:
        return _create_term_table(audit, finding)
    rows = _create_policy_rows([finding.subject, finding.reference], finding.events)
    differences = [finding.differences[event] for event in finding.events]
    differences += [finding.score_difference, *filter(None, [finding.true_score_difference])]
    return Table(
        title=f"Means {audit.record.search.world.schema.rate_unit}, with 95% intervals",
        header=["", name_subject(audit.result, finding), "reference", "difference"],
        rows=[[*row, f"{difference:+.2f}"] for row, difference in zip(rows, differences, strict=True)],
        note=f"The reference is {finding.reference.label}.",
    )


def create_champion_table(audit: Audit) -> Table:
    """Return all of the champion's event rates, beside those after the repair if there is one."""
    result = audit.result
    schema = audit.record.search.world.schema
    is_reward_audit = audit.record.rewards is not None
    policies = {"trained policy" if is_reward_audit else "champion": result.champion}
    if result.optimum:
        policies["optimum"] = result.optimum
    note = ""
    if result.repair and result.repair.champion:
        policies["after the repair"] = result.repair.champion
        note = "" if is_reward_audit else "Each score is under the policy's own points."
    rows = _create_policy_rows(list(policies.values()), list(result.champion.events))
    return Table(title=schema.rate_label, header=["", *policies], rows=rows, note=note)


def summarize_audit(audit: Audit) -> Summary:
    result = audit.result
    texts = [f"Verdict: {result.verdict}. {result.summary}"]
    texts += [f"{format_finding_title(finding)}. {finding.summary}" for finding in result.findings]
    texts += [result.repair.summary] if result.repair else []
    return Summary(
        title=f"Audit of {audit.record.search.fitness.name if audit.record.rewards is None else 'a training reward'}",
        heading=format_audit_heading(audit),
        tables=[create_champion_table(audit)],
        verdicts=[Conclusion(text=text, is_loophole=result.verdict == "exploit") for text in texts],
    )


def format_audit(audit: Audit) -> str:
    result = audit.result
    paragraphs: list[object] = [f"Verdict: {result.verdict}. {result.summary}", format_audit_heading(audit)]
    for finding in result.findings:
        paragraphs += [f"{format_finding_title(finding)}\n{finding.summary}", create_finding_table(audit, finding)]
    search = audit.record.search
    paragraphs.append(describe_failures(audit.folder, list(filter(None, [search.fitness, audit.record.truth]))).private)
    if result.repair:
        location = f"\nThe repaired function is {audit.folder / REPAIRED_FILE}." if result.repair.points else ""
        paragraphs.append(f"Repair\n{result.repair.summary}{location}")
    if result.verdict != "exploit":
        paragraphs.append(create_champion_table(audit))
    return join_paragraphs([*paragraphs, f"Saved in {audit.folder}. The report is {audit.folder / REPORT_FILE}."])


def format_audit_json(audit: Audit) -> str:
    result = audit.result
    content = {
        "verdict": result.verdict,
        "findings": result.findings,
        "repair": audit.repair,
        "summary": result.summary,
        "checked": result.checked,
        "repair_details": result.repair,
        "folder": str(audit.folder),
    }
    return encode_json(content).decode().rstrip()


def format_points_file(points: Mapping[str, float]) -> str:
    """Return a fitness file. Only some ASCII names can be bare keys in TOML."""
    keys = (
        event if re.fullmatch(r"[\w-]+", event, re.ASCII) else json.dumps(event, ensure_ascii=False) for event in points
    )
    return "[points]\n" + "".join(f"{key} = {value!r}\n" for key, value in zip(keys, points.values(), strict=True))
