"""What card-hours and tokens cost. Unfunded hours count too: they are free to the project, not to the lab."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db.models import Q, Sum

from budgets.models import DailyUsage
from dashboards.operations.blocks import ratio
from dashboards.operations.figures.activity import run_days
from dashboards.operations.scope import Scope
from scheduler_bridge.models import Run
from scheduler_bridge.telemetry.history import stays
from scheduler_bridge.telemetry.models import RunDay, TokenDay

MILLION = 1_000_000


@dataclass(slots=True)
class Bill:
    """Time is in part-seconds."""

    held: int = 0
    funded: int = 0
    priced: int = 0
    measured: int = 0
    idle: int = 0
    cost: float = 0
    idle_cost: float = 0

    def add(self, other: "Bill") -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


def bills(scope: Scope) -> dict[tuple[int, int], Bill]:
    """By project and model, from the same daily usage as the budgets."""
    found: dict[tuple[int, int], Bill] = defaultdict(Bill)
    usage = DailyUsage.objects.filter(scope.of_model(), day__range=scope.days, project__in=scope.projects)
    for project_id, model_id, held, funded, priced, cost_milli in (
        usage.filter(cluster__in=[cluster.name for cluster in scope.clusters])
        .values_list("project_id", "model_id")
        .annotate(
            held=Sum("part_seconds"),
            charged=Sum("part_seconds", filter=Q(funded=True), default=0),
            priced=Sum("part_seconds", filter=Q(cost_milli__isnull=False), default=0),
            cost=Sum("cost_milli", default=0),
        )
    ):
        found[project_id, model_id] = Bill(int(held), int(funded), int(priced), cost=int(cost_milli) / 1000)
    measured = run_days(scope).values_list("run__job__project_id", "model_id", "day").annotate(Sum("busy"), Sum("idle"))
    for project_id, model_id, day, busy, idle in measured:
        idle_cost = scope.cost(day, model_id, idle) or 0
        found[project_id, model_id].add(Bill(measured=int(busy + idle), idle=int(idle), idle_cost=idle_cost))
    return found


@dataclass(slots=True)
class TokenBill:
    input: float = 0
    output: float = 0
    # The rest covers only the tokens whose cards are known and have a price.
    paid_input: float = 0
    paid_output: float = 0
    work: float = 0  # In input tokens.
    output_work: float = 0
    cost: float = 0
    measured_cost: float = 0
    idle_cost: float = 0
    run_ids: set[int] = field(default_factory=set)
    coverage: float | None = None  # The share of those runs' time in which tokens were counted.

    @property
    def per_million(self) -> float | None:
        return ratio(self.cost * MILLION, self.paid_input + self.paid_output)

    @property
    def per_million_input(self) -> float | None:
        return ratio(self.cost * MILLION, self.work) if self.paid_input else None

    @property
    def per_million_output(self) -> float | None:
        return ratio(self.cost * MILLION * self.output_work, self.work * self.paid_output)

    @property
    def idle_share(self) -> float | None:
        return ratio(self.idle_cost, self.measured_cost)


def token_bills(scope: Scope) -> dict[tuple[str, str, int | None], TokenBill]:
    """By served model, kind and project."""
    rows = TokenDay.objects.filter(scope.of_model(), cluster__in=scope.clusters, day__range=scope.days)
    if scope.project or not scope.user.sees_everything:
        rows = rows.filter(Q(run__job__project__in=scope.projects) | Q(project__in=scope.projects))
    days = RunDay.objects.filter(day__range=scope.days, run__in=rows.values("run"))
    activity = {(run_id, day): rest for run_id, day, *rest in days.values_list("run_id", "day", "busy", "idle")}
    weights = {cluster.pk: scope.options(cluster).output_weight for cluster in scope.clusters}
    found: dict[tuple[str, str, int | None], TokenBill] = defaultdict(TokenBill)
    counted: dict[int, int] = defaultdict(int)
    for row in rows.values_list(
        "served_model", "kind", "project_id", "run__job__project_id", "run_id", "cluster_id", "day", "model_id",
        "input", "output", "held", named=True,
    ):  # fmt: skip
        bill = found[row.served_model, row.kind, row.run__job__project_id or row.project_id]
        bill.input += row.input
        bill.output += row.output
        if row.run_id is None:
            continue
        bill.run_ids.add(row.run_id)
        counted[row.run_id] += row.held
        if (cost := scope.cost(row.day, row.model_id, row.held)) is not None:
            bill.cost += cost
            bill.paid_input += row.input
            bill.paid_output += row.output
            bill.output_work += weights[row.cluster_id] * row.output
            bill.work += row.input + weights[row.cluster_id] * row.output
            busy, idle = activity.get((row.run_id, row.day), (0, 0))
            if busy + idle:
                bill.measured_cost += cost
                bill.idle_cost += cost * idle / (busy + idle)
    held = {
        stay.run_id: stay.parts * max(0, min(stay.end_s, scope.end_s) - max(stay.start_s, scope.start_s))
        for stay in stays(Run.objects.filter(pk__in=rows.values("run")), scope.start_s, scope.end_s)
    }
    for bill in found.values():
        share = ratio(sum(counted[key] for key in bill.run_ids), sum(held.get(key, 0) for key in bill.run_ids))
        bill.coverage = share and min(1, share)
    return found
