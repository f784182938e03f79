"""A throwaway PostgreSQL server, reached only through a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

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
            run("initdb", "--username=gpufolio", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync={durable}"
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


@pytest.fixture(scope="session")
def postgresql_url():
    with new_server() as server:
        yield server.url
