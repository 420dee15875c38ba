"""What the classes of stored runs, comparisons and audits share."""

from os import PathLike
from pathlib import Path

lazy from evolve.reporting.notebook import render_result  # upwards, since notebooks look for a method


class StoredResult:
    """The directory `folder`. An instance can be used wherever a path can."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    def _repr_html_(self) -> str:
        return render_result(self)

    def __fspath__(self) -> str:
        return str(self.folder)
