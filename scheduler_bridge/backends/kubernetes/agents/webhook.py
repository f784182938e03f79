"""The admission webhook's HTTPS server. It gates pods only while it has seen that the bridge's lease is fresh."""

import json
import logging
import socket
import ssl
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from scheduler_bridge.backends.kubernetes import leases, names
from scheduler_bridge.backends.kubernetes.agents.admission import DEFAULT_GRACE_S, GatingRules, review
from scheduler_bridge.backends.kubernetes.api import Api
from scheduler_bridge.backends.kubernetes.names import annotations_of
from scheduler_bridge.backends.kubernetes.price_board import PriceBoard

logger = logging.getLogger(__name__)
MAX_BODY_BYTES = 8 * 2**20  # Well above the API server's own limit on an object.
IDLE_S = 120  # Longer than the API server keeps an idle connection, so that it is the one to close it.
HANDSHAKE_S = 10


class Webhook(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024  # A large Job makes its pods in bursts.

    def __init__(self, host: str, port: int, certificate: Path, key: Path) -> None:
        self._files = certificate, key
        self._loaded: list[int] = []
        self._gating: tuple[GatingRules | None, float] = None, 0.0
        self.board: PriceBoard | None = None
        self._load_certificate()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)

    @property
    def gating(self) -> GatingRules | None:
        gating, until = self._gating
        return gating if time.monotonic() < until else None

    def serve_in_background(self) -> None:
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def step(self, api: Api) -> None:
        lease = api.find(names.BRIDGE_LEASE)
        told = annotations_of(lease or {})
        grace_s = int(told[names.GRACE]) if told.get(names.GRACE, "").isdecimal() else DEFAULT_GRACE_S
        gating = GatingRules(grace_s, tuple(filter(None, told.get(names.RESOURCES, "").split(","))))
        self._gating = gating, time.monotonic() + leases.seconds_left(lease, api.now_s)
        self.board = PriceBoard.decoded(told.get(names.PRICES, ""))
        self._load_certificate()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The handshake is here, in the request's own thread, so that a slow caller holds up no other."""
        request.settimeout(HANDSHAKE_S)
        try:
            with self._tls.wrap_socket(request, server_side=True) as secured:
                super().finish_request(secured, client_address)
        except OSError as error:
            logger.debug("A connection ended early: %s", error)

    def _load_certificate(self) -> None:
        """Again whenever it is renewed."""
        if (changed := [file.stat().st_mtime_ns for file in self._files]) != self._loaded:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*self._files)
            self._tls, self._loaded = tls, changed


class _Handler(BaseHTTPRequestHandler):
    server: Webhook
    protocol_version = "HTTP/1.1"
    timeout = IDLE_S
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._answer(HTTPStatus.OK if self.path == "/healthz" else HTTPStatus.NOT_FOUND, {})

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 < length <= MAX_BODY_BYTES:
                raise ValueError(length)
            answer = review(json.loads(self.rfile.read(length)), self.server.gating, self.server.board)
        except (ValueError, KeyError, TypeError, RecursionError):
            self.close_connection = True
            self._answer(HTTPStatus.BAD_REQUEST, {"message": "Send an AdmissionReview of at most 8 MiB."})
        else:
            self._answer(HTTPStatus.OK, answer)

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug(format, *args)

    def _answer(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
