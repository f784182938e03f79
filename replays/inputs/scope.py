"""The stretch of stored history that a replay covers."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from django.db.models import Q

from budgets.models import GpuModel
from budgets.periods import quarters_between
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from engine.snapshot import weight_of
from engine.tree import UNIT_WEIGHT
from replays.inputs.hardware import ReplayNodes, qualified
from scheduler_bridge.models import Cluster, Job, Node
from scheduler_bridge.models.jobs import ACTIVE_STATES
from scheduler_bridge.records import NodeRecord
from scheduler_bridge.spans import known_span
from scheduler_bridge.store.nodes import record_of

MAX_JOBS = 200_000
MAX_DAYS = 366
EARLIEST = date(1971, 1, 1)
SHORTEST_DEFAULT = timedelta(days=14)


class Scope:
    """Making one checks, in a few queries, that there is something to replay and not too much."""

    def __init__(
        self, clusters: Sequence[Cluster], first_day: date, last_day: date, *, only_recorded: bool = False
    ) -> None:
        """With `only_recorded`, it ends where the clusters' records do."""
        _check_days(first_day, last_day)
        if not clusters:
            raise Refused("Choose at least one cluster.", field="clusters")
        self.clusters, self.first_day, self.last_day = clusters, first_day, min(last_day, clock.today())
        self.start_s = clock.midnight_s(first_day)
        self.until_s = min(clock.midnight_s(self.last_day + timedelta(days=1)), clock.now_s())
        if only_recorded:
            recorded_s = max((span[1] for cluster in clusters if (span := known_span(cluster))), default=0)
            self.until_s = min(self.until_s, max(recorded_s, self.start_s + 1))
            self.last_day = clock.moment(self.until_s - 1).date()
        self.quarters = quarters_between(self.start_s, self.until_s)
        unfinished = Q(last_s__gte=self.start_s) | Q(state__in=ACTIVE_STATES)
        self.jobs = Job.objects.filter(unfinished, cluster__in=clusters, submit_s__lt=self.until_s)

        rates = RateCard()
        records, models = _node_records(), GpuModel.objects.all()
        self.weights = {
            qualified(name, model.key): rates.on(first_day, name, model.pk).weight_milli
            for name in {"", *records, *(cluster.name for cluster in clusters)}
            for model in models
        }
        self.hardware = ReplayNodes({cluster.name: records.get(cluster.name, []) for cluster in clusters})
        self._check_contents()
        self.supplies: dict[str, float] = defaultdict(float)  # In weighted cards, for each of the site's clusters.
        for node in ReplayNodes(records).nodes:
            self.supplies[node.cluster] += node.cards * weight_of(node, self.weights) / UNIT_WEIGHT

    def supply_of(self, clusters: Iterable[str]) -> float:
        return sum(self.supplies[name] for name in clusters)

    def _check_contents(self) -> None:
        with_cards = {node.cluster for node in self.hardware.nodes if node.cards}
        for cluster in self.clusters:
            if cluster.name not in with_cards:
                fix = f"Import them on the Import page, or with: gpufolio import_nodes FILE --cluster {cluster}"
                raise Refused(f"{cluster} has no nodes in service. {fix}", field="clusters", code="no_nodes")
        if self.jobs.values("pk")[MAX_JOBS : MAX_JOBS + 1].exists():
            fix = "Choose fewer days or clusters, or use gpufolio simulate."
            raise Refused(f"That is over the limit of {MAX_JOBS:,} jobs. {fix}", code="too_large")
        if not self.jobs.filter(runs__isnull=False).exists():
            fix = "Choose other days, or import history on the Import page or with gpufolio import_jobs."
            names = ", ".join(map(str, self.clusters))
            raise Refused(f"No job ran on {names} from {self.first_day} to {self.last_day}. {fix}", code="no_jobs")


def clusters_with_nodes() -> list[Cluster]:
    return list(Cluster.objects.filter(pk__in=Node.objects.present().values("cluster")))


def latest_days(clusters: Iterable[Cluster]) -> tuple[date, date]:
    """The first and last day to offer: the latest quarter with jobs. If that has just begun, the one before too."""
    now_s = clock.now_s()
    times = [
        c.jobs.filter(submit_s__lte=now_s).order_by("submit_s").values_list("submit_s", flat=True) for c in clusters
    ]
    ends_s = [at_s for own in times for at_s in (own.first(), own.last()) if at_s is not None] or [now_s]
    earliest, last_day = clock.moment(min(ends_s)).date(), clock.moment(max(ends_s)).date()
    return max(earliest, Quarter.containing(last_day - SHORTEST_DEFAULT).first_day), last_day


def _check_days(first_day: date, last_day: date) -> None:
    if not EARLIEST <= first_day <= clock.today():
        raise Refused(f"The first day must be from {EARLIEST} to today.", field="first_day")
    if last_day < first_day:
        raise Refused("The last day is before the first. Swap them.", field="last_day")
    if (min(last_day, clock.today()) - first_day).days >= MAX_DAYS:
        raise Refused(f"A replay covers at most {MAX_DAYS} days. Choose fewer.", field="last_day", code="too_large")


def _node_records() -> dict[str, list[NodeRecord]]:
    records: dict[str, list[NodeRecord]] = {}
    for node in Node.objects.present().select_related("model").prefetch_related("cluster"):
        records.setdefault(node.cluster.name, []).append(record_of(node))
    return records
