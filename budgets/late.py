"""Turns usage that reached a quarter after its closing into adjustments."""

from collections import Counter

from django.db.models import Sum

from budgets.entries import Movement, shift, write_entry
from budgets.frozen import closed_quarters, first_open
from budgets.models import ClosedSource, DailyUsage, Earmark, Entry, LateCharge, TreeNode
from budgets.quarters import Quarter
from budgets.sources import all_earmarks, payments

Charges = Counter[tuple[str, int, Earmark | None]]  # By period, project id and the earmark of the time that pays.


def settle_late_usage() -> None:
    """Post only what differs from earlier adjustments, so that repeating it changes nothing. Hold the lock."""
    late_ms: Charges = Counter()
    rows = DailyUsage.objects.filter(is_late=True, project__kind=TreeNode.Kind.PROJECT).values_list("day", "project_id")
    for day, project_id, charged_ms in rows.annotate(Sum("charged_ms")):
        late_ms[str(Quarter.containing(day)), project_id, None] += int(charged_ms)
    for (period, project_id, earmark), charged_ms in _earmarked_since_closing().items():
        late_ms[period, project_id, None] -= charged_ms
        if earmark and not earmark.award:  # An award needs no entry: it simply keeps less.
            late_ms[period, project_id, earmark] += charged_ms
    settled = {(c.period, c.project_id, c.earmark): c.gpu_seconds for c in LateCharge.objects.select_related("earmark")}
    for key in sorted(late_ms.keys() | settled.keys(), key=lambda key: (*key[:2], key[2].pk if key[2] else 0)):
        period, project_id, earmark = key
        due = round(late_ms[key] / 1000)
        if change := due - settled.get(key, 0):
            project = TreeNode.objects.get(pk=project_id)
            cause = "Late usage" if change > 0 else "Usage taken back"
            movement = late_movement(period, project, change, earmark)
            write_entry(movement, actor=None, reason=f"{cause} in {period}, which is closed")
            LateCharge.objects.update_or_create(
                period=period, project=project, earmark=earmark, defaults={"gpu_seconds": due}
            )


def late_movement(period: str, project: TreeNode, gpu_seconds: int, earmark: Earmark | None = None) -> Movement:
    quarter = first_open(Quarter.parse(period))
    return shift(Entry.Kind.ADJUSTMENT, quarter, project.successor, None, gpu_seconds, earmark)


def _earmarked_since_closing() -> Charges:
    """How much more earmarked time pays for each closed quarter than it did at the closing."""
    change_ms: Charges = Counter()
    if not (earmarks := all_earmarks()) or not (closed := closed_quarters()):
        return change_ms
    rows = ClosedSource.objects.values_list("closing__period", "node_id", "earmark_id", "charged_ms")
    for period, project_id, earmark_id, charged_ms in rows:
        change_ms[period, project_id, earmarks[earmark_id]] -= charged_ms
    for payment in payments(min(closed).first_day, max(closed).last_day, earmarked_only=True):
        if (quarter := Quarter.containing(payment.day)) in closed:
            change_ms[str(quarter), payment.project_id, payment.earmark] += payment.charged_ms
    return change_ms
