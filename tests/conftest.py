import io
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import nullcontext
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

from tabular import Source
from tests.postgresql import new_database

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
NO_SHARED = "../shared is absent"
SERVERS = {"browser", "kubernetes", "postgresql", "production", "prometheus", "redis", "slurm"}  # Markers.

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="Also run what needs a server, and fail if one is missing.")


def pytest_collection_modifyitems(config, items):
    """A test that needs a server runs only when it is asked for: by its path, by `-m` or `-k`, or by `--all`."""
    is_chosen = config.args_source == config.ArgsSource.ARGS or config.option.markexpr or config.option.keyword
    if is_chosen or config.getoption("--all"):
        return
    left_out = {item for item in items if SERVERS & {mark.name for mark in item.iter_markers()}}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if item.config.getoption("--all") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if NO_SHARED not in reason:  # That data cannot be installed, so its absence is nobody's fault.
            report.outcome, report.longrepr = "failed", f"--all forbids skipping: {reason}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"{NO_SHARED}, and with it the real traces")
    return SHARED


@pytest.fixture(autouse=True)
def _empty_cache():
    """It holds allowances and shared answers, by keys that the next test's database uses again."""
    from django.core.cache import cache

    cache.clear()


@pytest.fixture
def site_clock():
    """The site's clock, stopped at 2026-11-10 12:00 UTC. Move it with `set("…")` and `advance(seconds)`."""
    from common import clock

    state = SimpleNamespace()
    state.set = lambda text: setattr(state, "now_s", int(datetime.fromisoformat(text).timestamp()))
    state.advance = lambda seconds: setattr(state, "now_s", state.now_s + seconds)
    state.set("2026-11-10T12:00Z")
    clock.use(lambda: state.now_s)
    yield state
    clock.use(None)


@pytest.fixture
def lab(db, site_clock):
    """Lab/Vision/alder and Lab/Speech/birch, with 1,000 GPU-hours each in 2026Q4, and a user of each kind.

    `owner` owns Lab; `lead`, `member` and `viewer` are alder's; `rival` leads birch; `outsider` has no role.
    """
    from tests.builders import build_lab

    return build_lab()


@pytest.fixture(scope="session")
def new_site(tmp_path_factory):
    """A home and a database as the first command leaves them. Copying them saves each test the migrations."""
    home = tmp_path_factory.mktemp("new-home")
    with _database() as database:
        variables = os.environ | {"GPUFOLIO_HOME": str(home), "GPUFOLIO_DATABASE_URL": database.url}
        for command in ["migrate", "rebuild_usage"] if database.url else ["rebuild_usage"]:
            subprocess.run(
                [sys.executable, ROOT / "manage.py", command], env=variables, check=True, capture_output=True
            )
        yield home, database


def _database(**options):
    url = os.environ.get("GPUFOLIO_TEST_DATABASE_URL")
    return new_database(url, **options) if url else nullcontext(SimpleNamespace(name="", url=""))


@pytest.fixture
def empty_database():
    """On the suite's PostgreSQL server. Its `url` is empty where the suite runs on SQLite."""
    with _database() as database:
        yield database


@pytest.fixture
def site_variables(tmp_path, new_site):
    """The variables of a site of this test's own, on the kind of database that the suite runs on."""
    home, database = new_site
    shutil.copytree(home, tmp_path / "home")
    with _database(like=database.name) as copy:
        yield {"GPUFOLIO_HOME": str(tmp_path / "home"), "GPUFOLIO_DATABASE_URL": copy.url}


@pytest.fixture
def gpufolio(tmp_path, site_variables):
    """Runs the real command on that site, and returns the finished process."""

    def run(*arguments, check=True, **variables):
        result = subprocess.run(
            [sys.executable, ROOT / "manage.py", *map(str, arguments)],
            env=os.environ | site_variables | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == 0 or not check, result.stderr
        return result

    return run


@pytest.fixture
def local_worker(transactional_db, monkeypatch):
    """Points the processes of background tasks at the test's database. Calling it waits until none is left."""
    from django.db import connection

    from background.models import Task
    from tests.background.support import join_workers

    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.background.settings")
    monkeypatch.setenv("GPUFOLIO_TEST_DATABASE_NAME", str(connection.settings_dict["NAME"]))
    yield join_workers
    Task.objects.active().update(state="cancelled")
    join_workers()


@pytest.fixture
def page(monkeypatch):
    """A Chromium tab. The test fails on a console error, or on a request to another host."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs an event loop in the test's thread.
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=quiet)
        tab = browser.new_page(viewport={"width": 1360, "height": 900})
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
        local = ("http://localhost:", "http://127.0.0.1:", "data:", "blob:")
        tab.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
        yield tab
        browser.close()
    assert problems == []


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and return the Source that reads them."""

    def save(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, "file.csv", **options)

    return save


@pytest.fixture
def workbook(saved):
    """Save a dict of sheets, each a list of rows."""
    import openpyxl

    def save(sheets, **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        buffer = io.BytesIO()
        book.save(buffer)
        return saved(buffer.getvalue(), **options)

    return save


@pytest.fixture
def receiver(monkeypatch):
    """Makes local receivers, each with its `url` and the `status` that it answers.

    It keeps all `posts`, as headers and body, and the `texts` and `attachments` of the chat messages that it accepted.
    """
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    def start():
        state = SimpleNamespace(posts=[], texts=[], attachments=[], status=200, location="", calls=0)

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                state.calls += 1
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                state.posts.append((dict(self.headers), body))
                if state.status == 200 and body:
                    state.texts.append(json.loads(body).get("text"))
                    state.attachments += json.loads(body).get("attachments", [])
                self.send_response(state.status)
                self.send_header("Location", state.location)
                self.end_headers()

            do_GET = do_POST

            def log_message(self, *arguments):
                pass

        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.origin = f"http://127.0.0.1:{server.server_port}"
        state.url = f"{state.origin}/hooks/secret"
        return state

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
