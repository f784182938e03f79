"""Pages of lists that may have millions of rows, which there is no time to count or sort."""

from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

COUNTED = 5_000  # A list with more rows than this is long.
WALKED = 10_000  # So many of a table's latest rows are tried before the whole list is sorted.


def keys_if_short(rows: QuerySet[Any]) -> list[int] | None:
    keys = list(rows.order_by().values_list("pk", flat=True)[: COUNTED + 1])
    return keys if len(keys) <= COUNTED else None


def newest_first(rows: QuerySet[Any], column: str) -> QuerySet[Any]:
    """For a short list. Adding 0 keeps PostgreSQL from seeking its rows along the whole index of that column."""
    return rows.order_by((F(column) + 0).desc(), "-id")


def newest_keys(rows: QuerySet[Any], column: str, start: int, end: int, below: int | None = None) -> list[int]:
    """A slice of a long list, in falling order of an indexed column. `below` is a value that no row of it reaches."""
    order = f"-{column}", "-id"
    if end < WALKED:
        # The table's latest rows mostly fill a page, which spares the database sorting every match in history.
        table = rows.model._default_manager.order_by(*order)
        if below is not None:
            table = table.filter(**{f"{column}__lt": below})
        since = Coalesce(Subquery(table.order_by(order[0]).values(column)[WALKED : WALKED + 1]), 0)
        # A scalar subquery, since the planner would turn EXISTS into a join over all matches.
        match = Subquery(rows.filter(pk=OuterRef("pk")).order_by().values("pk"))
        latest = table.alias(match=match).filter(match__isnull=False, **{f"{column}__gte": since})
        if len(keys := list(latest.values_list("pk", flat=True)[start:end])) == end - start:
            return keys
    return list(rows.order_by(*order).values_list("pk", flat=True)[start:end])


def keys_after(rows: QuerySet[Any], column: str, value: int, key: int, count: int) -> list[int]:
    """The next rows in the order of `newest_keys`, after the one with that value and key."""
    later = rows.filter(**{f"{column}__lte": value}).exclude(**{column: value, "pk__gte": key})
    return list(later.order_by(f"-{column}", "-id").values_list("pk", flat=True)[:count])
