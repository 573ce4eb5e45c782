"""Takes over a pytest run: notes which tests reach each line, then tries them on each mutant.

MUTANTS_RECORD names a JSON file. A mutant that it lists as killed is not tried again.
"""

import gc
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType

import coverage
import pytest
from _pytest.runner import runtestprotocol
from django.db import connection

from benchmarks._mutants import GROUPS
from benchmarks._mutants.making import Mutant, mutants_of

SECONDS_EACH = float(os.environ.get("MUTANTS_SECONDS", 15))
"""Hundreds of tests reach a door. A mutant that outlives so much of them counts as a survivor."""
ONLY = os.environ.get("MUTANTS_ONLY", "")


def pytest_runtestloop(session: pytest.Session) -> bool:
    path = Path(os.environ["MUTANTS_RECORD"])
    record = json.loads(path.read_text()) if path.exists() else {"tests": {}, "killers": {}}
    trial = Trial(session, record)
    path.write_text(json.dumps(record))
    for file in (
        candidate
        for candidate in _files()
        if any(part in str(candidate) for part in ONLY.split(","))
    ):
        earlier, killers = record["killers"].get(str(file), {}), {}
        alike: Counter[str] = Counter()
        for mutant in sorted(mutants_of(file), key=lambda candidate: not candidate.function):
            alike[str(mutant)] += 1
            name = f"{mutant} ({alike[str(mutant)]})"
            killers[name] = earlier.get(name) or trial.killer_of(mutant)
            if not killers[name]:
                print(f"Survived at line {mutant.lines[0]}: {mutant}", file=sys.stderr, flush=True)
        record["killers"][str(file)] = killers
        path.write_text(json.dumps(record))
    return True


def _files() -> list[Path]:
    patterns = (pattern for group in GROUPS.values() for pattern in group)
    return [file for pattern in patterns for file in sorted(Path().glob(pattern))]


