"""Locks and bulk writes that behave alike on SQLite and PostgreSQL."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL

T = TypeVar("T")
BATCH = 2_000
COPY_FROM_ROWS = 20


def lock(name: str) -> None:
    """Hold a site-wide lock until the transaction ends. SQLite's transactions already run one at a time."""
    if not connection.in_atomic_block:
        raise RuntimeError(f"The lock {name!r} needs a transaction.")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [zlib.crc32(f"gpufolio:{name}".encode())])


@contextmanager
def one_moment() -> Iterator[None]:
    """A read-only view that later writes do not change, and that does not hold them up."""
    if connection.in_atomic_block:
        yield
        return
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # Django's own transactions take the write lock.
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


class Listed(RawSQL):
    """Many texts for an `__in` filter, as one parameter. Django would prepare each of them in turn."""

    def __init__(self, texts: Iterable[str]) -> None:
        if connection.vendor == "postgresql":
            super().__init__("SELECT unnest(%s::text[])", [list(texts)])
        else:
            super().__init__("SELECT value FROM json_each(%s)", [json.dumps(list(texts))])


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Several times faster than `bulk_create`, as values go to the driver as they are."""
    quote = connection.ops.quote_name
    table = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    for batch in batches(rows):
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql" and len(batch) >= COPY_FROM_ROWS:
                with connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in batch:
                        copy.write_row(row)
            else:
                cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(columns))})", batch)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Each row holds the new values and then the primary key."""
    quote = connection.ops.quote_name
    assignments = ", ".join(f"{quote(column)} = %s" for column in columns)
    _execute_many(f"UPDATE {quote(model._meta.db_table)} SET {assignments} WHERE id = %s", rows)


def insert_all(instances: Sequence[models.Model]) -> None:
    """Insert instances whose fields are numbers, text or JSON, and give them their ids. Needs a transaction."""
    if instances:
        model = type(instances[0])
        for instance, key in zip(instances, reserve_ids(model, len(instances)), strict=True):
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


def reserve_ids(model: type[models.Model], count: int) -> Sequence[int]:
    """Ids for rows that this transaction is about to insert."""
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            query = "SELECT nextval(pg_get_serial_sequence(%s, 'id')) FROM generate_series(1, %s)"
            cursor.execute(query, [table, count])
            return [key for (key,) in cursor.fetchall()]
        cursor.execute("SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = %s", [table])
        first = cursor.fetchone()[0] + 1
    return range(first, first + count)


def _execute_many(statement: str, rows: Iterable[Sequence[Any]]) -> None:
    for batch in batches(rows):
        with connection.cursor() as cursor:
            cursor.executemany(statement, batch)
