"""Which cards are installed, free, held or idle, now or at a past moment. Of hidden jobs it gives only counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import QuerySet, Sum

from assistant.answer import ITEM, Answer, Link, are, job_link
from assistant.asked import Asked
from assistant.topics.tables import Column, Group, ranked, table_of
from common import clock
from common.database import InList
from common.errors import Refused
from common.templatetags.figures import amount, cards, percent, span
from engine.units import CARD
from scheduler_bridge.models import Cluster, Job, Node, Run
from scheduler_bridge.models.clusters import CardGroup
from scheduler_bridge.records import JobState
from scheduler_bridge.state.spots import Seating, spots_of
from scheduler_bridge.telemetry.idle import fresh_watches, options_of
from scheduler_bridge.telemetry.models import RunWatch
from tabular.faults import counted

LISTED = 8
COLUMNS = {name: Column(name, amount, f"{name} cards") for name in ("free", "held", "healthy", "installed")}
COLUMNS |= {"share": Column("held", percent, "share of cards held"), "nodes": Column("nodes", amount)}
_WHY_UNTAKEN = {
    "fragmentation": "cannot fit their scattered shapes (fragmentation)",
    "topology": "cannot get enough in one rack (topology)",
    "health": "would fit but for sick hardware (health)",
    "higher_priority": "would need more than are free",
    "head_of_line": "would fit, but may not pass a job ahead in line",
    "quota": "cannot run for a spent budget or a cap (quota)",
    "reservation": "must leave them to a reservation or the fast lane",
    "scheduler": "must wait for the scheduler",
}


class Place(NamedTuple):
    """A node's cards of one model, or at a past moment a cluster's. Amounts are parts."""

    cluster: Cluster
    model: str
    node: str
    installed: int
    healthy: int
    held: int
    free: int


def free(asked: Asked) -> Answer:
    places = _places(asked)
    lines = [_free_in_all(asked, places)]
    if not asked.at_s and not asked.node and (most := max(place.free for place in places)):
        lines.append(f"At most {cards(most)} {are(most / CARD)} free on one node.")
    if (wanted := asked.query.gpus) and not asked.at_s:
        fits = any(sum(place.free for place in pool) >= wanted * CARD for pool in _grouped(places, "").values())
        enough = "There are {:,} free in one pool, though jobs in line go first." if fits else "No pool has {:,} free."
        lines.insert(0, enough.format(wanted))
    if asked.query.by == "node":
        whole = sum(place.free == place.installed for place in places)
        lines.append(f"{counted(whole, 'node')} {are(whole)} wholly free.")
        places = [place for place in places if place.free] or places
    answer = _answer(asked, places, lines, ["free", "healthy"])
    answer.suggestions = ["Why are they idle?"] if answer.figures["free"] else []
    return answer


def held(asked: Asked) -> Answer:
    places = _places(asked)
    total = _sums(places)
    is_on_sick = (total["held"] or 0) > (total["healthy"] or 0)  # A sick card keeps the job that it had.
    extent = (
        f"cards {asked.when}, which is {percent(total['share'])} of the {amount(total['healthy'])} that are healthy, "
        "and some that are not"
        if is_on_sick
        else f"of {amount(total['healthy'])} healthy cards {asked.when}, which is {percent(total['share'])}"
    )
    lead = f"Jobs {'held' if asked.at_s else 'hold'} {amount(total['held'])} {extent}. Free: {amount(total['free'])}."
    lines = [lead] if asked.at_s else [lead, _held_but_idle(_runs(asked))]
    return _answer(
        asked, places, lines, ["share", "held", "healthy"] if asked.query.figure == "share" else ["held", "healthy"]
    )


def hardware(asked: Asked) -> Answer:
    places = _places(asked)
    total, models = _sums(places), sorted({place.model for place in places})
    clusters = sorted({place.cluster.name for place in places})
    lines = [
        f"{amount(total['installed'])} cards are installed, on {counted(int(total['nodes'] or 0), 'node')} in "
        f"{counted(len(clusters), 'cluster')} ({', '.join(clusters)}). {amount(total['healthy'])} are healthy.",
    ]
    sizes = {node.model.name: node.memory_per_card_gib or node.model.memory_gib for node, _ in asked.card_groups()}
    lines.append("Models: " + ", ".join(m + (f" ({sizes[m]} GiB)" if sizes.get(m) else "") for m in models) + ".")
    if asked.model and asked.model.vendor:
        lines.append(f"Its vendor is {asked.model.vendor}.")
    if node := asked.node:
        lines.append(
            f"{node} is {node.state}. Jobs hold {amount(total['held'])} of its cards, and {amount(total['free'])} "
            "are free."
        )
    keys = ["nodes", "installed"] if asked.query.figure == "nodes" else ["installed", "nodes"]
    return _answer(asked, places, lines, keys)


def overview(asked: Asked) -> Answer:
    places = _places(asked)
    jobs = Job.objects.active().filter(cluster__in=asked.clusters)
    states = Counter(state for state, names in jobs.values_list("state", "model_names") if asked.accepts(names))
    lead = (
        f"{_free_in_all(asked, places)} Out of service: {cards(sum(p.installed - p.healthy for p in places))}. "
        f"Across all projects, {states[JobState.RUNNING]:,} jobs run and {states[JobState.WAITING]:,} wait."
    )
    return _answer(asked, places, [lead], ["held", "free", "healthy"])


def idle(asked: Asked) -> Answer:
    places = _places(asked)
    lines, pools = [_free_in_all(asked, places)], _grouped(places, "")
    if asked.query.gpus and asked.query.gpus * CARD != sum(place.free for place in places):
        lines[0] += f" So the records do not show {asked.query.gpus:,}."
    for name, pool in pools.items():
        if parts := sum(place.free for place in pool):
            lines.append(f"{ITEM}{name}: {cards(parts)} free. {_why_free(asked, pool[0])}")
    if unusable := sum(place.installed - place.healthy for place in places):
        lines.append(f"Sick, drained or down, and so unused: {cards(unusable)} more.")
    answer = Answer(lines=lines, links=_links(asked), figures=_sums(places))
    if asked.at_s:
        return answer
    answer.lines.append(_held_but_idle(runs := _runs(asked)))
    for watch in _idlers(runs.filter(job__in=asked.asker.jobs().filter(state=JobState.RUNNING)))[:LISTED]:
        job = watch.run.job
        answer.lines.append(
            f"{ITEM}{job} on {job.cluster} has left {cards(watch.idle_parts)} idle for {span(_idle_s(watch))}."
        )
        answer.links.append(job_link(job))
    answer.suggestions = ["What can we do about fragmentation?"] if "fragm" in answer.text else []
    return answer


def idle_jobs(asked: Asked) -> Answer:
    runs, by = (
        Run.objects.running().filter(job__in=asked.jobs().filter(state=JobState.RUNNING)),
        asked.query.by or "job",
    )
    if runs.exists() and not _watched(runs):
        raise Refused("That is unknown: there is no fresh telemetry of those jobs.")
    idlers, sums, paths = _idlers(runs), Counter[str](), asked.paths
    for watch in idlers:
        job = watch.run.job
        names = {"user": str(job.user or "unknown"), "project": paths.get(job.project_id, "Another project")}
        sums[names.get(by) or f"{job} ({names['user']}, {names['project']}, idle for {span(_idle_s(watch))})"] += (
            watch.idle_parts
        )
    lead = (
        f"{counted(len(idlers), 'job')} {'holds' if len(idlers) == 1 else 'hold'} {cards(sums.total())} idle cards now."
    )
    if by != "job" and idlers:
        lead += f" The most are held by {', '.join(f'job {watch.run.job.job_id}' for watch in idlers[:LISTED])}."
    groups = [Group(name, {"idle": parts / CARD}) for name, parts in sums.items()]
    answer = ranked(asked, by, groups, {"idle": Column("idle cards", amount)}, "idle", lead)
    answer.figures = {"jobs": len(idlers), "idle_cards": sums.total() / CARD}
    answer.links.append(Link("Idle", asked.cockpit("idle")))
    return answer


def _answer(asked: Asked, places: list[Place], lines: list[str], keys: list[str]) -> Answer:
    by, columns = asked.query.by, {key: COLUMNS[key] for key in keys}
    if by == "node" and asked.at_s:
        raise Refused("For a past moment I count by cluster or model. Its page has the map of nodes.")
    groups = [Group(name, _sums(pool)) for name, pool in _grouped(places, by).items()]
    answer = ranked(asked, by, groups, columns, keys[0], " ".join(lines)) if by else Answer(lines=lines)
    if not by and len(groups) > 1:
        answer.table = table_of("pool", groups, columns)
    total = _sums(places)
    answer.figures, answer.links = {keys[0]: total[keys[0]]} | total, _links(asked)
    return answer


def _links(asked: Asked) -> list[Link]:
    return [Link("That moment", asked.moment_url())] if asked.at_s else asked.node_maps()


def _sums(places: list[Place]) -> dict[str, float | None]:
    sums = {
        name: sum(getattr(place, name) for place in places) / CARD for name in ("free", "held", "healthy", "installed")
    }
    share = min(1, sums["held"] / sums["healthy"]) if sums["healthy"] else None
    return {
        **sums,
        "share": share,
        "nodes": len({(place.cluster, place.node) for place in places if place.node}) or None,
    }


def _grouped(places: list[Place], by: str) -> dict[str, list[Place]]:
    groups = defaultdict(list)
    for place in places:
        groups[str(getattr(place, by)) if by else f"{place.model} on {place.cluster}"].append(place)
    return groups


def _places(asked: Asked) -> list[Place]:
    if asked.at_s:
        return _places_then(asked)
    groups, taken = asked.card_groups(), Counter[tuple[int, str]]()
    clusters = {node.cluster_id for node, _ in groups}
    nodes = list(Node.objects.filter(cluster__in=clusters).present().select_related("model"))
    seatings = {key: Seating(node for node in nodes if node.cluster_id == key) for key in clusters}
    for run in Run.objects.running().filter(job__cluster__in=clusters).select_related("job"):
        for spot in seatings[run.job.cluster_id].seat(spots_of(run), run.holdings):
            taken[run.job.cluster_id, spot.node_id] += spot.parts
    return [_place(node, group, taken[node.cluster_id, group.key]) for node, group in groups]


def _place(node: Node, group: CardGroup, held_parts: int) -> Place:
    unheld = max(0, group.healthy_parts - held_parts) // CARD * CARD
    return Place(node.cluster, group.model, node.name, group.installed_parts, group.healthy_parts, held_parts, unheld)


def _places_then(asked: Asked) -> list[Place]:
    if asked.node:
        raise Refused("For a past moment I count by cluster or model. Its page has the map of nodes.")
    places = []
    for moment in asked.moments:
        groups = [group for node in moment.past.nodes for group in node.groups]
        for model in sorted({group.model for group in groups if not asked.model or group.model_id == asked.model.pk}):
            own = [group for group in groups if group.model == model]
            sizes = sum(group.installed_parts for group in own), sum(group.healthy_parts for group in own)
            places.append(
                Place(moment.cluster, model, "", *sizes, moment.held_parts(model) or 0, moment.free_parts(model) or 0)
            )
    if not places:
        raise Refused(f"No such cards are on record {asked.when}.")
    return places


def _free_in_all(asked: Asked, places: list[Place]) -> str:
    total = _sums(places)
    verb = "were" if asked.at_s else are(total["free"] or 0)
    return (
        f"{amount(total['free'])} of {amount(total['healthy'])} healthy cards {verb} free {asked.when}, and jobs "
        f"{'held' if asked.at_s else 'hold'} {amount(total['held'])}."
    )


def _runs(asked: Asked) -> QuerySet[Run]:
    runs = Run.objects.running().filter(job__cluster__in=asked.clusters)
    keys = [
        key
        for key, models, nodes in runs.values_list("pk", "model_names", "nodes")
        if asked.accepts(models) and (not asked.node or asked.node.name in nodes.split(","))
    ]
    return Run.objects.filter(pk__in=InList(keys))


def _watched(runs: QuerySet[Run]) -> list[RunWatch]:
    """A run with no fresh measurement is left out: it is unknown, not idle."""
    watches = (fresh_watches(c, options_of(c), clock.now_s()) for c in Cluster.objects.filter(monitor__isnull=False))
    return [watch for fresh in watches for watch in fresh.filter(run__in=runs).select_related("run__job__user")]


def _idlers(runs: QuerySet[Run]) -> list[RunWatch]:
    return sorted((watch for watch in _watched(runs) if watch.idle_parts), key=lambda watch: -watch.idle_parts)


def _idle_s(watch: RunWatch) -> int:
    return watch.measured_s - (watch.idle_since_s or watch.partly_idle_since_s or watch.measured_s)


def _held_but_idle(runs: QuerySet[Run]) -> str:
    if not (watches := _watched(runs)):
        return "Whether the held cards are busy is unknown: there is no fresh telemetry of them."
    in_all, measured = runs.aggregate(parts=Sum("parts", default=0))["parts"], sum(w.run.parts for w in watches)
    return (
        f"Of the {cards(int(in_all))} cards that jobs hold, {cards(measured)} are measured, "
        f"and {cards(sum(watch.idle_parts for watch in watches))} of those are idle."
    )


def _why_free(asked: Asked, place: Place) -> str:
    waiting: Iterable[tuple[str, str]]
    if asked.at_s:
        waiting = [(w.job.model_names, w.code) for m in asked.moments if m.cluster == place.cluster for w in m.waits]
    else:
        rows = place.cluster.jobs.filter(state=JobState.WAITING).values_list("model_names", "reasons")
        waiting = [(names, reasons[0]["code"] if reasons else "unknown") for names, reasons in rows]
    codes = Counter(
        code for names, code in waiting if not names or place.model.casefold() in names.casefold().split("|")
    )
    if known := [(code, count) for code, count in codes.most_common() if code in _WHY_UNTAKEN]:
        return "; ".join(f"{counted(n, 'waiting job')} {_WHY_UNTAKEN[code]}" for code, n in known[:3]) + "."
    return (
        "The waiting jobs' reasons are not known."
        if codes["unknown"]
        else "No job that was ready to run asked for them."
    )
