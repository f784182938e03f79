"""A backup is a zip of `manifest.json` and one file of JSON lines for each table. It fits any database."""

import base64
from collections.abc import Callable
from datetime import date, time, timedelta
from typing import Any

from django.db import connection, models
from django.db.migrations.state import StateApps

FORMAT = 1
MANIFEST = "manifest.json"
# Who is signed in or locked out is not worth keeping, and the summaries are made again.
LEFT_OUT = {"sessions", "axes", "summaries"}
_AS_STORED = (models.IntegerField, models.CharField, models.TextField, models.BooleanField, models.ForeignKey)


def tables(apps: StateApps) -> list[type[models.Model]]:
    found = apps.get_models(include_auto_created=True)
    return [m for m in found if m._meta.managed and not m._meta.proxy and m._meta.app_label not in LEFT_OUT]


def encode(value: object) -> str:
    """For what JSON has no form of. Each field's `to_python` reads it back."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.6f}"
    return value.isoformat() if isinstance(value, date | time) else str(value)


def decoder(field: models.Field) -> Callable[[Any], Any] | None:
    """What turns an archived value into one for the database's driver, where it is not that already."""
    if isinstance(field, _AS_STORED):
        return None
    return lambda value: None if value is None else field.get_db_prep_save(field.to_python(value), connection)
