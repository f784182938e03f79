"""Reads thousands of rows as model instances."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


def instances(rows: QuerySet[M]) -> list[M]:
    """As `list(rows)` without related objects, in half the time: it skips `__init__`, and so the signals of that."""
    model, database, found = rows.model, rows.db, []
    columns = [field.attname for field in model._meta.concrete_fields]
    for row in rows.values_list(*columns):
        instance, state = model.__new__(model), ModelState()
        state.adding, state.db = False, database
        instance.__dict__.update(zip(columns, row, strict=True), _state=state)
        found.append(instance)
    return found
