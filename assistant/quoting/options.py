"""Where work could run, and what it would be charged there."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import ceil

from assistant.quoting.work import Work
from budgets.models import GpuModel, TreeNode
from budgets.rates import RateCard, RateStep, charge_ahead
from budgets.statements.unfunded import is_unfunded_billed
from common import clock
from common.errors import Refused
from common.templatetags.figures import span
from engine.advice.estimates import StartEstimate
from engine.units import CARD, DAY_S, HOUR_S
from scheduler_bridge.backends.kubernetes.accounting import unit_parts_on
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.notes import partition_terms_on
from scheduler_bridge.gres import slice_parts, split_type
from scheduler_bridge.models import Cluster
from scheduler_bridge.state.offers import SHARD, Offer, matching, offers_of
from scheduler_bridge.state.starts import likely_start

LONGEST_SWEEP_S = 5 * 366 * DAY_S  # One that would take longer is priced as if it were done by then.
LISTED = 12


@dataclass(slots=True, kw_only=True)
class Option:
    """One work on one cluster's GPUs of one kind."""

    work: Work
    cluster: Cluster | None  # None where no cluster's nodes are known.
    offer: Offer  # Summed over the partitions that it may use.
    steps: list[RateStep]
    gpus: float  # That each job would hold.
    is_unfunded: bool
    obstacle: str = ""  # Why it could never start there.
    at_once: int = 1
    start_s: int = field(default_factory=clock.now_s)  # From which it is priced.
    start: StartEstimate | None = None  # Of the first job, if it were submitted now.
    is_narrowed: bool = False  # It may use only some of the cluster's GPUs of this kind.
    affordable: bool = False

    @property
    def parts(self) -> int:
        return round(self.gpus * self.offer.parts)

    @property
    def end_s(self) -> int:
        return self.start_s + ceil(self.work.count / self.at_once) * self.work.duration_s

    @property
    def part_seconds(self) -> int:
        return self.parts * self.work.count * self.work.duration_s

    @property
    def cost_milli(self) -> int | None:
        if self.is_unfunded and not is_unfunded_billed():
            return 0
        costs = [charge_ahead(self.steps, *wave)[1] for wave in self._waves()]
        return None if None in costs else sum(filter(None, costs))

    @property
    def cost(self) -> float | None:
        return None if (cost_milli := self.cost_milli) is None else cost_milli / 1000

    def gpu_seconds(self, since_s: int = 0, until_s: int = 2**62) -> float:
        """What it takes from the budget, in all or between two moments."""
        waves = [(parts, max(start_s, since_s), min(end_s, until_s)) for parts, start_s, end_s in self._waves()]
        return 0 if self.is_unfunded else sum(charge_ahead(self.steps, *wave)[0] for wave in waves) / 1000

    def _waves(self) -> Iterator[tuple[int, int, int]]:
        """Parts held, from and until. As many jobs run together as may, and the last wave takes the rest."""
        waves, rest = divmod(self.work.count, self.at_once)
        last_s = self.start_s + waves * self.work.duration_s
        yield self.parts * self.at_once, self.start_s, last_s
        if rest:
            yield self.parts * rest, last_s, self.end_s


