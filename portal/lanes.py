"""Keeps a crowd that asks `why` from taking the threads, and the interpreter, that other pages need."""

import re
from typing import Any
from urllib.parse import parse_qs

from waitress.task import ThreadedTaskDispatcher

_WHY = re.compile(r"/api/v1/why/|/jobs/\d+/why/")
_SLOW = {"remedies", "at"}  # With these, a `why` would hold up the quick ones behind it.


class Lanes(ThreadedTaskDispatcher):
    """Plain whys wait their turn for one thread of their own. Every other request goes to the server's threads."""

    def __init__(self, others: ThreadedTaskDispatcher) -> None:
        super().__init__()
        self._others = others
        self.set_thread_count(1)

    def add_task(self, task: Any) -> None:
        request = task.requests[0]
        if request.error or not _WHY.fullmatch(request.path) or _SLOW & parse_qs(request.query).keys():
            self._others.add_task(task)
        else:
            super().add_task(task)

    def shutdown(self, cancel_pending: bool = True, timeout: int = 5) -> bool:
        return all([super().shutdown(cancel_pending, timeout), self._others.shutdown(cancel_pending, timeout)])
