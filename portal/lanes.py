"""WSGI middleware that keeps a crowd which asks `why` from taking the interpreter that other pages need."""

import re
from collections.abc import Iterable
from threading import BoundedSemaphore, Lock
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

_WHY = re.compile(r"/api/v1/why/|/jobs/\d+/why/")
_SLOW = {"remedies", "at"}  # With these, a `why` would hold up the quick ones behind it.
_TOO_MANY = b'{"code": "throttled", "detail": "Many people are asking why just now. Ask again in a few seconds."}'


class Lanes:
    """Plain whys take turns, and wait before they open a connection to the database.

    The server needs a thread for each of the `whys` that may wait and each of the `others` that may run.
    """

    def __init__(self, application: WSGIApplication, *, whys: int, others: int) -> None:
        self._application = application
        self._places, self._turn, self._others = BoundedSemaphore(whys), Lock(), BoundedSemaphore(others)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not _WHY.fullmatch(environ["PATH_INFO"]) or _SLOW & parse_qs(environ["QUERY_STRING"]).keys():
            with self._others:
                return self._application(environ, start_response)
        if not self._places.acquire(blocking=False):
            start_response("429 Too Many Requests", [("Content-Type", "application/json"), ("Retry-After", "5")])
            return [_TOO_MANY]
        try:
            with self._turn:
                return self._application(environ, start_response)
        finally:
            self._places.release()
