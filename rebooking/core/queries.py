"""Reading a few rows without ORDER BY.

To compile one, Django hashes every selected column. On a wide table that takes longer than running
the query, so the busiest paths sort in Python.
"""

from operator import attrgetter
from typing import TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)
Row = TypeVar("Row")


def sorted_by(rows: QuerySet[M], *fields: str) -> list[M]:
    """Return the records in the order of these attributes, which must not be null."""
    return sorted(rows.order_by(), key=attrgetter(*fields))


def one_or_none(rows: QuerySet[M, Row]) -> Row | None:
    """Like `first`, for a query that can match only one row."""
    return next(iter(rows.order_by()), None)
