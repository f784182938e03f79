"""What telemetry knows for a quarter's report."""

from collections import Counter

from django.db.models import Sum

from budgets.quarters import Quarter
from common.database import consistent_read
from dashboards.summaries.period import site_period
from dashboards.summaries.sheets import rows_of
from engine.units import CARD
from scheduler_bridge.spans import of_cluster
from scheduler_bridge.telemetry.models import RunDay


@consistent_read()
def held_but_idle(quarter: Quarter) -> dict[int, dict[str, int]]:
    """Card-seconds by project id."""
    bills, gaps = site_period(quarter.first_day, quarter.last_day).up_to_date("bills")
    rows = list(rows_of(bills.groupby("project", as_index=False)[["measured", "idle"]].sum()))
    for gap in gaps:
        days = of_cluster(RunDay.objects.filter(day__range=gap.days), gap.cluster, "run__job")
        sums = days.values_list("run__job__project_id").annotate(Sum("busy"), Sum("idle"))
        rows += [(key, int(busy + idle), int(idle)) for key, busy, idle in sums]
    watched, idle_in_all = Counter[int](), Counter[int]()
    for key, measured, idle in rows:
        watched[key] += measured
        idle_in_all[key] += idle
    return {key: {"watched": total // CARD, "idle": idle_in_all[key] // CARD} for key, total in (+watched).items()}
