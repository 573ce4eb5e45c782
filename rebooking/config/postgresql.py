"""Makes PostgreSQL plan each common query once for a connection, instead of at every use.

For a query of a few rows, planning takes longer than running it. A plan can only be reused if the
values are sent apart from the SQL, which Django calls server-side binding.
"""

from typing import Any, Self

import psycopg

MAX_BOUND_VALUES = 1_000
"""PostgreSQL refuses more than 65,535, and a statement with this many is seldom seen twice."""

MAX_PLANS = 500
"""For each connection. The two main flows alone have more than psycopg's usual 100."""


class Cursor(psycopg.Cursor[Any]):
    """Writes a long list of values into the SQL, as Django does by default."""

    def __init__(self, connection: psycopg.Connection[Any], **options: Any) -> None:
        super().__init__(connection, **options)
        connection.prepared_max = MAX_PLANS  # Django has no option for it.

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if params and len(params) > MAX_BOUND_VALUES:
            query, params = psycopg.ClientCursor(self.connection).mogrify(query, params), None
        return super().execute(query, params, **options)


OPTIONS = {"server_side_binding": True, "prepare_threshold": 2, "cursor_factory": Cursor}
