"""Reading and editing the files of a run directory, as a user could."""

import json
from pathlib import Path

READ_COMMANDS = [
    "resume run",
    "score run --trials 2",
    "plot run",
    "explain run --trials 2",
    "replay run --steps 5",
    "report run",
]


def edit_json(path, edit):
    """Rewrite the file after `edit` has modified its content in place."""
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def set_recorded_numba_version(directory, version):
    for path in Path(directory).rglob("run.json"):
        edit_json(path, lambda record: record["packages"].update(numba=version))


def read_candidate_logs(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("candidates.csv")}


def list_visible_files(directory):
    return {path.name for path in Path(directory).glob("[!.]*")}
