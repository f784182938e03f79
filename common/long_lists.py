"""Pages of lists that may have millions of rows, which there is no time to count or sort."""

from collections.abc import Iterable
from typing import Any

from django.db.models import F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from common.database import Listed

COUNTED = 5_000  # A list with more rows than this is long.
WALKED = 10_000


def keys_if_short(rows: QuerySet[Any]) -> list[int] | None:
    keys = list(rows.order_by().values_list("pk", flat=True)[: COUNTED + 1])
    return keys if len(keys) <= COUNTED else None


def only(rows: QuerySet[Any], keys: Iterable[int]) -> QuerySet[Any]:
    """Rows that the filters have let through. Kept, those would only tempt the database away from the primary key."""
    unfiltered = rows.all()
    unfiltered.query.clear_where()
    return unfiltered.filter(pk__in=Listed(keys))


def sorted_in_memory(rows: QuerySet[Any], newest: str) -> QuerySet[Any]:
    """For a short list. Adding 0 keeps PostgreSQL from seeking its rows along the whole index of that column."""
    unindexed = {newest: (F(newest) + 0).asc(), f"-{newest}": (F(newest) + 0).desc()}
    return rows.order_by(
        *(unindexed.get(term, term) if isinstance(term, str) else term for term in rows.query.order_by)
    )


def keys_between(rows: QuerySet[Any], start: int, end: int, newest: str) -> list[int]:
    """A slice of a long list. It is quick where the list is in falling order of `newest`, an indexed column."""
    order = rows.query.order_by
    if order[0] == f"-{newest}" and end < WALKED:
        # The database might sort all the matches, or seek one more through all of history.
        # Mostly the latest rows fill a page.
        table = rows.model._default_manager.order_by(*order)
        since = Coalesce(Subquery(table.order_by(order[0]).values(newest)[WALKED : WALKED + 1]), 0)
        match = Subquery(rows.filter(pk=OuterRef("pk")).order_by().values("pk"))  # EXISTS would be made into a join.
        latest = table.alias(match=match).filter(match__isnull=False, **{f"{newest}__gte": since})
        if len(keys := list(latest.values_list("pk", flat=True)[start:end])) == end - start:
            return keys
    return list(rows.values_list("pk", flat=True)[start:end])
