"""A throwaway PostgreSQL server, reached only through a socket in a private folder.

`python -m tests.postgresql ARGUMENTS` runs pytest on one.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest


def server_programs():
    """Debian keeps them off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = shutil.which("initdb") or (installed and installed[-1])
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def running_server(programs, keep=None, *, durable=False):
    """Yields the database's `url`, and a function `crash_and_restart`. Its data stays if `keep` names a folder."""
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory(prefix="gpufolio-pg-") as folder:
        account = {}
        if os.geteuid() == 0:  # PostgreSQL will not run as root.
            import pwd

            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **account)
            assert result.returncode == 0, result.stdout + result.stderr

        if not Path(folder, "data").exists():
            by_language = ["--locale=C", "--locale-provider=icu", "--icu-locale=en"]  # As real sites sort.
            run("initdb", "--username=gpufolio", "--auth=trust", "--encoding=UTF8", *by_language, "--no-sync")
        options = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync={durable}"
        # Vacuum cannot see a test's rows. It would record their tables as empty, and some queries would take minutes.
        options += f" -c autovacuum={durable}"
        starting = ["--wait", f"--log={folder}/log", "-o", options]
        run("pg_ctl", "start", *starting)
        try:
            yield SimpleNamespace(
                url=f"postgres:///postgres?host={folder}&user=gpufolio",
                crash_and_restart=lambda: run("pg_ctl", "restart", "--mode=immediate", *starting),
            )
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=fast" if keep else "--mode=immediate")


def new_server():
    if not (programs := server_programs()):
        pytest.skip("PostgreSQL's server programs (initdb, pg_ctl) are not installed")
    if not find_spec("psycopg"):
        pytest.skip("psycopg is not installed")
    return running_server(programs)


@contextmanager
def new_database(url, like="template1"):
    """Yields the `name` and `url` of a new database on the server of `url`."""
    import psycopg

    def execute(statement):
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(statement)

    name, parts = f"site_{secrets.token_hex(6)}", urlsplit(url)
    execute(f"CREATE DATABASE {name} TEMPLATE {like}")
    try:
        yield SimpleNamespace(name=name, url=f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}")
    finally:
        execute(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    if not (found := server_programs()):
        sys.exit("PostgreSQL's server programs (initdb, pg_ctl) are not installed.")
    with running_server(found) as started:
        variables = os.environ | {"GPUFOLIO_TEST_DATABASE_URL": started.url}
        sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=variables).returncode)
