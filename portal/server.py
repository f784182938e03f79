"""The web server behind `serve` and `demo`."""

import argparse
import signal
import socket
import sys
import warnings
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.core.signals import request_finished
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from background import worker
from portal.lanes import Lanes, close_connection
from portal.timers import Timers
from portal.warm_up import warm_up

THREADS = 32  # Each change that waits for a long one holds a thread, and some must be left for readers.
WHYS = 128  # Those that wait their turn, each on a thread that does nothing meanwhile.
CONNECTIONS = 800  # A browser keeps up to six open.


def add_port_argument(parser: CommandParser) -> None:
    parser.add_argument("--port", type=_port, default=8000, metavar="N", help="Default: 8000. 0 takes a free one.")


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Take the port before any slow work, and return the socket with its URL."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    name = {"0.0.0.0": "localhost", "::": "localhost"}.get(host, f"[{host}]" if ":" in host else host)
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def end_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))


def run(listener: socket.socket, timers: Timers) -> None:
    """Serve until SIGINT or SIGTERM."""
    warnings.filterwarnings("ignore", "No directory at", module="whitenoise")
    proxy: dict[str, Any] = {"trusted_proxy": settings.TRUSTED_PROXY, "trusted_proxy_headers": {"x-forwarded-for"}}
    server = create_server(
        Lanes(get_wsgi_application(), whys=WHYS, others=THREADS),
        sockets=[listener],
        threads=THREADS + WHYS,
        connection_limit=CONNECTIONS,
        asyncore_use_poll=True,
        ident="gpufolio",
        max_request_body_size=settings.MAX_UPLOAD_BYTES + 2**20,
        url_scheme="https" if settings.PUBLIC_URL.startswith("https:") else "http",
        **(proxy if settings.TRUSTED_PROXY else {}),
    )
    request_finished.connect(close_connection)
    warm_up()
    try:
        server.run()
    finally:
        worker.shut_down()
        timers.stop()


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) <= 65_535):
        raise argparse.ArgumentTypeError(f'"{text}" is not a port. Use a number from 0 to 65535.')
    return int(text)
