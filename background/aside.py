"""Calls a function in a process of its own, for work that only reads or that can be done again.

In a thread it would slow every page and the control loop. Unlike a task, it waits for no slot and is not listed.
"""

import gc
import os
import pickle
import subprocess
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from django.utils.module_loading import import_string

from background.processes import set_up_child, spawn
from common.errors import Unavailable

T = TypeVar("T")
NICENESS = 10
COLLECT_AFTER = 1_000_000  # Allocations. Such work makes many objects and little garbage.
_started: dict[Callable[[], object], subprocess.Popen[bytes]] = {}


def start(function: Callable[[], object]) -> None:
    """Return at once. It runs at low priority, and ends with this process at the latest."""
    _started[function] = spawn(__name__, _path(function), NICENESS)


def is_running(function: Callable[[], object]) -> bool:
    """Whether the call that this process last started is still under way."""
    child = _started.get(function)
    if child and child.poll() is not None:
        _started.pop(function).communicate()
    return function in _started


def call(function: Callable[[int], T], key: int, *, timeout_s: float) -> T:
    with spawn(__name__, _path(function), 0, key) as child:
        assert child.stdout
        timer = threading.Timer(timeout_s, child.kill)
        timer.start()
        try:
            result = child.stdout.read()
        finally:
            timer.cancel()
            child.kill()
    try:
        return pickle.loads(result)
    except (EOFError, pickle.UnpicklingError):
        raise Unavailable(f"It failed, or took over {timeout_s:g} s. The portal's log may tell more.") from None


def _path(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def _main() -> None:
    gc.set_threshold(COLLECT_AFTER)
    to_parent, (path, niceness, *keys) = set_up_child()
    os.nice(int(niceness))
    with os.fdopen(to_parent, "wb") as output:
        pickle.dump(import_string(path)(*map(int, keys)), output)


if __name__ == "__main__":
    _main()
