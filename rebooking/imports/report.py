"""What an import did, or would do."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypedDict

MOST_LISTED = 200
MAX_EXAMPLES = 20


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


class Concern(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Change(TypedDict):
    """One kind of change, with the flights or bookings that it is made to."""

    kind: str
    label: str
    concern: str
    count: int
    passengers: int
    listed: list[Remark]
    fingerprint: str
    """Stands for all the records, of which only the first are listed."""


@dataclass(frozen=True, eq=False)
class Kind:
    code: str
    label: str
    concern: Concern

    def change(
        self,
        *,
        records: Sequence[tuple[int, int]],
        passengers: int,
        examples: Iterable[tuple[int, str]],
    ) -> Change:
        """`records` has each one's line and id, and `examples` a line and its description."""
        return {
            "kind": self.code,
            "label": self.label,
            "concern": self.concern.value,
            "count": len(records),
            "passengers": passengers,
            "listed": [{"line": line, "cause": text} for line, text in examples],
            "fingerprint": hashlib.sha256(repr(sorted(records)).encode()).hexdigest()[:16],
        }

    def find(self, changes: Iterable[Change]) -> Change | None:
        return next((change for change in changes if change["kind"] == self.code), None)


def unforeseen(changes: Iterable[Change], previewed: Iterable[Change]) -> list[Change]:
    """The changes of a kind that was not previewed or, unless minor, to other records than were.

    Seat counts move all the time in a storm, so to ask again for each would let no file in.
    """
    seen = {change["kind"]: change["fingerprint"] for change in previewed}
    return [
        change
        for change in changes
        if change["kind"] not in seen
        or (change["concern"] != Concern.LOW and change["fingerprint"] != seen[change["kind"]])
    ]


class Asked(TypedDict):
    """A row that could be more than one flight, and what each answer would make it."""

    line: int
    text: str
    choices: dict[str, str]


@dataclass
class Report:
    """If it has any problem or question, nothing was imported."""

    kind: str
    saved: bool = False
    rows: int = 0
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    changes: list[Change] = field(default_factory=list)
    questions: list[Asked] = field(default_factory=list)
    unforeseen: list[str] = field(default_factory=list)
    """The kinds of change that kept a confirmed file out, as its preview did not show them."""
    skipped: Remarks = field(default_factory=Remarks)
    problems: Remarks = field(default_factory=Remarks)
    notes: list[str] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    sample: list[list[str]] = field(default_factory=list)

    @property
    def is_refused(self) -> bool:
        return bool(self.problems or self.questions)

    def note(self, count: int, noun: str, text: str) -> None:
        if count:
            self.notes.append(f"{counted(count, noun)}: {text}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
