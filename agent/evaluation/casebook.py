"""Where cases come from: the files that ship with the desk, and the ones that leads have made."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from agent.evaluation import suite
from agent.evaluation.suite import Entry
from agent.models.evaluations import MadeCase
from rebooking.core.errors import Invalid, NotFound

FOLDER = Path(__file__).parent / "cases"
HELD_OUT = "held_out"
_PACKAGES = ("agent", "approvals", "rebooking", "review")


def current() -> list[Entry]:
    """A made case that was exported to the files is played once, as the file has it."""
    shipped = in_files(FOLDER)
    taken = {entry.name for entry in shipped}
    return shipped + [entry for entry in _made_entries() if entry.name not in taken]


def digest() -> str:
    """Names the current cases, without parsing them, and the code that plays them."""
    files = [(file.parent.name, file.read_bytes().decode("latin-1")) for file in files_in([FOLDER])]
    return hashlib.sha256(json.dumps([files, _made(), code_digest()]).encode()).hexdigest()[:12]


@cache
def code_digest() -> str:
    """Hash the desk's code and the built-in engine's examples, so that no pass outlives them."""
    root, code = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in (root / package).rglob("*")):
        if file.suffix in (".py", ".txt"):
            code.update(file.read_bytes())
    return code.hexdigest()


def exported() -> str:
    return suite.as_yaml([entry.written for entry in _made_entries()])


def in_files(*paths: Path) -> list[Entry]:
    entries, faults = [], []
    for file in files_in(paths):
        try:
            text = file.read_text(encoding="utf-8-sig")
            entries += suite.read(text, file.name, held_out=file.parent.name == HELD_OUT)
        except (OSError, UnicodeError) as error:
            faults.append(f"{file} cannot be read: {error}")
        except Invalid as invalid:
            faults += str(invalid).splitlines()
    times = Counter(entry.name for entry in entries)
    twins = (entry for entry in entries if times[entry.name] > 1)
    faults += [f"{each.source}, case {each.name}: Another case has this name." for each in twins]
    suite.refuse_if(faults)
    return entries


def files_in(paths: Iterable[Path]) -> list[Path]:
    groups = (sorted(path.rglob("*.y*ml")) if path.is_dir() else [path] for path in paths)
    return [file for group in groups for file in group]


def named(entries: list[Entry], patterns: Sequence[str]) -> list[Entry]:
    for pattern in patterns:
        if not any(fnmatchcase(entry.name, pattern) for entry in entries):
            raise NotFound(f"No case is called “{pattern}”.")
    return [entry for entry in entries if any(fnmatchcase(entry.name, each) for each in patterns)]


def _made() -> list[str]:
    return list(MadeCase.objects.filter(retired=False).values_list("text", flat=True))


def _made_entries() -> list[Entry]:
    return [entry for text in _made() for entry in suite.read(text, "Cases made from reviews")]
