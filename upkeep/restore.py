"""Loads a backup, of this release or an earlier one, into an empty database of either kind."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.core.management.color import no_style
from django.db import IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from common.database import insert_rows
from common.errors import Conflict, Refused
from upkeep.archive import FORMAT, MANIFEST, decoder, tables

MADE_BY_SETUP = {"contenttypes.contenttype", "auth.permission", "upkeep.calendar"}


def restore(path: Path) -> int:
    """Return the number of rows. They are loaded all together or not at all."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT:
                raise Refused(f"{path} was made by a later release of gpufolio. Upgrade first.")
            targets = _prepare_schema(path, [(app, name) for app, name in manifest["migrations"]])
            with transaction.atomic():
                rows = _load(archive, manifest["tables"], targets)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, IntegrityError) as error:
        raise Refused(f"{path} is damaged, or is not a gpufolio backup ({error}). Nothing was restored.") from error
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    return rows


def _prepare_schema(path: Path, migrations: list[tuple[str, str]]) -> list[type[models.Model]]:
    """Bring the empty database to the schema that the backup was made with."""
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    if unknown := [name for name in migrations if name not in graph.nodes]:
        raise Refused(f"{path} was made by a later release of gpufolio ({'.'.join(unknown[0])}). Upgrade first.")
    applied = [name for name in executor.loader.applied_migrations if name in graph.nodes]
    for model in tables(executor.loader.project_state(applied).apps) if applied else ():
        if model._meta.label_lower not in MADE_BY_SETUP and model._base_manager.exists():
            raise Conflict("The database is not empty. Restore into a new GPUFOLIO_HOME, or a new database.")
    if set(applied) - {name for leaf in migrations for name in graph.forwards_plan(leaf)}:
        raise Conflict("This backup is older than the database's schema. Restore it before any other command is run.")
    executor.migrate(migrations)
    return tables(executor.loader.project_state(migrations).apps)


def _load(archive: zipfile.ZipFile, listed: dict[str, Any], targets: list[type[models.Model]]) -> int:
    with connection.cursor() as cursor:
        for model in targets:
            if model._meta.label_lower in MADE_BY_SETUP:
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
    total = 0
    for model in targets:
        entry = listed[model._meta.label_lower]
        by_name = {field.attname: field for field in model._meta.concrete_fields}
        fields = [by_name[name] for name in entry["columns"]]
        insert_rows(model, [str(field.column) for field in fields], _rows(archive, model._meta.label_lower, fields))
        if model._base_manager.count() != entry["rows"]:
            raise ValueError(f"rows of {model._meta.label_lower} are missing")
        total += entry["rows"]
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), targets):
            cursor.execute(statement)
    return total


def _rows(archive: zipfile.ZipFile, label: str, fields: list[Any]) -> Iterator[list[Any]]:
    decoders = [(place, decode) for place, field in enumerate(fields) if (decode := decoder(field))]
    with archive.open(f"{label}.jsonl") as file:
        for line in file:
            row = json.loads(line)
            for place, decode in decoders:
                row[place] = decode(row[place])
            yield row
