"""The lab's own way to its API server, so that the product's client is checked against another."""

import http.client
import json
import ssl
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from .config import LOOPBACK


class Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status}: {text}")
        self.status = status


class Client:
    def __init__(self, port: int, authority: Path, token: str) -> None:
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=authority)

    def __call__(self, method: str, path: str, body: Any = None) -> Any:
        with closing(self._connection()) as connection:
            return json.load(self._send(connection, method, path, body))

    def warnings(self, method: str, path: str, body: Any) -> list[str]:
        """What kubectl would print after "Warning:"."""
        with closing(self._connection()) as connection:
            headers = self._send(connection, method, path, body).headers.get_all("Warning") or []
            return [json.loads(header.split(" ", 2)[2]) for header in headers]

    def items(self, path: str) -> list[Any]:
        return self("GET", path)["items"]

    def events(self, path: str, seconds: int = 5) -> Iterator[Any]:
        """What is there, and then its changes for that long."""
        # Version 0 starts from the server's cache. With none, and etcd 3.4, a watch can hang until the next write.
        query = f"watch=true&resourceVersion=0&timeoutSeconds={seconds}"
        with closing(self._connection()) as connection:
            yield from map(json.loads, self._send(connection, "GET", f"{path}?{query}", None))

    def _connection(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(LOOPBACK, self._port, context=self._tls, timeout=60)

    def _send(self, connection: http.client.HTTPSConnection, method: str, path: str, body: Any) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        if response.status >= 400:
            raise Refusal(response.status, response.read().decode())
        return response
