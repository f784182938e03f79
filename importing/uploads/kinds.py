"""The kinds of file, and who may import each."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from django.db import transaction

from budgets.imports.importer import import_budgets
from budgets.imports.members import import_members
from budgets.imports.rates import import_rates
from budgets.imports.summary import Summary
from importing.node_import import import_nodes
from importing.uploads.options import quarter_in
from people.access import require_admin, require_operator
from people.models import User
from tabular import Source


def kinds_for(user: User) -> list[str]:
    require_operator(user, "import files")
    return ["budgets", "nodes", "jobs", "rates", "members"] if user.is_superuser else ["nodes", "jobs"]


def require_right(user: User, kind: str) -> None:
    """The imports check this too. Asking first spares taking in a large file only to refuse it."""
    (require_admin if kind in ("budgets", "rates", "members") else require_operator)(user, f"import {kind}")


def run_import(
    actor: User,
    kind: str,
    source: Source,
    options: Mapping[str, Any],
    *,
    dry_run: bool,
    finish: Callable[[Summary], None] = lambda summary: None,
) -> Summary:
    """`finish` runs in the transaction that makes the change."""
    if kind == "jobs":
        from importing.jobs.importer import import_jobs  # pandas is slow to load.

        chosen = {"cluster": options["cluster"], "as_typed": options.get("as_typed", False)}
        return import_jobs(actor=actor, source=source, dry_run=dry_run, finish=finish, **chosen)
    with nullcontext() if dry_run else transaction.atomic():
        finish(summary := _import_small(actor, kind, source, options, dry_run))
    return summary


def _import_small(actor: User, kind: str, source: Source, options: Mapping[str, Any], dry_run: bool) -> Summary:
    if kind == "budgets":
        return import_budgets(
            actor=actor,
            source=source,
            quarter=quarter_in(options),
            replace=options.get("replace", False),
            dry_run=dry_run,
            confirm=options.get("confirm"),
        )
    if kind == "rates":
        return import_rates(actor=actor, source=source, dry_run=dry_run, confirm=options.get("confirm"))
    if kind == "members":
        return import_members(actor=actor, source=source, dry_run=dry_run, confirm=options.get("confirm"))
    given = {name: options[name] for name in ("model", "replace", "correct_past", "confirm") if name in options}
    return import_nodes(actor=actor, source=source, cluster=options["cluster"], dry_run=dry_run, **given)
