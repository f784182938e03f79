"""Pages of lists that may have millions of rows, which there is no time to count or sort."""

from collections.abc import Iterable
from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from common.database import Listed

COUNTED = 5_000  # A list with more rows than this is long.
WALKED = 20_000


def keys_if_short(rows: QuerySet[Any]) -> list[int] | None:
    keys = list(rows.order_by().values_list("pk", flat=True)[: COUNTED + 1])
    return keys if len(keys) <= COUNTED else None


def only(rows: QuerySet[Any], keys: Iterable[int]) -> QuerySet[Any]:
    """Rows that the filters have let through. Kept, those would only tempt the database away from the primary key."""
    unfiltered = rows.all()
    unfiltered.query.clear_where()
    return unfiltered.filter(pk__in=Listed(keys))


def keys_between(rows: QuerySet[Any], start: int, end: int, newest: str) -> list[int]:
    """A slice of a long list. It is quick where the list is in falling order of `newest`, an indexed column."""
    order = rows.query.order_by
    if connection.vendor == "sqlite" and order[0] == f"-{newest}" and end < WALKED:
        # SQLite would pick an index by the filters and sort all their matches. Mostly the latest rows fill a page.
        table = rows.model._default_manager.order_by(*order)
        since = Coalesce(Subquery(table.values(newest)[WALKED : WALKED + 1]), 0)
        latest = table.filter(Exists(rows.filter(pk=OuterRef("pk"))), **{f"{newest}__gte": since})
        if len(keys := list(latest.values_list("pk", flat=True)[start:end])) == end - start:
            return keys
    return list(rows.values_list("pk", flat=True)[start:end])
