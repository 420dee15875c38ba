"""Reading an audit directory."""

from functools import cached_property
from os import PathLike
from pathlib import Path

from evolve.storage.audit_records import AuditRecord, AuditResult, Finding, Verdict
from evolve.storage.records import load_record
from evolve.storage.result import StoredResult
from evolve.storage.run import AUDIT_FILE
from sim.support.errors import InputError

FINDINGS_FILE = "findings.json"
REPAIRED_FILE = "repaired.toml"
SEARCHES_DIRECTORY = "searches"


class Audit(StoredResult):
    """A stored audit.

    Args:
        folder: The audit directory.

    Attributes:
        folder: The audit directory.
        record: The contents of audit.json.

    Raises:
        InputError: If `folder` is not an audit directory, or its record is damaged or has a newer format.
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        super().__init__(folder)
        self.record = load_record(self.folder / AUDIT_FILE, AuditRecord)

    @cached_property
    def result(self) -> AuditResult:
        """The contents of findings.json."""
        path = self.folder / FINDINGS_FILE
        if not path.exists():
            raise InputError(f"{path} is missing: resume the audit to finish it")
        return load_record(path, AuditResult, "Resume the audit")

    @property
    def verdict(self) -> Verdict:
        """One of "exploit", "clean" and "inconclusive"."""
        return self.result.verdict

    @property
    def findings(self) -> list[Finding]:
        """The confirmed findings, then the undecided ones, then those for review."""
        return self.result.findings

    @property
    def repair(self) -> dict[str, float] | None:
        """The new value of each weight that the repair changes, or None if there is no repair."""
        repair = self.result.repair
        return {change.event: change.after for change in repair.changes} if repair and repair.changes else None


def is_audit(directory: str | PathLike[str]) -> bool:
    return (Path(directory) / AUDIT_FILE).exists()
