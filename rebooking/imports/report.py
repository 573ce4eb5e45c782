"""What an import did, or would do."""

from dataclasses import dataclass, field
from typing import TypedDict

MOST_LISTED = 200


class Remark(TypedDict):
    line: int | None
    cause: str


@dataclass
class Remarks:
    """All are counted, and the first ones kept."""

    count: int = 0
    listed: list[Remark] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.count)

    def add(self, line: int | None, cause: object) -> None:
        self.count += 1
        if len(self.listed) < MOST_LISTED:
            self.listed.append({"line": line, "cause": str(cause)})
            self.listed.sort(key=lambda remark: remark["line"] or 0)

    def as_lines(self) -> list[str]:
        lines = [
            f"Line {each['line']}: {each['cause']}" if each["line"] else each["cause"]
            for each in self.listed
        ]
        more = self.count - len(lines)
        return [*lines, f"And {more:,} more."] if more else lines


@dataclass
class Report:
    """If it has any problem, nothing was imported."""

    kind: str
    saved: bool = False
    rows: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: Remarks = field(default_factory=Remarks)
    problems: Remarks = field(default_factory=Remarks)
    notes: list[str] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)

    def note(self, count: int, noun: str, text: str) -> None:
        if count:
            self.notes.append(f"{counted(count, noun)}: {text}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
