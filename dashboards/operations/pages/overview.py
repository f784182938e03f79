"""Where the capacity went, and what that cost."""

from collections.abc import Iterator, Mapping

from django.conf import settings

from common import clock
from common.charts import local_time
from common.templatetags.figures import amount
from dashboards.operations import charts
from dashboards.operations.blocks import (
    Block,
    Chart,
    Column,
    Figure,
    Figures,
    Lead,
    Link,
    Note,
    SideBySide,
    Table,
    percent,
    with_currency,
)  # fmt: skip
from dashboards.operations.figures.activity import total_use
from dashboards.operations.figures.capacity import Capacity, capacity_of, rates_of
from dashboards.operations.figures.costs import total_bill
from dashboards.operations.figures.impact import impact_so_far
from dashboards.operations.pages.parts import age_of, telemetry_notes, utilization_figure
from dashboards.operations.pages.warnings import warnings
from dashboards.operations.pages.waterfall import STEPS, largest_loss, no_records, waterfall
from dashboards.operations.scope import Scope, card_hours

LEAST_GAP = 0.001  # Of Cost's card-hours. A smaller difference from them gets no note.


def build(scope: Scope) -> list[Block]:
    capacity = capacity_of(scope)
    notes = [*age_of(scope.period_everywhere), *warnings(scope), *telemetry_notes(scope)]
    total = capacity.total
    if not total["installed"] or not scope.period.covered:
        return [no_records(scope), *notes]
    buckets, (start_s, end_s) = capacity.by_stretch, scope.period.covered
    impact = impact_so_far(scope, [start_s, *list(buckets)[1:], end_s])
    rates = rates_of(total)
    figures = [
        Figure("Availability", rates["availability"], "percent", "healthy of installed card-hours"),
        Figure("Occupancy", rates["occupancy"], "percent", "held of healthy card-hours"),
        Figure("Impact", impact[-1], "percent", "delivered of owed, on all clusters" if impact[-1] else "nothing owed"),
        utilization_figure(rates["utilization"], rates["coverage"]),
    ]
    return [
        _lead(scope, capacity),
        *notes,
        *_missing_nodes(scope, total),
        Figures(figures),
        SideBySide([waterfall(scope, capacity), _over_time(buckets, impact)]),
        *([_project(scope)] if scope.project else []),
    ]


def _lead(scope: Scope, capacity: Capacity) -> Lead:
    total = capacity.total
    if total["unlisted"] == total["installed"]:
        text = f"Jobs held {amount(card_hours(total['held']))} card-hours from {scope.days_text}."
        return Lead(text, Link("See the jobs", scope.url("losses", part="unmeasured")))
    done = f"{percent(total['held'] / total['installed'])} were held"
    if total["measured"]:
        done += f" and {percent(total['busy'] / total['installed'])} seen busy"
    text = f"Of {amount(card_hours(total['installed']))} card-hours installed from {scope.days_text}, {done}."
    if not (worst := largest_loss(capacity)):
        return Lead(text)
    worth = f", worth {with_currency(capacity.cost[worst])}" if capacity.cost[worst] else ""
    text += (
        f" The largest loss is “{STEPS[worst].label.lower()}”: {amount(card_hours(total[worst]))} card-hours{worth}."
    )
    return Lead(text, Link("See what is behind it", scope.url("losses", part=worst)))


def _missing_nodes(scope: Scope, total: Mapping[str, int]) -> Iterator[Note]:
    link = Link("Import nodes", "/import/") if scope.user.sees_everything else None
    if total["unlisted"]:
        hours = amount(card_hours(total["unlisted"]))
        text = f"{hours} card-hours were held on clusters or models that have no nodes on record."
        yield Note(f"{text} They count as installed and held. What stood free there is unknown.", link=link)
    charged = int(scope.of_its_model(scope.period.sheet("bills"))["held"].sum())
    if charged - total["held"] > charged * LEAST_GAP:
        hours = amount(card_hours(charged - total["held"]))
        text = f"Cost counts {hours} card-hours more: jobs held them beyond what the nodes on record had"
        yield Note(f"{text}, or before the cluster's records begin.", link=link)


def _over_time(buckets: dict[int, dict[str, int]], impact: list[float | None]) -> Chart:
    rows = [
        {"from": at_s, "impact": so_far} | rates_of(total)
        for (at_s, total), so_far in zip(buckets.items(), impact, strict=True)
    ]
    labels = {
        "availability": "Availability",
        "occupancy": "Occupancy",
        "impact": "Impact so far",
        "utilization": "Utilization",
    }
    times = [local_time(at_s) for at_s in buckets]
    figure = charts.lines(times, {label: [row[key] for row in rows] for key, label in labels.items()})
    columns = [Column(key, label, "percent") for key, label in (labels | {"coverage": "Measured"}).items()]
    table = Table("over-time", "", [Column("from", "From", "time"), *columns], rows)
    return Chart(
        "Over time",
        figure,
        table,
        340,
        f"Times are {clock.now():%Z}. A gap in a line is unknown, not zero. Click for that moment.",
    )


def _project(scope: Scope) -> Table:
    use, bill = total_use(scope), total_bill(scope)
    columns = [
        Column("held", "Card-hours held", "number"),
        Column("cost", settings.CURRENCY, "money"),
        Column("idle", "Card-hours idle", "number"),
        Column("utilization", "Utilization", "percent"),
        Column("coverage", "Measured", "percent"),
    ]
    note = "Free and down cards belong to no project, so above, the project filter narrows only Impact."
    row = use.cells() | {"cost": bill.cost if bill.priced else None}
    return Table("project", f"The part of {scope.query['project']}", columns, [row], note)
