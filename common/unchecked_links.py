"""Foreign keys of the largest tables, which PostgreSQL is not asked to check.

It checks each link of each row with a query of its own, which was over half the time of a large import. These lead to
rows that are deleted, if ever, through the ORM, whose PROTECT still holds. `gpufolio audit` checks them all at once.
"""

from typing import Any

from django.db import migrations


class StopChecking(migrations.AlterField):
    """For `db_constraint=False`. SQLite checks cheaply, and would copy the whole table to stop."""

    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        if schema_editor.connection.vendor != "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)
