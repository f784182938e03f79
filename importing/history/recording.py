"""Notes what an import that takes one transaction overwrites, by comparing its tables before and after."""

import json
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import Any

from django.db.models import QuerySet

from budgets.imports.grants import base_grants, earmarked_grants
from budgets.imports.summary import Summary
from budgets.models import AccountMapping, Capacity, CostCentre, GpuModel, MemberCap, Membership, Rate, TreeNode
from common import clock
from common.database import InList
from importing.jobs.copies import as_ranges, copies_of, packed, paired_by_id
from importing.models import Import
from people.models import User
from scheduler_bridge.models import Cluster, Node, NodeHealth, NodeOutage, Spec
from tabular import Source

Rows = dict[str, dict[str, Any]]  # By key, as JSON holds them.
Pairs = list[list[Any]]  # A row before the import and after it, or None where there was none.


def tables_of(kind: str, cluster: Cluster | None) -> dict[str, QuerySet[Any]]:
    """Rows come before those that name them."""
    if kind == "rates":
        return {kind: Rate.objects.all(), "speeds": GpuModel.objects.exclude(speed_milli=None)}
    if kind == "members":
        return {
            "roles": Membership.objects.all(),
            "member_caps": MemberCap.objects.all(),
            "card_caps": TreeNode.objects.all(),
        }
    if cluster is None:
        return {kind: AccountMapping.objects.all(), "cost_centres": CostCentre.objects.all()}
    nodes: dict[str, QuerySet[Any]] = {
        "nodes": Node.objects.filter(cluster=cluster),
        "health": NodeHealth.objects.filter(node__cluster=cluster),
        "outages": NodeOutage.objects.filter(node__cluster=cluster),
        "capacity": Capacity.objects.filter(cluster=cluster.name),
    }
    return nodes | ({"specs": Spec.objects.filter(cluster=cluster)} if kind == "snapshot" else {})


def rows_of(tables: dict[str, QuerySet[Any]]) -> dict[str, Rows]:
    found = {name: {row["id"]: row for row in rows.order_by("pk").values()} for name, rows in tables.items()}
    return json.loads(json.dumps(found, default=str))


def digest(rows: dict[str, Rows]) -> str:
    return sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest()


def record_site_import(summary: Summary, source: Source, actor: User | None, **signal: Any) -> Callable[[], None]:
    if kind := {"budget": "budgets", "rate": "rates", "row": "members"}.get(summary.noun):
        return begin_record(kind, summary, source, actor)
    return lambda: None


def begin_record(
    kind: str,
    summary: Summary,
    source: Source,
    actor: User | None,
    cluster: Cluster | None = None,
    job_ids: Collection[str] = (),
) -> Callable[[], None]:
    """Call what it returns once the import has been counted, in the same transaction."""
    if summary.dry_run or (cluster and cluster.backend):  # A scheduler's next reading overwrites its nodes anyway.
        return lambda: None
    tables, seen_s = tables_of(kind, cluster), cluster and cluster.seen_s
    before, grants = rows_of(tables), base_grants() if kind == "budgets" else None
    earmarked = earmarked_grants() if kind == "budgets" else None
    is_new = bool(cluster) and not before["nodes"]
    told_of = None
    if cluster and kind == "snapshot":
        active = cluster.jobs.active().values_list("job_id", flat=True)
        told_of = cluster.jobs.filter(job_id__in=InList({*active, *job_ids}))
    jobs_before = [] if told_of is None else copies_of(told_of)

    def end() -> None:
        after = rows_of(tables)
        if after == before and not (summary.new or summary.changed or jobs_before):
            return
        changes = {
            name: [[old.get(key), new.get(key)] for key in old | new if old.get(key) != new.get(key)]
            for (name, old), new in zip(before.items(), after.values(), strict=True)
        }
        detail: dict[str, Any] = {"rows": changes, "digest": digest(after), "seen_s": seen_s, "made_cluster": is_new}
        if grants is not None:
            detail["grants"] = [[*key, grants[key], now] for key, now in base_grants().items() if now != grants[key]]
        if earmarked is not None:
            now_set = earmarked_grants().items()
            detail["earmarked"] = [[*key, earmarked[key], now] for key, now in now_set if now != earmarked[key]]
        if told_of is not None:
            detail["shown"] = as_ranges(told_of.active().values_list("pk", flat=True))
        entry = Import.objects.create(
            kind=kind,
            file=source.name,
            cluster=cluster,
            cluster_name=cluster.name if cluster else "",
            actor=actor,
            at_s=clock.now_s(),
            summary=str(summary),
            detail=detail,
        )
        if told_of is not None:
            entry.overwritten.create(is_removed=False, packed=packed(paired_by_id(jobs_before, copies_of(told_of))))
        summary.import_id = entry.pk

    return end
