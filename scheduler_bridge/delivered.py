"""What the bridge knows for a quarter's report."""

from budgets.quarters import Quarter
from engine.units import CARD
from scheduler_bridge.models import ProjectShare


def owed_and_delivered(quarter: Quarter) -> dict[int, dict[str, int]]:
    shares = ProjectShare.objects.filter(period=str(quarter))
    return {s.project_id: {"owed": s.owed // CARD, "delivered": s.delivered // CARD} for s in shares}
