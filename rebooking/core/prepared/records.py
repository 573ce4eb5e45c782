"""The commonest reads and writes of single records. None of them sends a signal."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, TypeVar, cast

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import F, Field, Model

from rebooking.core.prepared import statements
from rebooking.core.prepared.queries import query

M = TypeVar("M", bound=Model)


def get(model: type[M], pk: object, *related: str) -> M:
    """As `model.objects.select_related(*related).get(pk=pk)`."""
    found: list[M] = _by_pk(model, related)(pk)
    if not found:
        raise _missing(model)
    return found[0]


def refresh(record: Model) -> None:
    """As `record.refresh_from_db()`, which also forgets the records that it had loaded."""
    fresh = get(type(record), record.pk)
    for field in record._meta.concrete_fields:
        setattr(record, field.attname, getattr(fresh, field.attname))
    record._state.fields_cache.clear()
    vars(record).pop("_prefetched_objects_cache", None)


def insert(record: M) -> M:
    """As `record.save()` of a new record."""
    meta = record._meta
    fields = [each for each in meta.concrete_fields if each is not meta.auto_field]
    columns, blanks = ", ".join(map(_column, fields)), ", ".join(["%s"] * len(fields))
    statement = f"INSERT INTO {meta.db_table} ({columns}) VALUES ({blanks})"
    with transaction.mark_for_rollback_on_error():
        if meta.auto_field:
            [(record.pk,)] = statements.rows(f"{statement} RETURNING id", *_values(record, fields))
        else:
            statements.change(statement, *_values(record, fields))
    record._state.adding, record._state.db = False, DEFAULT_DB_ALIAS
    return record


def update(record: Model, *names: str) -> None:
    """As `record.save(update_fields=names)`."""
    meta = record._meta
    fields: list[Any] = [meta.get_field(name) for name in names]
    changes = ", ".join(f"{_column(field)} = %s" for field in fields)
    statement = f"UPDATE {meta.db_table} SET {changes} WHERE {_column(meta.pk)} = %s"
    with transaction.mark_for_rollback_on_error():
        if not statements.change(statement, *_values(record, [*fields, meta.pk])):
            raise _missing(type(record))


def link(owner: Model, name: str, others: Iterable[Model]) -> None:
    """As `owner.name.add(*others)`, for a many-to-many field."""
    field: Any = owner._meta.get_field(name)
    columns = f"{field.m2m_column_name()}, {field.m2m_reverse_name()}"
    into = f"INSERT INTO {field.m2m_db_table()} ({columns})"
    vars(owner).get("_prefetched_objects_cache", {}).pop(name, None)
    if pairs := [(owner.pk, other.pk) for other in others]:
        blanks = ", ".join(["(%s, %s)"] * len(pairs))
        with transaction.mark_for_rollback_on_error():
            statements.change(f"{into} VALUES {blanks} ON CONFLICT DO NOTHING", *chain(*pairs))


def prefetch(owners: Iterable[Model], name: str, *related: str) -> list[Any]:
    """Fill each owner's `name.all()` afresh, with `select_related(*related)`. Return the rows."""
    owners = list(owners)
    if not owners:
        return []
    found = _by_owner(type(owners[0]), name, related)(list({each.pk for each in owners}))
    theirs = defaultdict(list)
    for row in found:
        theirs[row.prefetched_for].append(row)
    for owner in owners:
        cached = vars(owner).setdefault("_prefetched_objects_cache", {})
        cached.pop(name, None)
        manager = getattr(owner, name)
        cached[name] = rows = manager.model._default_manager.all()
        rows._result_cache, rows._prefetch_done = theirs[owner.pk], True
        rows._deferred_filter = (False, (), manager.core_filters)  # For a further `filter`.
        if key := getattr(manager, "field", None):
            for row in theirs[owner.pk]:
                key.set_cached_value(row, owner)
    return found


@cache
def _by_pk(model: type[Model], related: tuple[str, ...]) -> Callable[[Any], list[Any]]:
    rows = model._base_manager.select_related(*related) if related else model._base_manager.all()
    return query(lambda pk: rows.filter(pk=pk).order_by())


@cache
def _by_owner(
    model: type[Model], name: str, related: tuple[str, ...]
) -> Callable[[Any], list[Any]]:
    relation: Any = model._meta.get_field(name)
    back = relation.field.name if relation.auto_created else relation.related_query_name()
    rows = relation.related_model._default_manager.all()
    rows = rows.select_related(*related) if related else rows
    return query(lambda ids: rows.filter(**{f"{back}__in": ids}).annotate(prefetched_for=F(back)))


def _missing(model: Any) -> Exception:
    return cast(Exception, model.DoesNotExist(f"There is no such {model._meta.verbose_name}."))


def _column(field: "Field[Any, Any]") -> str:
    return f'"{field.column}"'


def _values(record: Model, fields: list["Field[Any, Any]"]) -> list[object]:
    database, is_new = connections[DEFAULT_DB_ALIAS], record._state.adding
    return [field.get_db_prep_save(field.pre_save(record, is_new), database) for field in fields]
