"""Making calls on a Dask cluster: in the project's directory if a worker shares it, and otherwise in a copy."""

import io
import os
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Protocol

lazy from distributed import get_worker
lazy from distributed.utils import thread_state  # type: ignore[attr-defined]

from evolve.calls.executor import Call, CallResult, LocalExecutor
from evolve.calls.program import Program
from evolve.calls.traces import FileAccess, Signature, read_signature
from evolve.storage.run import AUDIT_FILE, COMPARISON_FILE, RUN_FILE
from sim.support.files import MEGABYTE
from sim.support.source_file import relocate_path
from sim.support.source_tree import read_source_tree

MAX_COPY_BYTES = 64 * MEGABYTE
MAX_COPY_FILE_COUNT = 20_000
# A directory that has one of these is a virtual environment or a result.
_SKIPPED_DIRECTORY_MARKERS = {"pyvenv.cfg", "conda-meta", RUN_FILE, COMPARISON_FILE, AUDIT_FILE}


class Cluster(Protocol):
    def count_threads(self) -> int: ...

    def run_task[T](self, task: Callable[[], T], is_cancelled: Callable[[], bool]) -> T: ...


@dataclass(frozen=True)
class _ProjectCopy:
    archive: bytes
    signatures: dict[str, Signature | None]  # of the original files, by path


class _Reply(NamedTuple):
    result: CallResult
    output_archive: bytes  # empty if the worker wrote to the call's directory itself


def _iterate_project_files(directory: Path) -> Iterator[Path]:
    for parent, directory_names, file_names in directory.walk():
        if parent != directory and _SKIPPED_DIRECTORY_MARKERS & {*directory_names, *file_names}:
            directory_names.clear()
            continue
        directory_names[:] = sorted(name for name in directory_names if not name.startswith((".", "__pycache__")))
        yield from filter(Path.is_file, (parent / name for name in sorted(file_names) if not name.startswith(".")))


def _create_archive(files: dict[str, Path]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return content.getvalue()


def _extract_archive(content: bytes, directory: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            Path(archive.extract(member, directory)).chmod(member.external_attr >> 16 & 0o777 | 0o600)


def _copy_project(program: Program) -> _ProjectCopy:
    """Take the project's Python files, and then its other files from the smallest on, up to the limits."""
    paths = set(_iterate_project_files(Path(program.project_directory)))
    if program.attribute:
        paths |= {Path(module.path) for module in read_source_tree(program.layout)}
    signatures = {}
    total_size = 0
    for path in sorted(paths, key=lambda path: (path.suffix != ".py", path.stat().st_size, path))[:MAX_COPY_FILE_COUNT]:
        total_size += path.stat().st_size
        if total_size > MAX_COPY_BYTES:
            break
        signatures[str(path)] = read_signature(str(path))
    return _ProjectCopy(_create_archive({path: Path(path) for path in signatures}), signatures)


def _restore_access(access: FileAccess, root: Path, copy: _ProjectCopy) -> FileAccess | None:
    """Return the access to the original of a copied file. The worker's own files are no part of the project."""
    path = access.path.removeprefix(str(root))
    if path == access.path or path not in copy.signatures:
        return None
    return FileAccess(path, access.signature and copy.signatures[path])


def _run_on_worker(
    program: Program, call: Call, trace_directory: Path, signature: Signature | None, copy: _ProjectCopy | None
) -> _Reply | None:
    """Return None if this worker needs a `copy` of the project: if it does not see its file with `signature`."""
    task = get_worker().state.tasks[thread_state.key]
    shares_outputs = trace_directory.is_dir()
    is_in_place = Path(program.working_directory).is_dir() and (
        read_signature(program.layout.path) == signature if signature else shares_outputs
    )
    if not is_in_place and copy is None:
        return None
    with TemporaryDirectory(prefix="reward-evolve-") as directory:
        scratch_directory = Path(directory).resolve()
        root = scratch_directory / "project"
        if not is_in_place:
            assert copy
            _extract_archive(copy.archive, root)
            Path(relocate_path(program.working_directory, root)).mkdir(parents=True, exist_ok=True)
            program = program.relocate(root)
        if not shares_outputs:
            call = replace(call, directory=scratch_directory / "output")
        with closing(LocalExecutor(program, 1, (), trace_directory if shares_outputs else scratch_directory)) as local:
            result = local.run(call, is_cancelled=lambda: task.state == "cancelled")
        if copy and not is_in_place:
            accesses = (_restore_access(access, root, copy) for access in result.accesses)
            result = result._replace(accesses=list(filter(None, accesses)))
        if shares_outputs:
            return _Reply(result, b"")
        outputs = {os.path.relpath(path, call.directory): path for path in call.directory.rglob("*") if path.is_file()}
        return _Reply(result, _create_archive(outputs))


class ClusterExecutor:
    """A `CallExecutor` with a worker for each thread of `cluster`."""

    def __init__(self, program: Program, cluster: Cluster, trace_directory: Path) -> None:
        self._program = replace(program, evaluate=None, reuse_process=False)
        self._cluster = cluster
        self._trace_directory = trace_directory
        self._copy: _ProjectCopy | None = None
        self._lock = threading.Lock()

    def count_workers(self) -> int:
        """One further call waits on the cluster, which tells an adaptive one to grow."""
        return self._cluster.count_threads() + 1

    def _get_sharing_markers(self) -> tuple[Signature | None, Path]:
        """Return what shows a worker that it shares the project's file, and the run's directory."""
        return read_signature(self._program.layout.path), self._trace_directory

    def _submit(self, call: Call, is_cancelled: Callable[[], bool]) -> _Reply | None:
        signature, trace_directory = self._get_sharing_markers()
        task = partial(_run_on_worker, self._program, call, trace_directory, signature, self._copy)
        return self._cluster.run_task(task, is_cancelled)

    def run(self, call: Call, is_cancelled: Callable[[], bool]) -> CallResult:
        while (reply := self._submit(call, is_cancelled)) is None:
            with self._lock:
                self._copy = self._copy or _copy_project(self._program)
        if reply.output_archive:
            shutil.rmtree(call.directory, ignore_errors=True)
            call.directory.mkdir(parents=True)
            _extract_archive(reply.output_archive, call.directory)
        return reply.result

    def close(self) -> None:
        """Each call's process has ended with it."""
