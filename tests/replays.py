"""Fixtures that are built once by the real code, and after that by repeating the SQL that it wrote.

Mark a fixture `@replayed` only if all that it does is write rows, move the clock and return plain
data, records or a client that has only signed in. It is built afresh whenever the fixtures before
it differ, whenever one of those wrote rows and is not replayed itself, and in tests that commit.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import wraps

import pytest
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from tests.world import World

_WRITES_NO_ROW = ("BEGIN", "PRAGMA", "RELEASE", "SAVEPOINT", "SET")
_recordings = {}


@dataclass
class _SetUp:
    """What the current test's fixtures have done so far."""

    lineage: list = field(default_factory=list)
    values: dict = field(default_factory=dict)
    statements: list = field(default_factory=list)
    """Those since the last replayed fixture."""

    def note(self, execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        if not sql.lstrip("( \n").startswith("SELECT"):
            self.statements += [(sql, each) for each in (params if many else [params])]
        return result

    def is_repeatable(self):
        untouched = all(sql.startswith(_WRITES_NO_ROW) for sql, _ in self.statements)
        return untouched and connection.in_atomic_block and "clock" in self.values


_set_up = None


class _Recording:
    def record(self, build, values):
        ids_before = _next_ids()
        result = build()
        self._ended_at = timezone.now()
        used = _next_ids().items() - ids_before.items()
        self._first_ids = {sequence: ids_before[sequence] for sequence, _ in used}
        self._statements = _fixed(_set_up.statements)
        self._values = dict(values)
        changeable = (name for name in values if isinstance(values[name], Model | World))
        attributes = {name: vars(values[name]) for name in changeable}
        self._outcome = self._copy((result, attributes), values)
        return result

    def replay(self, values):
        with connection.cursor() as cursor:
            for sequence, first in self._first_ids.items():
                cursor.execute("SELECT setval(%s, %s, false)", [sequence, first])
            for sql, params in self._statements:
                cursor.execute(sql, params)
        values["clock"].move_to(self._ended_at)
        result, attributes = self._copy(self._outcome, values)
        for name, each in attributes.items():
            vars(values[name]).update(each)
        return result

    def _copy(self, outcome, values):
        """Wherever it refers to another fixture, the copy refers to this test's."""
        return deepcopy(outcome, {id(old): values[name] for name, old in self._values.items()})


def replayed(fixture):
    @wraps(fixture)
    def build_or_replay(*self, **arguments):
        if not (_set_up and _set_up.is_repeatable()):
            return fixture(*self, **arguments)
        _set_up.statements.clear()
        key = (*_set_up.lineage, fixture)
        if key in _recordings:
            result = _recordings[key].replay(_set_up.values)
        else:
            recording = _Recording()
            result = recording.record(lambda: fixture(*self, **arguments), _set_up.values)
            _recordings[key] = recording
        _set_up.statements.clear()
        return result

    return build_or_replay


def forget():
    """For when the rows that every test starts with have been given new ids."""
    _recordings.clear()


def _next_ids():
    """A rollback rewinds SQLite's ids, but not PostgreSQL's."""
    if connection.vendor != "postgresql":
        return {}
    with connection.cursor() as cursor:
        cursor.execute("SELECT sequencename, coalesce(last_value, 0) + 1 FROM pg_sequences")
        return dict(cursor.fetchall())


def _fixed(statements):
    """As they are now, whatever becomes of the lists and dictionaries in their parameters."""
    if connection.vendor != "postgresql":
        return [(sql, params and tuple(params)) for sql, params in statements]
    whole = ";".join(connection.ops.compose_sql(*each) for each in statements)
    return [(whole, None)] if whole else []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    global _set_up
    _set_up, wrappers = _SetUp(), connection.execute_wrappers
    wrappers.append(_set_up.note)
    try:
        return (yield)
    finally:
        wrappers.remove(_set_up.note)
        _set_up = None


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    value = yield
    if _set_up and fixturedef.scope == "function":
        _set_up.lineage.append((fixturedef.func, repr(getattr(request, "param", None))))
        _set_up.values[fixturedef.argname] = value
    return value
