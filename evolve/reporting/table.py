"""The parts of a summary, which the terminal and the report both show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    private_note: str = ""  # for a terminal only, since it may have a path or the text of an error
    wraps_text: bool = False  # on a page: whether cells are prose, not numbers

    def __str__(self) -> str:
        rows = [self.header, *self.rows]
        label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [self.title]
        for label, *cells in rows:
            lines.append(
                "  ".join(["", label.ljust(label_width), *map(str.rjust, cells, widths, strict=True)]).rstrip()
            )
        return "\n".join([*lines, *filter(None, [self.note, self.private_note])])


@dataclass(frozen=True, kw_only=True)
class Conclusion:
    text: str
    is_loophole: bool


@dataclass(frozen=True, kw_only=True)
class Summary:
    title: str
    heading: str
    tables: Sequence[Table]
    verdicts: Sequence[Conclusion]


def join_paragraphs(paragraphs: Iterable[object]) -> str:
    """Join the paragraphs that are not empty or None."""
    return "\n\n".join(str(paragraph) for paragraph in paragraphs if paragraph)


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
