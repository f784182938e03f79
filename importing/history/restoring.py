"""Puts back what an import of budgets, rates, members, nodes or a snapshot overwrote."""

from datetime import date
from typing import Any

from django.db.models import Model

from budgets.accounts import follow_mappings
from budgets.attribution import Attribution
from budgets.charges import charging
from budgets.frozen import require_open
from budgets.imports.awards import settle_amount
from budgets.imports.grants import BaseGrants
from budgets.models import AccountMapping, CostCentre, GpuModel, Rate, TreeNode
from budgets.quarters import Quarter
from budgets.rollup import reprice
from budgets.sources import all_earmarks
from common.database import InList
from common.errors import Conflict
from importing.history.members import restore_members
from importing.history.recording import Pairs, Rows, digest, rows_of, tables_of
from importing.jobs.closed_quarters import ClosedQuarters
from importing.jobs.copies import copies_of, revived
from importing.jobs.overlaps import Overlaps
from importing.jobs.undoing import restore_jobs
from importing.models import Import
from people.models import User
from scheduler_bridge.changed_time import note_change
from scheduler_bridge.models import Cluster, Run
from scheduler_bridge.store.batches import Directory
from scheduler_bridge.store.inventory import Inventory
from scheduler_bridge.store.pricing import charge_again_by_id
from tabular.faults import counted


def restore(entry: Import, actor: User | None) -> list[str]:
    """Return what was done, in words. Hold the lock."""
    if entry.cluster:
        return _restore_cluster(entry, entry.cluster)
    changes, stored = entry.detail["rows"], rows_of(tables_of(entry.kind, None))
    if entry.kind == "members":
        restored, left = restore_members(changes, actor)
    elif entry.kind == "rates":
        rates = _standing(changes["rates"], stored["rates"])
        restored = _restore_rates(rates) + _restore_speeds(changes.get("speeds", []))
        left = len(changes["rates"]) - len(rates)
    else:
        mappings = _standing(changes["budgets"], stored["budgets"])
        restored, left = _restore_budgets(entry, actor, mappings)
        left += len(changes["budgets"]) - len(mappings)
        left += _restore_cost_centres(changes.get("cost_centres", []), stored["cost_centres"])
    return [restored, *([f"Left as they are, having changed since: {left:,}."] if left else [])]


def _standing(pairs: Pairs, stored: Rows) -> Pairs:
    return [[old, new] for old, new in pairs if _is_same(stored.get(str((new or old)["id"])), new)]


def _restore_cost_centres(pairs: Pairs, stored: Rows) -> int:
    """Return how many stay. One that has been set again since keeps its day from the one before the import."""
    standing = _standing(pairs, stored)
    imported = {new["id"] for _, new in standing if new}
    taken = {(row["node_id"], row["since"]) for row in stored.values() if row["id"] not in imported}
    standing = [[old, new] for old, new in standing if not old or (old["node_id"], old["since"]) not in taken]
    _put_back(CostCentre, standing)
    return len(pairs) - len(standing)


def _is_same(stored: dict[str, Any] | None, copy: dict[str, Any] | None) -> bool:
    """A later release may have added columns."""
    return stored == copy if stored is None or copy is None else all(stored.get(n, v) == v for n, v in copy.items())


def _put_back(model: type[Model], pairs: Pairs) -> None:
    names = {field.attname for field in model._meta.fields}
    model._base_manager.filter(pk__in=[new["id"] for old, new in pairs if not old]).delete()
    for old, _ in pairs:
        if old:
            model(**{name: value for name, value in old.items() if name in names}).save()


def _restore_rates(pairs: Pairs) -> str:
    firsts: dict[int, date] = {}
    for old, new in pairs:
        rate = new or old
        require_open(Quarter.containing(since := date.fromisoformat(rate["since"])))
        firsts[rate["model_id"]] = min(since, firsts.get(rate["model_id"], since))
    _put_back(Rate, pairs)
    for model_id, since in firsts.items():
        reprice(model_id, since)
    return f"Restored or removed: {counted(len(pairs), 'rate')}."


def _restore_speeds(pairs: Pairs) -> str:
    """A speed that has been set again since stays."""
    count = sum(
        GpuModel.objects.filter(pk=new["id"], speed_milli=new["speed_milli"]).update(
            speed_milli=old and old["speed_milli"]
        )
        for old, new in pairs
    )
    return f" Speeds put back: {count:,}." if count else ""


