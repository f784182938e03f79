"""A real Prometheus on loopback, with backfilled history, that scrapes an exporter of the test's own."""

import json
import re
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests


def require(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def wait_for(condition, patience_s=90):
    deadline = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return found


def series(name, samples, **labels):
    inside = ",".join(f'{key}="{value}"' for key, value in labels.items())
    return [f"{name}{{{inside}}} {value} {at_s}" for at_s, value in samples]


@contextmanager
def serving(reply):
    """Answers every GET with `reply.status` and `reply.text`, and keeps the last request's headers.

    If there is a `reply.update`, it is first called with the request's path.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply.headers = self.headers
            getattr(reply, "update", lambda path: None)(self.path)
            self.send_response(reply.status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(reply.text.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def running_prometheus(folder, history, *more_flags, more_scrapes=()):
    """Its remote store refuses every read. Only a query for `store="remote"` needs that store."""
    program, promtool = require("prometheus"), require("promtool")
    (folder / "history").write_text("\n".join([*history, "# EOF", ""]))
    backfill = ["tsdb", "create-blocks-from", "--max-block-duration=2000h", "openmetrics", "history", "data"]
    subprocess.run([promtool, *backfill], cwd=folder, check=True, capture_output=True)
    exporter, log = SimpleNamespace(status=200, text=""), folder / "log"
    with serving(exporter) as target, log.open("w") as errors:
        scrape = f"{{job_name: live, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}"
        remote = f"{{url: 'http://{target}/read', read_recent: true, required_matchers: {{store: remote}}}}"
        scrapes = ", ".join([scrape, *map(json.dumps, more_scrapes)])
        (folder / "config.yml").write_text(f"scrape_configs: [{scrapes}]\nremote_read: [{remote}]")
        flags = ["--config.file=config.yml", "--storage.tsdb.path=data", "--storage.tsdb.retention.time=50y"]
        flags += more_flags
        process = subprocess.Popen([program, *flags, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=errors)
        try:
            wait_for(lambda: "ready to receive web requests" in log.read_text() or process.poll() is not None)
            address = re.search(r'"Listening on".* address=(127\.0\.0\.1:\d+)', log.read_text())
            assert address and process.poll() is None, log.read_text()
            url = f"http://{address[1]}"

            def query(text):
                return requests.get(f"{url}/api/v1/query", {"query": text}, timeout=60).json()["data"]["result"]

            yield SimpleNamespace(url=url, process=process, exporter=exporter, query=query)
        finally:
            process.kill()
            process.wait()
