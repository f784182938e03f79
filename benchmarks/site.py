"""An empty, migrated site on either database, for a benchmark to fill."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import django

from tests.postgresql import running_server, server_programs

MANAGE = Path(__file__).resolve().parent.parent / "manage.py"


def add_site_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the site there, and use it again next time.")


@contextmanager
def new_site(database: str, keep: Path | None = None) -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead to it. PostgreSQL runs with its default settings."""
    with ExitStack() as stack:
        home = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.mkdir(parents=True, exist_ok=True)
        url = ""
        if database == "postgresql":
            if not (programs := server_programs()):
                raise SystemExit("PostgreSQL's server programs (initdb, pg_ctl) are not installed.")
            url = stack.enter_context(running_server(programs, keep and keep.resolve(), durable=True)).url
        variables = {
            "DJANGO_SETTINGS_MODULE": "portal.settings",
            "GPUFOLIO_HOME": str(home / "home"),
            "GPUFOLIO_DATABASE_URL": url,
            "GPUFOLIO_BROKER_URL": "",
        }
        subprocess.run([sys.executable, MANAGE, "migrate", "-v0"], env=os.environ | variables, check=True)
        yield variables


def enter(variables: dict[str, str]) -> None:
    """Makes it this process's site. Models can be imported from then on."""
    os.environ.update(variables)
    django.setup()
