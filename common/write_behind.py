"""Lets a long load prepare its next rows while the database, on another core, takes the last ones."""

import gc
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from django.db import connection

Write = Callable[[], None]  # Uses the driver's connection alone, as Django's belongs to one thread.

_MOST_WAITING = 8


class _Queue:
    """Runs writes in order on a thread. As an execute wrapper, it holds each query back until they are done."""

    def __init__(self, thread: ThreadPoolExecutor) -> None:
        self._thread = thread
        self._waiting: deque[Future[None]] = deque()

    def add(self, write: Write) -> None:
        self.wait(leave=_MOST_WAITING)
        self._waiting.append(self._thread.submit(_after, self._waiting[-1] if self._waiting else None, write))

    def wait(self, leave: int = 0) -> None:
        """A write that failed stays first in line, so that its error cannot be caught and forgotten."""
        while len(self._waiting) > leave:
            with connection.wrap_database_errors:
                self._waiting[0].result()
            self._waiting.popleft()

    def __call__(self, execute: Callable[..., Any], *query: Any) -> Any:
        self.wait()
        return execute(*query)


def _after(earlier: Future[None] | None, write: Write) -> None:
    if earlier:
        earlier.result()  # A full disk ends SQLite's transaction, and a later write would then be committed.
    write()


def run_write(write: Write) -> None:
    """Now, or inside `writing_behind` before the next query."""
    if queue := next((wrapper for wrapper in connection.execute_wrappers if isinstance(wrapper, _Queue)), None):
        queue.add(write)
    else:
        with connection.wrap_database_errors:
            write()


@contextmanager
def writing_behind() -> Iterator[None]:
    """Inside, bulk inserts return at once. Queries still see them, and their errors come at the next one or the end."""
    if not connection.in_atomic_block:
        raise RuntimeError("Writing behind needs a transaction.")
    thread = ThreadPoolExecutor(1, "write-behind")
    queue = _Queue(thread)
    with _tuned_interpreter(), connection.execute_wrapper(queue):
        try:
            yield
            queue.wait()
        finally:
            thread.shutdown(cancel_futures=True)


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    interval_s, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.0001)  # Or the database idles for 5 ms whenever the writer needs the interpreter.
    gc.set_threshold(100_000, *thresholds[1:])  # Or each batch of rows is searched for cycles many times over.
    try:
        yield
    finally:
        sys.setswitchinterval(interval_s)
        gc.set_threshold(*thresholds)
