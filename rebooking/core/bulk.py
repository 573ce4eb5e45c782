"""Fast reads and writes of hundreds of thousands of rows, for imports and storms.

Django's ORM prepares each value through several layers, which costs far more than storing it. These
functions skip those layers. They take only models with plain columns, and send no signals.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection
from django.db.models import F, Field, Lookup, Model, QuerySet
from django.db.models.base import ModelState

T = TypeVar("T")
M = TypeVar("M", bound=Model)
BATCH = 5_000


class Among(Lookup):  # type: ignore[type-arg]
    """An `__in` lookup that sends its list of numbers or strings as a single parameter."""

    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column, parameters = self.process_lhs(compiler, connection)
        if connection.vendor != "postgresql":
            values = json.dumps(self.rhs)
            return f"{column} IN (SELECT value FROM json_each(%s))", [*parameters, values]
        kind = "bigint" if isinstance(self.rhs[0], int) else "text"
        return f"{column} = ANY(%s::{kind}[])", [*parameters, self.rhs]


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    """Yield lists of up to `size` items."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def among(rows: QuerySet[M, T], field: str, values: Iterable[int | str]) -> Iterator[T]:
    """Yield the rows whose field has one of the values, however many values there are."""
    for batch in batches(values):
        yield from rows.filter(Among(F(field), batch))


def new(model: type[M], **values: Any) -> M:
    """Build an unsaved record, like `model(**values)`. Give foreign keys by their ids."""
    constants, factories = _defaults(model)
    record = model.__new__(model)
    vars(record).update(constants, _state=ModelState(), **values)
    for name, make in factories:
        if name not in values:
            setattr(record, name, make())
    return record


def load(rows: QuerySet[M], *names: str) -> Iterator[M]:
    """Yield records, like `rows.only(*names)`. With no names, load every field."""
    model, alias = rows.model, rows.db
    names = names or tuple(field.attname for field in model._meta.concrete_fields)
    for row in rows.values_list(*names):
        record, state = model.__new__(model), ModelState()
        state.adding, state.db = False, alias
        vars(record).update(zip(names, row, strict=True), _state=state)
        yield record


def load_among(rows: QuerySet[M], field: str, values: Iterable[int | str]) -> Iterator[M]:
    """Like `among`, but build the records with `load`."""
    for batch in batches(values):
        yield from load(rows.filter(Among(F(field), batch)))


def insert(records: Iterable[Model]) -> None:
    """Save new records of one model, and set each one's `id`. Call it inside a transaction."""
    for batch in batches(records):
        meta = batch[0]._meta
        fields = [field for field in meta.concrete_fields if not field.primary_key]
        into = f"INSERT INTO {meta.db_table} ({', '.join(map(_name, fields))})"
        columns = [_column(field, batch) for field in fields]
        ids: Iterable[int]
        alias = connection.alias
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute(
                    f"{into} SELECT * FROM {_unnest(fields)} RETURNING id", _json(columns)
                )
                ids = [row[0] for row in cursor.fetchall()]
            else:
                placeholders = ", ".join(["%s"] * len(fields))
                cursor.executemany(
                    f"{into} VALUES ({placeholders})", list(zip(*columns, strict=True))
                )
                # SQLite has one writer at a time, so the ids are consecutive.
                cursor.execute("SELECT last_insert_rowid()")
                [last] = cursor.fetchone()
                ids = range(last - len(batch) + 1, last + 1)
        for record, pk in zip(batch, ids, strict=True):
            vars(record)["id"], record._state.adding, record._state.db = pk, False, alias


def update(records: Iterable[Model], names: Sequence[str]) -> None:
    """Save the named fields of records of one model."""
    for batch in batches(records):
        meta = batch[0]._meta
        fields = [field for field in meta.concrete_fields if field.name in names]
        columns = [_column(field, batch) for field in (*fields, meta.pk)]
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                changes = ", ".join(f"{name} = new.{name}" for name in map(_name, fields))
                new = f"{_unnest([*fields, meta.pk])} new ({', '.join(map(_name, fields))}, id)"
                same = f"new.id = {meta.db_table}.id"
                cursor.execute(
                    f"UPDATE {meta.db_table} SET {changes} FROM {new} WHERE {same}", _json(columns)
                )
            else:
                changes = ", ".join(f"{name} = %s" for name in map(_name, fields))
                rows = list(zip(*columns, strict=True))
                cursor.executemany(f"UPDATE {meta.db_table} SET {changes} WHERE id = %s", rows)


def _name(field: "Field[Any, Any]") -> str:
    return connection.ops.quote_name(str(field.column))


@cache
def _defaults(model: type[Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    """Return a model's constant defaults, and the callables that make its other defaults."""
    fields = model._meta.concrete_fields
    computed = [field for field in fields if field.has_default() and callable(field.default)]
    constants = {field.attname: field.get_default() for field in fields if field not in computed}
    return constants, [(field.attname, field.default) for field in computed]


def _unnest(fields: Sequence["Field[Any, Any]"]) -> str:
    """Return the SQL that turns one JSON array for each field into a table."""
    # Drop a type's length: a cast would cut a long value short, where the column refuses it.
    types = (str(field.db_type(connection)).partition("(")[0] for field in fields)
    arrays = (f"ARRAY(SELECT json_array_elements_text(%s::json)::{name})" for name in types)
    return f"unnest({', '.join(arrays)})"


def _json(columns: list[list[Any]]) -> list[str]:
    """Encode each column as JSON, since the driver encodes arrays slowly, a value at a time."""
    return [json.dumps(column, default=str) for column in columns]


def _column(field: "Field[Any, Any]", records: Sequence[Model]) -> list[Any]:
    """Return one field's values for all the records, in the form that the database takes."""
    values, kind = map(attrgetter(field.attname), records), field.get_internal_type()
    adapters: dict[str, Callable[[Any], Any]] = {
        "DateTimeField": cache(str if connection.vendor == "postgresql" else _moment_in_utc),
        "DateField": cache(str),
        "JSONField": json.dumps,
        "CharField": str,
    }
    if adapt := adapters.get(kind):
        return [None if value is None else adapt(value) for value in values]
    return list(values)


def _moment_in_utc(at: datetime) -> str:
    """Format a time as Django stores it in SQLite."""
    return str(at.astimezone(UTC).replace(tzinfo=None))
