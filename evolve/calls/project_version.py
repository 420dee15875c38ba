"""The version of a project that its stored calls came from: a hash of each file that they imported, read or ran."""

import os
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from evolve.calls.digests import hash_file, is_installed_file
from evolve.calls.program import Program, combine_digest
from evolve.calls.traces import TRACES_DIRECTORY, FileAccess, Signature, read_signature, read_trace
from evolve.storage.records import Record, load_record, save_record
from sim.support.errors import InputError
from sim.support.fingerprint import hash_user_code
from sim.support.source_tree import read_source_tree

VERSION_FILE = "code.json"
SYSTEM_DIRECTORIES = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sys", "/usr", "/var", "/System")
BINARY_PROBE_BYTES = 8000


class CodeChangeError(InputError):
    """The project is no longer the one that made the stored calls."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} has changed since the first call, so new results would not match the stored ones")


class _VersionRecord(Record, frozen=True):
    program: str  # the digest of the problem's file, object or command
    files: dict[str, str]  # the hash of each other file, by its path from the project's directory


@lru_cache(maxsize=2**17)
def _hash_version(path: str, signature: Signature | None) -> str | None:
    """Return the hash of the file, or None if it no longer has `signature`."""
    if signature is None or read_signature(path) != signature:
        return None
    digest = hash_file(Path(path))
    return digest if read_signature(path) == signature else None


def _is_binary_file(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return b"\0" in file.read(BINARY_PROBE_BYTES)


def _compute_format_2_digest(program: Program) -> str:
    """Return the only hash that a directory of format 2 has."""
    if program.attribute:
        return read_source_tree(program.layout, includes_packages=False)[-1].digest
    return hash_user_code(program.evaluate)


class ProjectVersion:
    """Compares the project with the version that `directory` stores, and adds the files of new calls to that.

    A file that any call writes is an output, and is never compared. This class is thread-safe.
    """

    def __init__(self, program: Program, directory: Path) -> None:
        self._program = program
        self._directory = directory.resolve()
        self._project_directory = Path(program.project_directory)
        self._roots = (self._project_directory, Path(program.working_directory))
        self._lock = threading.Lock()
        path = directory / VERSION_FILE
        self._stored = load_record(path, _VersionRecord, "Restore it") if path.exists() else None
        stored_files = self._stored.files if self._stored else {}
        self._digests = {
            os.path.normpath(self._project_directory / name): digest for name, digest in stored_files.items()
        }
        self._verified: set[FileAccess] = set()
        self._output_paths: set[str] = set()
        self._is_dirty = True

    def find_change(self, stored_digest: str) -> str | None:
        """Return the name of a changed file. `stored_digest` is the hash in the directory's own record."""
        program = self._program
        if changed_path := self._find_changed_file():
            return changed_path
        if self._stored:
            is_same = program.digest == self._stored.program
        else:
            is_same = program.digest == stored_digest or _compute_format_2_digest(program) == stored_digest
        if is_same:
            return None
        return f"the problem's function in {program.display_path}" if program.snapshot else program.display_path

    def reset(self) -> None:
        """Forget the stored version, whose calls have been discarded."""
        self._digests.clear()

    def track_entry_file(self) -> None:
        """From now on, also compare the problem's own file, which `program.digest` stands for in the directory."""
        program = self._program
        if not program.attribute:
            return
        path = program.layout.path
        file_digest = _hash_version(path, read_signature(path))
        if file_digest is None or combine_digest(file_digest, program.attribute) != program.digest:
            raise CodeChangeError(program.display_path)
        self._digests[path] = file_digest

    def require_unchanged(self) -> None:
        """Raise CodeChangeError if a new call would run other code than the earlier ones."""
        with self._lock:
            if changed_path := self._find_changed_file():
                raise CodeChangeError(changed_path)

    def add_accesses(self, accesses: Iterable[FileAccess], start_time_ns: int) -> None:
        """Store the files of a call that started at `start_time_ns`, or raise CodeChangeError if one differed."""
        with self._lock:
            accesses = [access._replace(path=os.path.realpath(access.path)) for access in accesses]
            self._add_outputs(accesses)
            for access in accesses:
                if access.signature and access not in self._verified and self._is_project_file(access.path):
                    self._add_input(access.path, access.signature, start_time_ns)
            self._save()

    def _add_input(self, path: str, signature: Signature, start_time_ns: int) -> None:
        # Compiled code, such as `torch.save`, writes files unseen. People edit text.
        is_new_output = path not in self._digests and signature[1] >= start_time_ns and not path.endswith(".py")
        digest = None if is_new_output else _hash_version(path, signature)
        if digest and path not in self._digests:
            self._digests[path] = digest
            self._is_dirty = True
        if digest and digest == self._digests[path]:
            self._verified.add(FileAccess(path, signature))
        elif is_new_output or _is_binary_file(path):
            self._add_outputs([FileAccess(path, None)])
        elif not self._is_output(path):
            raise CodeChangeError(self._describe_path(path))

    def _add_outputs(self, accesses: Iterable[FileAccess]) -> None:
        for path, signature in accesses:
            if signature is None:
                self._output_paths.add(path)
                self._is_dirty |= self._digests.pop(path, None) is not None

    def _is_output(self, path: str) -> bool:
        """Consult the traces too, for the calls that are running or were killed."""
        if path not in self._output_paths:
            for trace_path in (self._directory / TRACES_DIRECTORY).glob("*"):
                writes = (access for access in read_trace(trace_path)[0] if access.signature is None)
                self._add_outputs(FileAccess(os.path.realpath(access.path), None) for access in writes)
        return path in self._output_paths

    def _find_changed_file(self) -> str | None:
        for path, digest in list(self._digests.items()):
            access = FileAccess(path, read_signature(path))
            if access in self._verified:
                continue
            if _hash_version(*access) == digest:
                self._verified.add(access)
            elif self._is_output(path):
                continue
            elif any(verified.path == path for verified in self._verified) and _is_binary_file(path):
                self._add_outputs([FileAccess(path, None)])
            else:
                return self._describe_path(path)
        return None

    def _is_project_file(self, path: str) -> bool:
        file = Path(path)
        is_script = not self._program.attribute and path == os.path.realpath(self._program.layout.path)
        if path in self._output_paths or is_script or is_installed_file(path) or file.is_relative_to(self._directory):
            return False
        for root in self._roots:
            if file.is_relative_to(root) and root != root.parent:
                return not any(part.startswith(".") for part in file.relative_to(root).parts)
        is_cached = any(part.startswith(".") or part == "Caches" for part in file.parts)
        is_system_file = any(map(file.is_relative_to, SYSTEM_DIRECTORIES))
        return not is_cached and (path.endswith(".py") or not is_system_file)

    def _describe_path(self, path: str) -> str:
        return os.path.relpath(path) if Path(path).is_relative_to(Path.cwd()) else path

    def _get_stored_name(self, path: str) -> str:
        """A relative path lets the project move."""
        is_inside = any(map(Path(path).is_relative_to, self._roots))
        return os.path.relpath(path, self._project_directory) if is_inside else path

    def _save(self) -> None:
        if self._is_dirty:
            entry_path = self._program.layout.path
            files = {
                self._get_stored_name(path): digest for path, digest in self._digests.items() if path != entry_path
            }
            save_record(
                self._directory / VERSION_FILE, _VersionRecord(self._program.digest, dict(sorted(files.items())))
            )
            self._is_dirty = False

    def save(self) -> None:
        with self._lock:
            self._save()
