"""A queryset as a function of a few values, compiled once with stand-ins in their places."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import wraps
from itertools import count
from typing import Any, TypeVar, TypeVarTuple
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet
from django.db.models.query import (  # type: ignore[attr-defined]
    FlatValuesListIterable,
    ModelIterable,
    ValuesListIterable,
    get_related_populators,
)

from rebooking.core.prepared import statements

Row = TypeVar("Row")
Values = TypeVarTuple("Values")

LONGEST_LIST = 8
"""Each length of list is a query of its own. Longer ones go through the ORM."""

_STAND_INS: dict[type, Callable[[int], object]] = {
    int: lambda at: 1_987_654_000 + at,
    str: lambda at: f"stand-in {at}",
    UUID: lambda at: UUID(int=1_987_654_000 + at),
    datetime: lambda at: datetime(1987, 6, 5, tzinfo=UTC) + timedelta(microseconds=at + 1),
}


def query(build: Callable[[*Values], QuerySet[Any, Row]]) -> Callable[[*Values], list[Row]]:
    """Decorate a function that returns a queryset, to get one that returns its rows.

    It takes numbers, texts, UUIDs, times and lists of them, and must only pass them to lookups.
    It runs once, so whatever can change, such as the time, has to be among them.
    """
    compiled: dict[tuple[object, ...], _Compiled] = {}

    @wraps(build)
    def run(*values: *Values) -> list[Row]:
        shape = tuple(
            tuple(map(type, each)) if type(each) is list else type(each) for each in values
        )
        key = (connections[DEFAULT_DB_ALIAS].vendor, *shape)
        if key not in compiled:
            if not all(map(_has_a_stand_in, shape)):
                return list(build(*values))
            compiled[key] = _Compiled(build, shape)
        return compiled[key].run(list(_flat(values)))

    return run


class _Compiled:
    def __init__(self, build: Callable[..., Any], shape: tuple[Any, ...]) -> None:
        numbers = count()
        stand_ins = [_stand_in(kind, numbers) for kind in shape]
        queryset = build(*stand_ins)
        self.compiler = compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.gives = queryset._iterable_class
        if self.gives not in (ModelIterable, ValuesListIterable, FlatValuesListIterable):
            raise TypeError(f"{build.__name__} must give records, or use values_list.")
        if queryset._prefetch_related_lookups:
            raise TypeError(f"{build.__name__} cannot prefetch. Use `prefetch` on its rows.")
        sql, constants = compiler.as_sql()
        self._find_places(sql, constants, [*map(statements.adapted, _flat(stand_ins))])
        self.converters = compiler.get_converters([column for column, _, _ in compiler.select])
        if self.gives is ModelIterable:
            own = compiler.klass_info["select_fields"]
            self.model, self.own = queryset.model, slice(own[0], own[-1] + 1)
            self.names = [column.target.attname for column, _, _ in compiler.select[self.own]]
            self.related = get_related_populators(
                compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS
            )

    def run(self, values: list[object]) -> list[Any]:
        given = (self.constants[at] if to is None else values[to] for at, to in self.places)
        found: Any = statements.rows(self.sql, *given)
        if self.converters:
            found = map(tuple, self.compiler.apply_converters(found, self.converters))
        if self.gives is ModelIterable:
            return [self._record(row) for row in found]
        return [row[0] for row in found] if self.gives is FlatValuesListIterable else list(found)

    def _find_places(self, sql: str, constants: Sequence[object], stand_ins: list[object]) -> None:
        """On PostgreSQL constants go into the text, where the one plan can make use of them."""
        database, positions = self.compiler.connection, count()
        self.constants, self.places = constants, list[tuple[int, int | None]]()

        def fill(mark: re.Match[str]) -> str:
            if mark[0] == "%%":
                return "%%"
            constant = constants[at := next(positions)]
            if constant in stand_ins:
                self.places.append((at, stand_ins.index(constant)))
            elif _is_a_time(constant):
                raise TypeError(f"A time would be kept for ever. Pass it as a value: {sql}")
            elif database.vendor == "postgresql":
                return str(database.ops.compose_sql("%s", [constant])).replace("%", "%%")
            else:
                self.places.append((at, None))
            return "%s"

        self.sql = re.sub("%[s%]", fill, sql)
        if {to for _, to in self.places} - {None} != set(range(len(stand_ins))):
            raise TypeError(f"Each value must reach the query unchanged: {sql}")

    def _record(self, row: tuple[Any, ...]) -> Any:
        record = self.model.from_db(DEFAULT_DB_ALIAS, self.names, row[self.own])
        for related in self.related:
            related.populate(row, record)
        for name, at in self.compiler.annotation_col_map.items():
            setattr(record, name, row[at])
        return record


def _has_a_stand_in(kind: object) -> bool:
    if isinstance(kind, tuple):
        return 0 < len(kind) <= LONGEST_LIST and all(map(_has_a_stand_in, kind))
    return kind in _STAND_INS


def _stand_in(kind: Any, numbers: Iterator[int]) -> object:
    if isinstance(kind, tuple):
        return [_stand_in(each, numbers) for each in kind]
    return _STAND_INS[kind](next(numbers))


def _flat(values: Sequence[Any]) -> Iterator[object]:
    for value in values:
        yield from value if isinstance(value, list) else [value]


def _is_a_time(value: object) -> bool:
    """SQLite is given them as text."""
    return isinstance(value, date) or bool(re.match(r"\d{4}-\d\d-\d\d", str(value)))
