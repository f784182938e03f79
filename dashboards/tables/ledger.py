"""The ledger, as one user may read it."""

from collections.abc import Callable
from typing import Any

import django_tables2 as tables
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from budgets.models import Earmark, Entry, Line, Role, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks
from budgets.views.lookup import undo_url, visible_paths
from common.database import InList
from common.links import link
from common.tables import LargeTable, NumberColumn, TimeColumn, show
from common.templatetags.figures import path
from engine.units import HOUR_S
from people.access import user_of
from people.models import User

SUPPLY = "Site supply"
HIDDEN = "Another budget"


class SideColumn(tables.Column):
    """One side of an entry, named only if the user may see it. It does not sort, as an order would hint at names."""

    def __init__(self, verbose_name: str) -> None:
        super().__init__(verbose_name, orderable=False, empty_values=())

    def render(self, value: int | None, record: Entry, table: "LedgerTable") -> str:
        if value not in table.paths:
            return format_html('<span class="time">{}</span>', table.side(value))
        return link(f"{reverse('budget', args=[value])}?period={record.period}", path(table.side(value)))


class LedgerTable(LargeTable):
    paths: dict[int, str]
    earmarks: dict[int, Earmark]
    rows_with: Callable[[InList], QuerySet[Entry]]
    owned: set[int]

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
    undo = tables.Column("", orderable=False, empty_values=(), exclude_from_export=True)

    class Meta:
        empty_text = "No grants or transfers."

    def render_period(self, value: str, record: Entry) -> str:
        first, last = record.first_day, record.last_day
        return f"{value}, {first.day} {first:%b} to {last.day} {last:%b}" if first and last else value

    def render_earmark_id(self, value: int | None) -> str:
        return str(self.earmarks.get(value or 0, ""))

    def render_undo(self, record: Any) -> str:
        url = self.undo_url(record)
        return link(url, "Undo") if url else ""

    def undo_url(self, row: Any) -> str | None:
        if not {row.source_id, row.target_id} <= self.owned:
            return None
        return undo_url(row, row.source_id, row.target_id, round(row.gpu_hours * HOUR_S))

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
    show(request, table, "ledger", per_page=per_page)
    shown = [row.record for row in table.paginated_rows]
    sides = {side for entry in shown for side in (entry.source_id, entry.target_id) if side}
    owned = TreeNode.objects.where_role(user_of(request), Role.OWNER).filter(pk__in=sides)
    table.owned = set(owned.values_list("pk", flat=True))
    if not any(map(table.undo_url, shown)):
        table.columns.hide("undo")
    if earmarks and not any(entry.earmark_id for entry in shown):
        table.columns.hide("earmark_id")
    return table
