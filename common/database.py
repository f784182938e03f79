"""Locks and bulk writes that behave alike on SQLite and PostgreSQL."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from django.conf import settings
from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL
from filelock import FileLock, Timeout

T = TypeVar("T")
K = TypeVar("K")
_results: ContextVar[dict[object, Any] | None] = ContextVar("results", default=None)  # See `once_a_read`.
M = TypeVar("M", bound=models.Model)
BATCH = 2_000
BULK_FROM_ROWS = 20


def lock(name: str) -> None:
    """Hold a site-wide lock until the transaction ends. SQLite's transactions already run one at a time."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"The lock {name!r} needs a transaction.")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_lock_key(name)])


@contextmanager
def sole_right(name: str) -> Iterator[bool]:
    """Try for a lock that outlasts transactions and ends with its process. Yields whether it was free."""
    if connection.vendor == "postgresql":
        is_ours = _ask("SELECT pg_try_advisory_lock(%s)", _lock_key(name))
        try:
            yield is_ours
        finally:
            if is_ours:
                _ask("SELECT pg_advisory_unlock(%s)", _lock_key(name))
        return
    file = FileLock(settings.HOME / f"{name}.lock", blocking=False)
    with suppress(Timeout):
        file.acquire()
    try:
        yield file.is_locked
    finally:
        file.release()


def _lock_key(name: str) -> int:
    return zlib.crc32(f"gpufolio:{name}".encode())


def _ask(query: str, *parameters: Any) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return cursor.fetchone()[0]


def analyze(*tables: type[models.Model]) -> None:
    """PostgreSQL renews its statistics only once a minute, and until then takes a grown table for a small one."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in tables)}")


@contextmanager
def consistent_read() -> Iterator[None]:
    """A read-only view that later writes do not change, and that does not hold them up."""
    with _snapshot():
        outer = _results.get()
        token = _results.set({} if outer is None else outer)
        try:
            yield
        finally:
            _results.reset(token)


def once_a_read(function: Callable[[K], T]) -> Callable[[K], T]:
    """Within one `consistent_read` nothing changes, so its parts may share a result, which they must not alter."""

    @wraps(function)
    def remembered(argument: K) -> T:
        if (results := _results.get()) is None:
            return function(argument)
        if (function, argument) not in results:
            results[function, argument] = function(argument)
        return results[function, argument]

    return remembered


@contextmanager
def _snapshot() -> Iterator[None]:
    if connection.in_atomic_block:
        yield
        return
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        if connection.connection.in_transaction:  # Within another such view.
            yield
            return
        cursor.execute("BEGIN DEFERRED")  # Django's own transactions take the write lock.
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


class InList(RawSQL):
    """Many texts or ids for an `__in` filter, as one parameter. Django would prepare each of them in turn."""

    def __init__(self, values: Iterable[str] | Iterable[int]) -> None:
        listed = list(values)
        if listed and isinstance(listed[0], int):  # Written out, so that the query planner can weigh them.
            super().__init__(", ".join(map("{:d}".format, listed)), [])
        elif not listed:
            super().__init__("NULL", [])
        elif connection.vendor == "postgresql":
            super().__init__("SELECT unnest(%s::text[])", [listed])
        else:
            super().__init__("SELECT value FROM json_each(%s)", [json.dumps(listed)])


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Many times faster than `bulk_create`, as values go to the driver as they are."""
    quote = connection.ops.quote_name
    table = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    for batch in batches(rows):
        if connection.vendor == "postgresql" and len(batch) >= BULK_FROM_ROWS:
            statement = f"COPY {table} FROM STDIN"
            with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
                for row in batch:
                    copy.write_row(row)
        else:
            _execute_many(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})", batch)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row holds the new values and then the primary key."""
    quote = connection.ops.quote_name
    assignments = ", ".join(f"{quote(column)} = %s" for column in columns)
    _execute_many(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s", rows)


def unsaved(model: type[M], **values: Any) -> M:
    """For a model whose defaults are constants. Django takes values in order far faster than by name."""
    return model(*(_defaults(model) | values).values())


@cache
def _defaults(model: type[models.Model]) -> dict[str, Any]:
    return {field.attname: field.get_default() for field in model._meta.concrete_fields}


def insert_all(instances: Sequence[models.Model]) -> None:
    """Insert instances whose fields are numbers, text or JSON, and give ids to those with none. Needs a transaction."""
    if instances:
        model = type(instances[0])
        unnumbered = [instance for instance in instances if instance.pk is None]
        for instance, key in zip(unnumbered, _reserve_ids(model, len(unnumbered)), strict=True):
            instance.pk = key
        columns = [field.attname for field in model._meta.fields]
        insert_rows(model, columns, _values(instances, columns))


def update_all(instances: Sequence[models.Model], columns: Sequence[str] = ()) -> None:
    if instances:
        model = type(instances[0])
        columns = columns or [field.attname for field in model._meta.fields if not field.primary_key]
        update_rows(model, columns, _values(instances, [*columns, "id"]))


def _values(instances: Sequence[models.Model], columns: Sequence[str]) -> Iterator[list[Any]]:
    fields = instances[0]._meta.fields
    as_json = {field.attname for field in fields if isinstance(field, models.JSONField)}
    json_places = [place for place, column in enumerate(columns) if column in as_json]
    read = attrgetter(*columns)
    for instance in instances:
        row = list(read(instance))
        for place in json_places:
            if row[place] is not None:
                row[place] = json.dumps(row[place])
        yield row


def _reserve_ids(model: type[models.Model], count: int) -> Sequence[int]:
    """Ids for rows that this transaction is about to insert."""
    table = model._meta.db_table
    if connection.vendor == "postgresql":
        query = "SELECT array_agg(nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)))"
        return _ask(f"{query} FROM generate_series(1, %s)", table, count) or []
    first = _ask("SELECT COALESCE(MAX(seq), 0) + 1 FROM sqlite_sequence WHERE name = %s", table)
    return range(first, first + count)


def _execute_many(statement: str, rows: Iterable[Sequence[Any]]) -> None:
    for batch in batches(rows):
        with connection.cursor() as cursor:
            cursor.executemany(statement, batch)


def is_in_use(instance: models.Model) -> bool:
    """Whether any row keeps it from being deleted. Django's own check would load every such row."""
    relations = [f for f in instance._meta.get_fields(include_hidden=True) if isinstance(f, models.ManyToOneRel)]
    for relation in sorted(relations, key=lambda relation: not relation.field.db_index):  # type: ignore[attr-defined]
        rows = relation.field.model._base_manager.filter(**{relation.field.name: instance})
        if relation.on_delete is models.PROTECT and rows.exists():
            return True
    return False
