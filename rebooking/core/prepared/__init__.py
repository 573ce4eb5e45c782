"""Queries that every conversation makes, built once rather than each time.

For a few rows, Django spends longer building a query, and PostgreSQL planning it, than running it.
Only the SQL is kept: rows are always read afresh. Use the plain ORM until a profile says otherwise.
"""

from rebooking.core.prepared.queries import query
from rebooking.core.prepared.records import get, insert, link, prefetch, refresh, update
from rebooking.core.prepared.statements import change, rows

__all__ = ["change", "get", "insert", "link", "prefetch", "query", "refresh", "rows", "update"]
