"""Reading and writing rows by the hundred thousand.

Django's own bulk methods prepare each value through several layers, which costs far more than
storing it. These take models with plain columns, and send no signals.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Field, Model, QuerySet

T = TypeVar("T")
M = TypeVar("M", bound=Model)
BATCH = 5_000


def batches(things: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    remaining = iter(things)
    while batch := list(islice(remaining, size)):
        yield batch


def among(rows: QuerySet[M, T], field: str, values: Iterable[object]) -> Iterator[T]:
    """The rows whose field has one of the values, however many values there are."""
    for batch in batches(values):
        yield from rows.filter(**{f"{field}__in": batch})


def insert(records: Iterable[Model]) -> None:
    """Save new records of one model, and give each its `id`. Call it inside a transaction."""
    for batch in batches(records):
        meta = batch[0]._meta
        fields = [field for field in meta.concrete_fields if not field.primary_key]
        into = f"INSERT INTO {meta.db_table} ({', '.join(map(_name, fields))})"
        columns = [_column(field, batch) for field in fields]
        ids: Iterable[int]
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute(f"{into} SELECT * FROM {_unnest(fields)} RETURNING id", columns)
                ids = [row[0] for row in cursor.fetchall()]
            else:
                blanks = ", ".join(["%s"] * len(fields))
                cursor.executemany(f"{into} VALUES ({blanks})", list(zip(*columns, strict=True)))
                # SQLite has one writer at a time, so the ids are consecutive.
                cursor.execute("SELECT last_insert_rowid()")
                [last] = cursor.fetchone()
                ids = range(last - len(batch) + 1, last + 1)
        for record, pk in zip(batch, ids, strict=True):
            record.pk, record._state.adding, record._state.db = pk, False, connection.alias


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
                    f"UPDATE {meta.db_table} SET {changes} FROM {new} WHERE {same}", columns
                )
            else:
                changes = ", ".join(f"{name} = %s" for name in map(_name, fields))
                rows = list(zip(*columns, strict=True))
                cursor.executemany(f"UPDATE {meta.db_table} SET {changes} WHERE id = %s", rows)


def _name(field: "Field[Any, Any]") -> str:
    return connection.ops.quote_name(str(field.column))


def _unnest(fields: Sequence["Field[Any, Any]"]) -> str:
    # Without its length, because a cast would cut a long value short where the column refuses it.
    types = (str(field.db_type(connection)).partition("(")[0] for field in fields)
    return f"unnest({', '.join(f'%s::{name}[]' for name in types)})"


def _column(field: "Field[Any, Any]", records: Sequence[Model]) -> list[Any]:
    values = map(attrgetter(field.attname), records)
    adapters: dict[str, Callable[[Any], Any]] = {
        "DateTimeField": cache(connection.ops.adapt_datetimefield_value),
        "DateField": cache(connection.ops.adapt_datefield_value),
        "JSONField": json.dumps,
        "CharField": str,
    }
    if adapt := adapters.get(field.get_internal_type()):
        return [None if value is None else adapt(value) for value in values]
    return list(values)