class Trial:
    def __init__(self, session: pytest.Session, record: dict[str, dict]) -> None:
        known = record["tests"]
        self._session, self._known = session, known
        self._items = {
            item.nodeid: item for item in session.items if not item.get_closest_marker("postgresql")
        }
        self._new = self._items.keys() - known.keys() if known else set()
        self._trace()
        self._reaching: dict[tuple[str, int], set[str]] = defaultdict(set)
        for test in self._items:
            for file, lines in known[test]["lines"].items():
                for line in lines:
                    self._reaching[file, line].add(test)
        self._kills: dict[str, Counter[str]] = defaultdict(Counter)
        for file, killers in record["killers"].items():
            self._kills[file].update(filter(None, killers.values()))
        self._trusted: set[str] = set()
        connection.close()
        self._database = connection.settings_dict["NAME"]
        shutil.copy(self._database, f"{self._database}.clean")
        gc.unfreeze()
        self._functions = [found for found in gc.get_objects() if type(found) is FunctionType]
        gc.freeze()

    def killer_of(self, mutant: Mutant) -> str:
        if not mutant.function:
            return self._killer_on_import(mutant)
        killer = self._first_to_fail(list(self._likeliest(mutant)), mutant)
        if killer in self._items and killer not in self._trusted:
            if self._first_to_fail([killer], replace(mutant, source=Path(mutant.file).read_text())):
                pytest.exit(f"{killer} fails when it is run again.", returncode=1)
            self._trusted.add(killer)
        self._kills[mutant.file].update(filter(None, [killer]))
        return killer

    def _first_to_fail(self, tests: list[str], mutant: Mutant) -> str:
        shutil.copy(f"{self._database}.clean", self._database)
        if not (child := os.fork()):
            signal.setitimer(signal.ITIMER_PROF, 30 + 5 * SECONDS_EACH)  # It may loop for ever.
            self._put_in_place(mutant)
            failed = next((n for n, test in enumerate(tests, 1) if not self._passes(test)), 0)
            connection.close()
            os._exit(failed)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return "It never ended" if status < 0 else tests[status - 1] if status else ""

    def _trace(self) -> None:
        """The first test of each file runs in any case, to load what the others will need."""
        firsts = {_file_of(test): test for test in reversed(self._items)}.values()
        tracer = coverage.Coverage(data_file=None, include=[str(file) for file in _files()])
        with tracer.collect():
            for test in (item for item in self._items if item not in self._known or item in firsts):
                tracer.switch_context(test)
                began = time.process_time()
                if not self._passes(test):
                    pytest.exit(f"{test} fails without any mutant.", returncode=1)
                self._known.setdefault(test, {"lines": {}})["seconds"] = time.process_time() - began
        data = tracer.get_data()
        for file in _files():
            for line, tests in data.contexts_by_lineno(str(file.resolve())).items():
                for test in filter(None, tests):
                    if line not in (lines := self._known[test]["lines"].setdefault(str(file), [])):
                        lines.append(line)

    def _likeliest(self, mutant: Mutant) -> Iterator[str]:
        """Quick and new tests, then each file in turn, and most often those that killed here."""

        def rarity(test: str) -> float:
            return min(
                len(self._reaching[mutant.file, line]) * (1 + abs(line - mutant.lines[0]) / 3)
                for line in self._known[test]["lines"][mutant.file]
            )

        reaching = set().union(*(self._reaching[mutant.file, line] for line in mutant.lines))
        kills = self._kills[mutant.file]
        proven = {_file_of(test) for test in kills}
        turns: Counter[str] = Counter()
        ranks = {}
        for test in sorted(
            sorted(reaching), key=lambda candidate: (-kills[candidate], rarity(candidate))
        ):
            turns[_file_of(test)] += 1
            turn = turns[_file_of(test)] / (8 if _file_of(test) in proven else 1)
            is_quick = self._known[test]["seconds"] < 0.03
            ranks[test] = 0 if is_quick or test in self._new else turn
        spent = 0.0
        for test in sorted(ranks, key=ranks.__getitem__)[:250]:  # An exit status can name no more.
            if spent < SECONDS_EACH:
                yield test
                spent += self._known[test]["seconds"]

    def _put_in_place(self, mutant: Mutant) -> None:
        path = str(Path(mutant.file).resolve())
        before, after = (
            list(_code_in(compile(source, path, "exec")))
            for source in (Path(path).read_text(), mutant.source)
        )
        changed = dict(zip(_named(after), after, strict=True))
        names = dict(zip(before, _named(before), strict=True))
        for function in (found for found in self._functions if found.__code__.co_filename == path):
            new = changed.get(names.get(function.__code__), function.__code__)
            if new.co_freevars == function.__code__.co_freevars:
                function.__code__ = new
        module = sys.modules[
            mutant.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        ]
        for cached in (found for found in vars(module).values() if hasattr(found, "cache_clear")):
            cached.cache_clear()
        import_module("tests.replays").forget()  # It cannot be imported before Django is set up.

    def _killer_on_import(self, mutant: Mutant) -> str:
        """In a new process, with the two files of tests that have killed or reached most here."""
        reached: dict[str, set[int]] = defaultdict(set)
        for test in self._items:
            reached[_file_of(test)].update(self._known[test]["lines"].get(mutant.file, ()))
        kills = Counter(map(_file_of, self._kills[mutant.file].elements()))
        tests = sorted(
            reached, key=lambda candidate: (-kills[candidate], -len(reached[candidate]))
        )[:2]
        file, original = Path(mutant.file), Path(mutant.file).read_text()
        file.write_text(mutant.source)
        try:
            command = [sys.executable, "-B", "-m", "pytest", "-x", "--no-migrations", *tests]
            return (
                " or ".join(tests)
                if subprocess.run(command, capture_output=True).returncode
                else ""
            )
        finally:
            file.write_text(original)

    def _passes(self, test: str) -> bool:
        reports = runtestprotocol(self._items[test], log=False, nextitem=self._session)
        return not any(report.failed for report in reports)


def _file_of(test: str) -> str:
    return test.partition("::")[0]


def _code_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_in(constant)


def _named(codes: list[CodeType]) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for code in codes:
        seen[code.co_qualname] += 1
        yield code.co_qualname, seen[code.co_qualname]