class Market:
    """The site's clusters and rates, read once for all the works of a quote."""

    def __init__(self, project: TreeNode) -> None:
        self._rates, self._clusters = RateCard(), list(Cluster.objects.all())
        self._offers, self._unit_parts = cache(offers_of), cache(unit_parts_on)
        self._terms = cache(partition_terms_on)
        self._project = project
        caps = [node.max_cards for node in (project, *TreeNode.objects.above(project))]
        self._max_cards = min((cap for cap in caps if cap is not None), default=None)

    def options(self, work: Work) -> list[Option]:
        clusters = self._clusters_for(work)
        if len(clusters) == 1 and work.scheduler == "slurm":
            work = self._as_slurm_would_take(work, clusters[0])
        work.check()
        found = [
            self._option(work, cluster, offers)
            for cluster in clusters
            for offers in _by_kind(matching(self._offers(cluster), work.types, work.partitions))
            if self._advertises(cluster, work.resource, offers[0].model)
        ]
        if found:
            return found
        if offers := [offer for cluster in clusters for offer in self._offers(cluster)]:
            raise _nothing_matches(work, offers)
        places: Sequence[Cluster | None] = clusters
        return [self._by_rate_alone(work, place, name) for place in places or [None] for name in work.types or [""]]

    def _clusters_for(self, work: Work) -> list[Cluster]:
        if not work.cluster:
            suited = [cluster for cluster in self._clusters if work.scheduler and cluster.backend == work.scheduler]
            return suited or self._clusters
        names = {name.strip().casefold() for name in work.cluster.split(",")}
        found = [c for c in self._clusters if names & {c.name.casefold(), c.connection.get("slurm_cluster")}]
        if not found:
            known = _listed([cluster.name for cluster in self._clusters])
            raise Refused(f'There is no cluster "{work.cluster[:100]}". The site has {known}.', field="cluster")
        return found

    def _as_slurm_would_take(self, work: Work, cluster: Cluster) -> Work:
        """With the default partition and its time limit, where the script names none."""
        terms = self._terms(cluster)
        usual = tuple(name for name in terms if terms[name]["is_default"])
        if not work.partitions and usual and matching(self._offers(cluster), work.types, usual):
            work = replace(work, partitions=usual)
        limits_s = [terms[name]["default_limit_s"] for name in work.partitions if name in terms]
        if work.hours is None and work.has_default_limit and limits_s and all(limits_s):
            work = replace(work, hours=max(filter(None, limits_s)) / HOUR_S)
        return work

    def _advertises(self, cluster: Cluster, resource: str, model: str) -> bool:
        units = self._unit_parts(cluster) if resource else None
        return not units or model in units.get(resource, ())

    def _option(self, work: Work, cluster: Cluster, offers: Sequence[Offer]) -> Option:
        pools = {name.casefold() for name in self._project.allowed_pools}
        allowed = offers if not pools or cluster.name.casefold() in pools else matching(offers, [offers[0].name], pools)
        usable = allowed or offers
        offer = replace(
            usable[0],
            partitions=tuple(sorted({name for each in usable for name in each.partitions})),
            gpus=sum(each.gpus for each in usable),
            nodes=sum(each.nodes for each in usable),
            gpus_per_node=max(each.gpus_per_node for each in usable),
        )
        gpus = work.gpus or 0
        if work.resource and (unit_parts := self._unit_parts(cluster).get(work.resource, {}).get(offer.model)):
            gpus *= min(1, unit_parts / offer.parts)  # A card that takes turns is advertised several times over.
        if work.whole_nodes:
            gpus = max(gpus, offer.gpus_per_node * (work.nodes or ceil(gpus / offer.gpus_per_node)))
        qoses = Connection.from_json(cluster.connection).qoses
        is_free = cluster.backend == "slurm" and work.qos == qoses.free
        option = Option(
            work=work,
            cluster=cluster,
            offer=offer,
            steps=self._rates.steps_from(clock.today(), cluster.name, offer.model_id),
            gpus=gpus,
            is_unfunded=is_free or (work.unfunded and cluster.mode == Cluster.Mode.ENFORCE),
        )
        option.obstacle = self._obstacle(option) if allowed else "The project may not use these nodes."
        option.is_narrowed = offer.gpus < sum(each.gpus for each in self._offers(cluster) if each.name == offer.name)
        self._set_pace(option, int(offer.gpus / gpus))
        # The futures follow an ordinary funded job, and the fast lane and unfunded work wait in other lines.
        in_lane = work.qos in (qoses.debug, qoses.interactive) or work.job_class in ("debug", "interactive")
        if not (option.obstacle or option.is_unfunded or in_lane):
            self._set_start(option, cluster)
        return option

    def _by_rate_alone(self, work: Work, cluster: Cluster | None, gpu_type: str) -> Option:
        """For a site that has yet to load its nodes."""
        name, profile = split_type(gpu_type)
        model = GpuModel.objects.filter(key=name.casefold()).first()
        if name and model is None:
            known = _listed(list(GpuModel.objects.values_list("name", flat=True)))
            raise Refused(f'There is no GPU model "{name[:100]}". The site has {known}.', field="model")
        offer = Offer(
            model_id=model.pk if model else 0,
            model=model.name if model else "",
            profile=profile,
            partitions=(),
            parts=slice_parts(name, profile),
            is_plain=True,
        )
        steps = self._rates.steps_from(clock.today(), cluster.name if cluster else "", offer.model_id)
        option = Option(
            work=work, cluster=cluster, offer=offer, steps=steps, gpus=work.gpus or 0, is_unfunded=work.unfunded
        )
        self._set_pace(option, work.count)
        return option

    def _obstacle(self, option: Option) -> str:
        offer, nodes = option.offer, option.work.nodes
        if option.gpus > offer.gpus:
            return f"There are only {offer.gpus:,} such GPUs."
        if nodes > offer.nodes:
            return f"There are only {offer.nodes:,} such nodes."
        if nodes and option.gpus > nodes * offer.gpus_per_node:
            return f"No node has more than {offer.gpus_per_node:,} such GPUs."
        terms = self._terms(option.cluster) if option.cluster else {}
        names = option.work.partitions or offer.partitions
        limits_s = [terms[name]["longest_s"] if name in terms else None for name in names]
        if limits_s and all(limits_s) and option.work.duration_s > (longest_s := max(filter(None, limits_s))):
            return f"No job may run there for more than {span(longest_s)}."
        if self._max_cards is not None and option.parts > self._max_cards * CARD:
            return f"The project may hold only {self._max_cards:,} cards at once."
        return ""

    def _set_start(self, option: Option, cluster: Cluster) -> None:
        offer = option.offer
        gpus, model = (option.parts / CARD, offer.model) if offer.profile == SHARD else (option.gpus, offer.name)
        if start := likely_start(cluster, self._project.pk, gpus, model):
            option.start, option.start_s = start, max(option.start_s, start.likely_s or start.horizon_s)

    def _set_pace(self, option: Option, room: int) -> None:
        work = option.work
        capped = work.count if self._max_cards is None else self._max_cards * CARD // max(1, option.parts)
        at_once = min(work.count, work.at_once or work.count, room, capped)
        option.at_once = max(at_once, ceil(work.count * work.duration_s / LONGEST_SWEEP_S))


def _by_kind(offers: Sequence[Offer]) -> list[list[Offer]]:
    kinds = defaultdict(list)
    for offer in offers:
        kinds[offer.name, offer.parts].append(offer)
    return list(kinds.values())


def _nothing_matches(work: Work, offers: Sequence[Offer]) -> Refused:
    within = [offer for offer in offers if matching([offer], [offer.name], work.partitions)]
    if not within:
        known = _listed([name for offer in offers for name in offer.partitions])
        return Refused(
            f'No GPU node is in the partition "{",".join(work.partitions)[:100]}". Those with GPUs are {known}.'
        )
    if matching(within, work.types, ()):
        return Refused(f"No node of that kind offers {work.resource[:100]}.")
    where = ",".join(work.partitions) or work.cluster or "the site"
    known = _listed([offer.name for offer in within])
    return Refused(f'There is no GPU "{work.model[:100]}" in {where[:100]}. Choose from {known}.', field="model")


def _listed(names: Sequence[str]) -> str:
    unique = sorted(set(names))
    return ", ".join(unique[:LISTED]) + (" and more" if len(unique) > LISTED else "") or "none"
