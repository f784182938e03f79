"""On SQLite, a load that outgrows what was stored builds some indexes at its end, in a third of the time.

Other connections keep the old indexes until it commits. On PostgreSQL it would lock readers out.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from budgets.models import Segment
from scheduler_bridge.models import Job

FROM_JOBS = 16_000
# Indexes that start with these grow all over, not at one end, and no import reads them.
_SCATTERED = ("account_id", "project_id", "user_id", "state", "end_s")
_FIND = f"""
    SELECT name, sql FROM sqlite_master AS found WHERE tbl_name IN (%s, %s) AND sql LIKE 'CREATE INDEX%%'
    AND (SELECT name FROM pragma_index_info(found.name) WHERE seqno = 0) IN {_SCATTERED}
"""


class LateIndexes:
    """Use it inside one transaction, whose undoing brings the indexes back."""

    def __init__(self) -> None:
        self._added = 0
        self._stored: int | None = None
        self._dropped: list[tuple[str, str]] = []

    def before_adding(self, jobs: int) -> None:
        self._added += jobs
        if connection.vendor != "sqlite" or self._dropped or self._added < FROM_JOBS:
            return
        if self._stored is None:
            self._stored = Job.objects.count() - (self._added - jobs)
        if self._added >= self._stored:
            with connection.cursor() as cursor:
                self._dropped = cursor.execute(_FIND, [Job._meta.db_table, Segment._meta.db_table]).fetchall()
                for name, _ in self._dropped:
                    cursor.execute(f"DROP INDEX {connection.ops.quote_name(name)}")

    def build(self) -> None:
        if self._dropped:
            # A small cache makes the sorter work in small pieces, which is quicker and can be shared among threads.
            with _pragma("cache_size", -2_000), _pragma("threads", 2), connection.cursor() as cursor:
                for _, statement in self._dropped:
                    cursor.execute(statement)


@contextmanager
def _pragma(name: str, value: int) -> Iterator[None]:
    with connection.cursor() as cursor:
        [before] = cursor.execute(f"PRAGMA {name}").fetchone()
        cursor.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA {name} = {before}")
