"""What the bridge knows for a quarter's report."""

from django.db.models import Sum

from budgets.quarters import Quarter
from engine.units import CARD
from scheduler_bridge.models import ProjectShare
from scheduler_bridge.telemetry.models import RunDay


def owed_and_delivered(quarter: Quarter) -> dict[int, dict[str, int]]:
    shares = ProjectShare.objects.filter(period=str(quarter))
    return {s.project_id: {"owed": s.owed // CARD, "delivered": s.delivered // CARD} for s in shares}


def held_but_idle(quarter: Quarter) -> dict[int, dict[str, int]]:
    days = RunDay.objects.filter(day__range=(quarter.first_day, quarter.last_day)).values_list("run__job__project_id")
    return {
        key: {"watched": int(busy + idle) // CARD, "idle": int(idle) // CARD}
        for key, busy, idle in days.annotate(Sum("busy"), Sum("idle"))
    }