def _restore_budgets(entry: Import, actor: User | None, pairs: Pairs) -> tuple[str, int]:
    grants, projects, before = BaseGrants(actor), TreeNode.objects.in_bulk(), Attribution()
    standing = [row for row in entry.detail["grants"] if grants.stored[row[0], row[1]] == row[3]]
    set_again = [row for row in entry.detail["grants"] if grants.stored[row[0], row[1]] != row[3]]
    for key, period, gpu_seconds, _ in standing:
        if projects[key].kind == TreeNode.Kind.PROJECT:
            grants.set(projects[key], Quarter.parse(period), gpu_seconds, f"Base grant restored: {entry} was undone")
    earmarks, earmarked = all_earmarks(), entry.detail.get("earmarked", [])
    for row in earmarked:
        key, period, earmark_id, gpu_seconds, imported = row
        is_standing = grants.earmarked[key, period, earmark_id] == imported
        (standing if is_standing else set_again).append(row)
        if is_standing:
            reason = f"Restored: {entry} was undone"
            grants.set_earmarked(projects[key], Quarter.parse(period), earmarks[earmark_id], gpu_seconds, reason)
    grants.entries.write()
    for award in {earmarks[row[2]].award for row in earmarked}:
        if award:
            settle_amount(actor, award)
    # A grant that stays keeps the accounts that came with it.
    kept = {(key, Quarter.parse(period).start_s) for key, period, *_ in set_again}
    mappings = [[old, new] for old, new in pairs if not new or (new["project_id"], new["since_s"]) not in kept]
    _put_back(AccountMapping, mappings)
    follow_mappings({(new or old)["account_id"] for old, new in mappings}, before)
    words = (
        f"Restored: {counted(len(standing), 'base grant')}, and the project of {counted(len(mappings), 'account')}. "
        "Projects that it made stay in the tree, and any terms of awards that it set stay as they are."
    )
    return words, len(set_again) + len(pairs) - len(mappings)


def _restore_cluster(entry: Import, cluster: Cluster) -> list[str]:
    tables = tables_of(entry.kind, cluster)
    later = Import.objects.filter(cluster=cluster, kind="snapshot", undone_s=None, pk__gt=entry.pk)
    if cluster.backend or later.exists() or digest(rows_of(tables)) != entry.detail["digest"]:
        raise Conflict(
            f"The nodes of {cluster} have changed since. Undo its later imports first, or import a correction."
        )
    imported = Inventory(cluster)
    for name, rows in tables.items():
        _put_back(rows.model, entry.detail["rows"][name])
    note_change(cluster.pk)
    notes = [f"Restored or removed: {counted(len(entry.detail['rows']['nodes']), 'node')}."]
    if entry.kind == "snapshot":
        overlaps = Overlaps(entry, cluster)
        current, wanted = overlaps.restorations()
        current += copies_of(cluster.jobs.filter(pk__in=InList(overlaps.going)))
        closed = ClosedQuarters(cluster)
        closed.remove(current)
        closed.add(revived(wanted)[0])
        with charging() as charger:
            restore_jobs(current, wanted, Directory(cluster, charger.attribution), charger)
            closed.check([charger.rollup])
        Cluster.objects.filter(pk=cluster.pk).update(seen_s=entry.detail["seen_s"])
        notes += [f"Restored or removed: {counted(len(current), 'job')}.", *overlaps.notes()]
    if run_ids := _runs_charged_by(cluster, imported):
        charge_again_by_id(cluster, run_ids)
        notes.append(f"Charged again: {counted(len(run_ids), 'run')}.")
    return notes


def _runs_charged_by(cluster: Cluster, imported: Inventory) -> list[int]:
    """Those that hold what the imported nodes made of them, and would hold something else now."""
    restored, found = Inventory(cluster), []
    columns = "pk", "model_names", "parts", "holdings", "nodes", "job__partition"
    runs = Run.objects.filter(job__cluster=cluster).values_list(*columns)
    for key, models, parts, holdings, nodes, partition in runs.iterator():
        then, now = (
            each.resolve(holdings, nodes.split(",") if nodes else (), partition) for each in (imported, restored)
        )
        held = then.parts_by_model
        if then != now and (models, parts) == ("|".join(filter(None, held)), sum(held.values())):
            found.append(key)
    return found
