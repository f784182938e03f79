"""Spreads pure work over this machine's cores. The workers load no Django."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from common.errors import Refused

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[Any], Any]  # Set once in each worker, so that what the items share is not sent with every one.


@contextmanager
def on_cores(
    function: Callable[[Shared, Item], Result], shared: Shared, workers: int, *, if_lost: str
) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """Yields a function from items to their results, in order. `if_lost` is the advice for when a worker dies."""
    work = partial(function, shared)
    if workers == 1:
        yield partial(map, work)
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (work,))
    try:
        yield partial(pool.map, _run)
    except BrokenProcessPool as error:
        raise Refused(f"A worker stopped, perhaps for lack of memory. {if_lost}") from error
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:  # Or a cancel would wait for their items.
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _run(item: object) -> Any:
    return _work(item)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
