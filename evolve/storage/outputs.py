"""Writing figures, pages and tables without replacing a file that the user made or edited.

Each output directory has a manifest with the SHA-256 of every file that was written to it.
"""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from evolve.storage.run import COMPARISON_FILE, RUN_FILE
from sim.support.errors import InputError
from sim.support.files import add_path_to_os_errors, write_atomically

MANIFEST_FILE = ".reward-evolve-outputs"
REPORT_FILE = "report.html"
PAPER_REPORT_FILE = "paper.html"
REPLAY_FILE = "replay.gif"
EXPLANATION_DIRECTORY = "explanation"
EXPLANATION_FILES = ("w.csv", "q.csv", "sensitivity.csv", "sensitivity.png", "learning.csv", "learning.png")
_FIGURE_NAMES = ("score", "rewards", "champion", "front", "events", "sweep", "vectors", "curves")
# In a result directory without a manifest, these names identify the outputs.
_STANDARD_OUTPUTS = (
    *(f"{name}.{suffix}" for name in _FIGURE_NAMES for suffix in ("png", "svg", "pdf")),
    *(f"{EXPLANATION_DIRECTORY}/{name}" for name in EXPLANATION_FILES),
    REPORT_FILE,
    PAPER_REPORT_FILE,
    REPLAY_FILE,
)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_result_directory(directory: Path) -> bool:
    return (directory / RUN_FILE).exists() or (directory / COMPARISON_FILE).exists()


def _read_manifest(directory: Path) -> tuple[Path, set[str]]:
    """Return the path of the manifest that covers `directory`, and the hashes of its outputs."""
    if directory.name == EXPLANATION_DIRECTORY and _is_result_directory(directory.parent):
        directory = directory.parent
    path = directory / MANIFEST_FILE
    if path.exists():
        return path, set(path.read_text(errors="replace").split())
    names = _STANDARD_OUTPUTS if _is_result_directory(directory) else ()
    return path, {_hash_file(directory / name) for name in names if (directory / name).is_file()}


def _is_output(path: Path, hashes: set[str]) -> bool:
    return path.is_file() and _hash_file(path) in hashes


def require_replaceable(directory: Path, names: Iterable[str]) -> None:
    """Raise `InputError` if one of the files exists and is not an unmodified earlier output."""
    _, hashes = _read_manifest(directory)
    for path in (directory / name for name in names):
        if path.exists(follow_symlinks=False) and not _is_output(path, hashes):
            raise InputError(
                f"{path} was not written by reward-evolve, or has been edited, so it is not replaced: "
                "move it, or choose another --out"
            )


def write_outputs(directory: Path, contents: Mapping[str, bytes], obsolete_names: Iterable[str] = ()) -> None:
    """Write `contents` by file name, and delete the earlier outputs among `obsolete_names`."""
    require_replaceable(directory, contents)
    manifest_path, hashes = _read_manifest(directory)
    hashes |= {hashlib.sha256(content).hexdigest() for content in contents.values()}
    with add_path_to_os_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
    # Written first and with the old hashes, so that an interruption leaves no unlisted output.
    write_atomically(manifest_path, "".join(f"{digest}\n" for digest in sorted(hashes)).encode())
    for name, content in contents.items():
        write_atomically(directory / name, content)
    for name in obsolete_names:
        if name not in contents and _is_output(directory / name, hashes):
            (directory / name).unlink()
