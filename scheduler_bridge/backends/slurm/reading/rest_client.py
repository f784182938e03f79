"""Speaks to slurmrestd with a JWT, in the newest version of its API that both sides know."""

import base64
import json
import os
import re
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlencode, urlsplit

from common.errors import redacted
from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.slurm.connection import Connection

VERSIONS = (44, 43, 42, 41, 40, 38)  # Every release that has v0.0.39 has one of its neighbours too.
EMPTY_RESULT = 9003  # v0.0.38 counts "nothing found" as an error.
_JWT = re.compile(r"[\w-]+\.([\w-]+)\.[\w-]+", re.ASCII)


class UnknownPath(BackendUnavailable):
    pass


class RestClient:
    """It uses no proxy and follows no redirect, so the token goes only to the address that the admin gave."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._token = _token(connection)
        self.claims = _claims(self._token)
        if isinstance(expiry_s := self.claims.get("exp"), int) and expiry_s < time.time():
            raise BackendUnavailable("The JWT for slurmrestd has expired. Make a new one with `scontrol token`.")
        for self.version in sorted(VERSIONS, key=lambda version: version != connection.rest_version):
            try:
                self.meta = self.get("slurm", "ping").get("meta", {})
                return
            except UnknownPath:
                continue
        raise BackendUnavailable(f"{connection.rest_url} has no version of Slurm's API from v0.0.38 to v0.0.44.")

    def get(self, service: str, entity: str, **query: str) -> dict[str, Any]:
        path = f"/{service}/v0.0.{self.version}/{entity}"
        status, body = self._request(f"{path}?{urlencode(query)}" if query else path)
        if status == 404:
            raise UnknownPath(f"slurmrestd has no {path}. Start it with its slurmctld and slurmdbd plugins.")
        if status in (401, 403, 511):
            raise BackendUnavailable("slurmrestd refused the JWT. Make a new one with `scontrol token`.")
        try:
            reply = json.loads(body.decode(errors="replace"))
            errors = [error for error in reply.get("errors") or () if error.get("error_number") != EMPTY_RESULT]
        except (ValueError, AttributeError) as error:
            raise BackendUnavailable(f"slurmrestd answered {path} with status {status} and no whole JSON.") from error
        # An error may come with status 200 and an empty list, which must not pass for an empty cluster.
        if errors or (status != 200 and not reply.get("errors")):
            said = "; ".join(str(each.get("error") or each.get("description")) for each in errors[:3])
            said = redacted(said, self._token)
            raise BackendUnavailable(f"slurmrestd could not answer {path}: {said[:400] or f'status {status}'}.")
        return reply

    def _request(self, target: str) -> tuple[int, bytes]:
        url = urlsplit(self.connection.rest_url)
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        link = kind(url.netloc, timeout=self.connection.timeout_s)
        headers = {"X-SLURM-USER-TOKEN": self._token, "Accept": "application/json"}
        if user := self.claims.get("sun") or self.claims.get("username"):
            headers["X-SLURM-USER-NAME"] = str(user)  # 22.05 needs it, though the token has it too.
        try:
            link.request("GET", url.path.rstrip("/") + target, headers=headers)
            response = link.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            raise BackendUnavailable(f"slurmrestd at {url.netloc} gave no whole answer: {error}.") from error
        finally:
            link.close()


def _token(connection: Connection) -> str:
    """Read anew each cycle, so that it can be rotated. Nothing but a JWT is ever sent or shown."""
    if connection.token_file:
        try:
            with open(connection.token_file, errors="replace") as file:
                text = file.read(16_384)
        except OSError as error:
            raise BackendUnavailable(f"{connection.token_file} cannot be read: {error.strerror}.") from error
    else:
        text = os.environ.get(connection.token_variable, "")
    token = text.strip().removeprefix("SLURM_JWT=")
    if not _claims(token):
        raise BackendUnavailable(f"{connection.token_file or connection.token_variable} holds no JWT.")
    return token


def _claims(token: str) -> dict[str, Any]:
    match = _JWT.fullmatch(token)
    try:
        claims = json.loads(base64.urlsafe_b64decode(f"{match[1]}==")) if match else {}
    except ValueError:
        return {}
    return claims if isinstance(claims, dict) else {}
