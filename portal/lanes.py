"""WSGI middleware that keeps a crowd which asks `why` from taking the interpreter that other pages need."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import BoundedSemaphore
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import close_old_connections, connection

_WHY = re.compile(r"/api/v1/why/|/jobs/\d+/why/")
_SLOW = {"remedies", "at"}  # With these, a `why` would hold up the quick ones behind it.
_TOO_MANY = b'{"code": "throttled", "detail": "Many people are asking why just now. Ask again in a few seconds."}'


class Lanes:
    """Plain whys take turns, and wait before they open a connection to the database.

    The server needs a thread for each of the `whys` that may wait and each of the `others` that may run. Those are more
    than PostgreSQL has connections, so requests run on a few threads of the lanes' own, which can keep theirs open.
    """

    def __init__(self, application: WSGIApplication, *, whys: int, others: int) -> None:
        self._application = application
        self._places = BoundedSemaphore(whys)
        self._whys, self._others = ThreadPoolExecutor(1), ThreadPoolExecutor(others)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not _WHY.fullmatch(environ["PATH_INFO"]) or _SLOW & parse_qs(environ["QUERY_STRING"]).keys():
            return self._others.submit(self._run, environ, start_response).result()
        if not self._places.acquire(blocking=False):
            start_response("429 Too Many Requests", [("Content-Type", "application/json"), ("Retry-After", "5")])
            return [_TOO_MANY]
        try:
            return self._whys.submit(self._run, environ, start_response).result()
        finally:
            self._places.release()

    def _run(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            return self._application(environ, start_response)
        finally:
            close_old_connections()  # Django does that when the response ends, which is on the server's thread.


def close_connection(**signal: object) -> None:
    """For `request_finished`. An export reads its rows on the server's thread, which must keep no connection."""
    connection.close()
