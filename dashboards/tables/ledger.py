"""The ledger, as one user may read it."""

from collections.abc import Callable
from typing import Any

import django_tables2 as tables
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse

from budgets.models import Earmark, Entry, Line
from budgets.quarters import Quarter
from budgets.sources import all_earmarks
from budgets.views.lookup import visible_paths
from common.database import InList
from common.links import link
from common.tables import LargeTable, NumberColumn, TimeColumn, show
from engine.units import HOUR_S
from people.models import User

SUPPLY = "Site supply"
HIDDEN = "Another budget"


class SideColumn(tables.Column):
    """One side of an entry, named only if the user may see it. It does not sort, as an order would hint at names."""

    def __init__(self, verbose_name: str) -> None:
        super().__init__(verbose_name, orderable=False, empty_values=())

    def render(self, value: int | None, record: Entry, table: "LedgerTable") -> str:
        text = table.side(value)
        return link(f"{reverse('budget', args=[value])}?period={record.period}", text) if value in table.paths else text


class LedgerTable(LargeTable):
    paths: dict[int, str]
    earmarks: dict[int, Earmark]
    rows_with: Callable[[InList], QuerySet[Entry]]

    at_s = TimeColumn("When", order_by=("at_s", "id"))
    period = tables.Column()
    kind = tables.Column(attrs={"td": {"class": "time"}})
    source_id = SideColumn("From")
    target_id = SideColumn("To")
    gpu_hours = NumberColumn("GPU-hours")
    earmark_id = tables.Column("Earmark", orderable=False)
    first_day = tables.Column(visible=False)
    last_day = tables.Column(visible=False)
    actor = tables.Column("By", order_by="actor__username", default="gpufolio")
    reason = tables.Column(orderable=False, attrs={"td": {"class": "prose"}})

    class Meta:
        empty_text = "No grants or transfers."

    def render_period(self, value: str, record: Entry) -> str:
        first, last = record.first_day, record.last_day
        return f"{value}, {first.day} {first:%b} to {last.day} {last:%b}" if first and last else value

    def render_earmark_id(self, value: int | None) -> str:
        return str(self.earmarks.get(value or 0, ""))

    def side(self, node_id: int | None) -> str:
        return SUPPLY if node_id is None else self.paths.get(node_id, HIDDEN)

    def exported(self) -> dict[str, tuple[Any, ...]]:
        sides = {name: (self.side, name) for name in ("source_id", "target_id")}
        names = {user.pk: str(user) for user in User.objects.all()}
        return {
            **sides,
            "earmark_id": (self.render_earmark_id, "earmark_id"),
            "kind": (dict(Entry.Kind.choices).get, "kind"),
            "actor": (names.get, "actor_id"),
        }


def entries_of(node_ids: InList, quarter: Quarter | None) -> QuerySet[Entry]:
    lines = Line.objects.filter(node__in=node_ids)
    return Entry.objects.filter(pk__in=(lines.filter(entry__period=str(quarter)) if quarter else lines).values("entry"))


def ledger_table(request: HttpRequest, entries: QuerySet[Entry], *, per_page: int = 50) -> tables.Table:
    lines = Line.objects.filter(entry=OuterRef("pk"))
    given, received = lines.order_by("gpu_seconds", "id")[:1], lines.order_by("-gpu_seconds", "-id")
    rows = entries.select_related("actor").annotate(
        source_id=Subquery(given.values("node_id")),
        target_id=Subquery(received.values("node_id")[:1]),
        gpu_hours=Subquery(received.values(hours=F("gpu_seconds") / float(HOUR_S))[:1]),
    )
    earmarks = all_earmarks()
    table = LedgerTable(rows.order_by("-at_s", "-id"), exclude=[] if earmarks else ["earmark_id"])
    table.earmarks = earmarks
    table.rows_with = lambda keys: rows.filter(pk__in=keys)
    table.paths = visible_paths(request)
    return show(request, table, "ledger", per_page=per_page)
