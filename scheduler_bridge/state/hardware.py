"""Translates stored nodes, jobs and runs into the engine's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from django.db.models import Count, Max

from budgets.models import Capacity, GpuModel
from budgets.rates import RateCard
from common import clock
from engine import cluster as hardware
from engine import jobs as work
from engine.placement.demand import MAX_SHAPES, Demand, Mix, demand_of, mix_of
from engine.tree import UNIT_WEIGHT
from engine.units import CARD, DAY_S, HOUR_S
from scheduler_bridge.gres import slice_parts
from scheduler_bridge.models import Cluster, Job, Node, Run
from scheduler_bridge.models.clusters import CardGroup
from scheduler_bridge.records import PART_OF
from scheduler_bridge.state.spots import Seating, spots_of

MAX_COPIES = 256  # At most this many tasks of one array are shown to the engine, which is enough to show its demand.
MIX_WINDOW_S = 7 * DAY_S
SHAPE_COLUMNS = ("parts", "model_names", "job_class", "needs")
NO_POOL = "(none)"
_CLASSES = {str(job_class): job_class for job_class in work.JobClass}


def job_class_of(text: str) -> work.JobClass:
    """A job that states no class is batch work."""
    return _CLASSES.get(text, work.JobClass.BATCH)


def pools_named(names: Iterable[str], pools_by_name: Mapping[str, set[str]]) -> tuple[str, ...]:
    """The pools that these names of partitions or clusters cover. Where they cover none, no node will suit."""
    return tuple(sorted({pool for name in names for pool in pools_by_name.get(name.casefold(), ())})) or (NO_POOL,)


class EngineCluster:
    """A cluster's nodes in the engine's terms, and its jobs in the terms of those nodes.

    The engine's nodes have one model, so each model on a node becomes a node of its own. MIG slices are fixed, so each
    profile does too, with the slices as its cards.
    A node may lie in several partitions, so its pool is the whole set of them.
    """

    def __init__(self, cluster: Cluster, rates: RateCard, now_s: int, nodes: Iterable[Node] | None = None) -> None:
        self.cluster, self._rates = cluster, rates
        self.nodes: dict[str, hardware.Node] = {}
        self.weights: dict[str, int] = {}
        self._models = GpuModel.objects.in_bulk()
        self._model_names = {model.key: model.name for model in self._models.values()}
        self._keys: dict[str, list[str]] = {}  # Of each node's groups.
        self._pools: dict[str, set[str]] = {}
        self._sliced: dict[str, set[str]] = {}
        today = clock.moment(now_s).date()
        self.stored_nodes = list(cluster.nodes.present().prefetch_related("model") if nodes is None else nodes)
        self.seating = Seating(self.stored_nodes)
        for node in self.stored_nodes:
            for group in node.groups:
                self._add(node, group, rates.on(today, cluster.name, group.model_id).weight_milli)

    def _add(self, node: Node, group: CardGroup, weight: int) -> None:
        described = self._models[group.model_id]
        # A drain takes the whole node, so its other models stay cordoned for as long as any card is sick.
        is_drained_with_others = node.mix and node.degraded_cards and len(node.cordoned_cards) == node.gpus
        whole = hardware.Node(
            id=group.key,
            cards=group.gpus,
            model=group.model,
            vendor=described.vendor,
            pool=",".join(node.partitions),
            domain=node.domain,
            card_memory_gib=node.memory_per_card_gib or described.memory_gib,
            cpus=node.cpus,
            memory_gib=node.memory_gib,
            status=hardware.NodeStatus(node.state),
            sick_cards=group.cordoned_cards if is_drained_with_others else group.degraded_cards,
            cordoned_cards=group.cordoned_cards,
        )
        for name in (self.cluster.name, *node.partitions):
            self._pools.setdefault(name.casefold(), set()).add(whole.pool)
        self.weights[whole.model] = weight
        self._keys.setdefault(node.name, []).append(group.key)
        if group.gpus:
            self.nodes[whole.id] = whole
        for profile, count in group.slices.items():
            key, model = f"{group.key}{PART_OF}{profile}", f"{whole.model} {profile}"
            self.nodes[key] = replace(
                whole,
                id=key,
                cards=count,
                model=model,
                cut_from=whole.model,
                shareable=False,
                sick_cards=(),
                cordoned_cards=(),
            )
            self.weights[model] = max(1, weight * slice_parts(whole.model, profile) // CARD)
            self._sliced.setdefault(profile, set()).add(model)

    def pools(self, names: Iterable[str]) -> tuple[str, ...]:
        return pools_named(names, self._pools)

    def supply_elsewhere(self, at_s: int) -> dict[str, float]:
        """The healthy weighted parts of the site's other clusters, by model."""
        others = Capacity.objects.filter(since_s__lte=at_s).exclude(cluster=self.cluster.name)
        latest = others.values("cluster", "model").annotate(last=Max("pk")).values("last")
        day, supply = clock.moment(at_s).date(), dict[str, float]()
        for row in Capacity.objects.filter(pk__in=latest).order_by("pk"):
            key, weight = self._models[row.model_id].key, self._rates.on(day, row.cluster, row.model_id).weight_milli
            supply[key] = supply.get(key, 0) + row.healthy_parts * weight / UNIT_WEIGHT
        return supply

    def mix(self, now_s: int) -> Mix:
        """The shapes of the last week's jobs. It changes once an hour, so what is fitted to it is used again."""
        until_s = now_s - now_s % HOUR_S
        recent = self.cluster.jobs.filter(submit_s__gte=until_s - MIX_WINDOW_S, submit_s__lt=until_s)
        counts: Counter[Demand] = Counter()
        for row in recent.values(*SHAPE_COLUMNS).annotate(count=Count("*")).order_by("-count")[:MAX_SHAPES]:
            alike = Job(submit_s=0, **{column: row[column] for column in SHAPE_COLUMNS})
            counts[demand_of(self.job(alike))] += row["count"]
        return mix_of(counts)

    def tasks(self, job: Job) -> Iterator[work.Job]:
        yield (first := self.job(job))
        for number in range(2, min(job.needed.copies, MAX_COPIES) + 1) if job.needs else ():
            yield replace(first, id=f"{first.id}{PART_OF}{number}")

    def job(self, job: Job) -> work.Job:
        needs = job.needed
        models = tuple(self._model_names.get(name.casefold(), name) for name in job.model_names.split("|") if name)
        parts = job.parts
        if profile := needs.slice_profile:
            parts = CARD * max(1, round(parts / slice_parts(models[0] if models else "", profile)))
            models = tuple(f"{model} {profile}" for model in models) or tuple(sorted(self._sliced.get(profile, ())))
        partitions = [name for name in job.partition.split(",") if name.casefold() in self._pools]
        barred = [key for name in needs.barred_nodes for key in self._keys.get(name, [name])]
        return work.Job(
            id=job.job_id,
            project_id=str(job.project_id),
            request=hardware.Request(
                parts=max(1, parts),
                models=models,
                vendor=needs.vendor,
                min_card_memory_gib=needs.min_card_memory_gib,
                pools=self.pools(partitions) if partitions else (),
                nodes=needs.node_count,
                same_domain=needs.same_domain,
                cpus_per_node=needs.cpus_per_node,
                memory_gib_per_node=needs.memory_gib_per_node,
                barred_nodes=tuple(f"{key}{PART_OF}{profile}" if profile else key for key in barred),
            ),
            submit_s=job.submit_s,
            job_class=job_class_of(job.job_class),
            user=job.user.name if job.user else "",
            priority=job.priority,
            min_runtime_s=job.min_runtime_s,
            time_limit_s=job.time_limit_s,
            wants_unfunded=needs.wants_unfunded,
            unfundable=needs.unfundable,
            checkpoints=needs.checkpoints,
            requeueable=needs.requeueable,
            unstoppable=needs.unstoppable,
            held=needs.held,
            awaits_dependency=needs.awaits_dependency,
            scheduler_reason=needs.scheduler_reason if needs.scheduler_blocks else "",
        )

    def run(self, run: Run, job: Job) -> work.Run:
        spots = self.seating.seat(spots_of(run), run.holdings)
        if profile := job.needed.slice_profile:
            size = slice_parts(run.model_names, profile)
            spots = [hardware.Spot(f"{s.node_id}{PART_OF}{profile}", CARD * round(s.parts / size)) for s in spots]
        protected_from_s = run.protected_from_s(job)
        return work.Run(
            job=self.job(job),
            spots=tuple(spot for spot in spots if spot.node_id in self.nodes and spot.parts),
            started_at_s=run.start_s,
            funded=run.is_funded,
            funded_at_s=protected_from_s if run.is_funded and protected_from_s != run.start_s else None,
            idle_since_s=run.idle_since_s,
            takes_turns=run.takes_turns,
        )
