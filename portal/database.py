"""Sets up and upgrades the embedded database."""

import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock


def prepare_database() -> None:
    """SQLite is migrated in place. A shared server is left to its admin, who picks the moment."""
    try:
        if connection.vendor != "sqlite":
            if is_behind():
                raise ImproperlyConfigured("The database's schema is out of date. Run `gpufolio migrate`.")
            return
        with FileLock(settings.HOME / "migrate.lock"):
            if is_behind():
                print(f"Setting up the database in {settings.HOME}", file=sys.stderr)
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except (DatabaseError, OSError) as error:
        raise ImproperlyConfigured(f"Cannot open the database {connection.settings_dict['NAME']}: {error}") from error


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
