"""The portal's own metrics, for Prometheus. They are read from the database, so every process gives the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, Sum
from django.db.models.fields.json import KT
from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.request import Request
from rest_framework.views import APIView

from budgets.balances import balances
from budgets.models import GpuModel
from budgets.quarters import Quarter
from common import clock
from common.database import consistent_read
from dashboards.delivery import summed_deliveries
from dashboards.summaries.models import OwedByQuarter
from engine.units import CARD, HOUR_S
from people.access import require_operator
from people.models import User
from scheduler_bridge.models import ChangeRecord, Cluster, Job
from scheduler_bridge.records import JobState
from scheduler_bridge.telemetry.free_cards import free_now
from scheduler_bridge.telemetry.idle import fresh_watches
from scheduler_bridge.telemetry.mismatches import GRACE_S
from scheduler_bridge.telemetry.models import DroppedSamples, Mismatch, Monitor


class MetricsView(APIView):
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        return super().perform_content_negotiation(request, force=True)  # Prometheus does not accept JSON.

    def get(self, request: Request) -> HttpResponse:
        user: Any = request.user
        require_operator(user, "read the portal's metrics")
        registry = CollectorRegistry()
        registry.register(_Portal(user))
        with consistent_read():  # Summaries are replaced as it reads them.
            return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Portal(Collector):
    def __init__(self, user: User) -> None:
        self.user = user

    def collect(self) -> Iterator[GaugeMetricFamily]:
        clusters, now_s = list(Cluster.objects.all()), clock.now_s()
        yield from _control(clusters, now_s)
        yield from _cards(clusters)
        yield from _queue(now_s)
        yield from _telemetry(now_s)
        yield from _outcomes(self.user, clusters)
        tree = balances(quarter := Quarter.current()).values()
        budgets, used = ({b.path: getattr(b, name) / HOUR_S for b in tree} for name in ("budget", "used"))
        yield _gauge("budget_gpu_hours", "This quarter's budget, weighted.", "path", budgets)
        yield _gauge("used_gpu_hours", "What of it is used.", "path", used)
        # Working out a quarter that is not summed up yet could outlast a scrape, and scrapes would then pile up.
        is_summed = OwedByQuarter.objects.filter(period=str(quarter)).exists()
        served = summed_deliveries([b for b in tree if b.parent is None], quarter) if is_summed else {}
        ratios = {node.path: node.ratio for node in served.values()}
        yield _gauge("delivered_of_owed_ratio", "This quarter. Absent where nothing was owed.", "path", ratios)


def _outcomes(user: User, clusters: list[Cluster]) -> Iterator[GaugeMetricFamily]:
    """The figures that Operations shows for the last 7 days on record."""
    # These load pandas, which most commands do without.
    from dashboards.operations.figures.capacity import capacity_by_cluster, rates_of
    from dashboards.operations.figures.costs import bills_by
    from dashboards.operations.scope import Scope

    scope, names = Scope(user, "overview", {}), {cluster.pk: cluster.name for cluster in clusters}
    rates = {names[key]: rates_of(total) for key, total in capacity_by_cluster(scope).items()}
    for name in ("availability", "occupancy", "utilization"):
        values = {cluster: found[name] for cluster, found in rates.items()}
        yield _gauge(f"{name}_ratio", "Over the last 7 days. Absent where it is unknown.", "cluster", values)
    bills = {scope.paths[key]: bill for key, bill in bills_by(scope, "project") if bill.priced}
    money = f"In {settings.CURRENCY}, over the last 7 days."
    yield _gauge("cost", f"Of funded and unfunded hours. {money}", "path", {p: b.cost for p, b in bills.items()})
    idle = {path: bill.idle_cost for path, bill in bills.items() if bill.measured}
    yield _gauge("idle_cost", f"Of cards that were held idle. {money}", "path", idle)


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float | None]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"gpufolio_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        if value is not None:
            family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


def _control(clusters: list[Cluster], now_s: int) -> Iterator[GaugeMetricFamily]:
    live = [cluster for cluster in clusters if cluster.backend]
    ages = {cluster.name: now_s - cluster.seen_s for cluster in live if cluster.seen_s}
    yield _gauge("reading_age_seconds", "Since the scheduler was last read whole.", "cluster", ages)
    yield _gauge(
        "cycle_problem", "1 if the last cycle stopped short.", "cluster", {c.name: bool(c.problem) for c in live}
    )
    yield _gauge("paused", "1 if all writes are paused.", "cluster", {c.name: c.paused for c in live})
    failed = ChangeRecord.objects.filter(status=ChangeRecord.Status.FAILED, at_s__gt=now_s - HOUR_S).order_by()
    counts = dict(failed.values_list("cluster__name").annotate(Count("pk")))
    yield _gauge("failed_changes", "In the last hour.", "cluster", {c.name: counts.get(c.name, 0) for c in live})


def _cards(clusters: list[Cluster]) -> Iterator[GaugeMetricFamily]:
    parts: Counter[tuple[str, ...]] = Counter()
    for cluster in clusters:
        for group in [group for node in cluster.nodes.present().prefetch_related("model") for group in node.groups]:
            where = cluster.name, group.model
            parts[*where, "installed"] += group.installed_parts
            parts[*where, "healthy"] += group.healthy_parts
            parts[*where, "degraded"] += len(group.degraded_cards) * CARD
    yield _gauge("cards", "Installed, healthy or degraded.", "cluster model state", _in_cards(parts))
    names = dict(GpuModel.objects.values_list("pk", "name"))
    free = {
        (cluster.name, names[model_id], cause): amount
        for cluster in clusters
        if cluster.seen_s
        for model_id, causes in free_now(cluster).items()
        for cause, amount in causes.items()
    }
    yield _gauge("free_cards", "Healthy and unheld, by why.", "cluster model cause", _in_cards(free))


def _queue(now_s: int) -> Iterator[GaugeMetricFamily]:
    waiting = Job.objects.filter(state=JobState.WAITING).annotate(code=KT("reasons__0__code"))
    rows = waiting.values_list("cluster__name", "code").annotate(Count("pk"), Min("submit_s"))
    jobs = {(cluster, code or "unknown"): count for cluster, code, count, _ in rows}
    longest = {(cluster, code or "unknown"): max(0, now_s - first_s) for cluster, code, _, first_s in rows}
    yield _gauge("waiting_jobs", "By their deciding reason.", "cluster reason", jobs)
    yield _gauge("longest_wait_seconds", "Among the jobs that wait.", "cluster reason", longest)


def _telemetry(now_s: int) -> Iterator[GaugeMetricFamily]:
    monitors = {m.cluster.name: m for m in Monitor.objects.select_related("cluster") if m.options.url or m.read_until_s}
    ages = {name: now_s - m.read_until_s for name, m in monitors.items() if m.read_until_s}
    yield _gauge("telemetry_age_seconds", "Since the end of what is rolled up.", "cluster", ages)
    problems = {name: bool(m.problem) for name, m in monitors.items()}
    yield _gauge("telemetry_problem", "1 if the last collection failed.", "cluster", problems)
    totals = DroppedSamples.objects.values_list("cluster__name", "signal").annotate(Sum("count"))
    dropped = {(name, signal): total for name, signal, total in totals}
    yield _gauge("dropped_samples", "Impossible ones, over the days that are kept.", "cluster signal", dropped)
    idle = {
        name: total
        for name, m in monitors.items()
        if (total := fresh_watches(m.cluster, m.options, now_s).aggregate(parts=Sum("idle_parts"))["parts"]) is not None
    }
    yield _gauge("idle_cards", "Held and idle. Absent where nothing is measured.", "cluster", _in_cards(idle))
    unresolved = Mismatch.objects.filter(until_s=None, since_s__lte=now_s - GRACE_S)
    disputed = {
        (name, kind): n for name, kind, n in unresolved.values_list("cluster__name", "kind").annotate(Sum("parts"))
    }
    yield _gauge("disputed_cards", "On which the records disagree.", "cluster kind", _in_cards(disputed))


def _in_cards(parts: Mapping[Any, int]) -> dict[Any, float]:
    return {key: int(amount) / CARD for key, amount in parts.items()}
