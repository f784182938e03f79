"""Free cards that waiting work cannot use, and the jobs on both sides of that."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from common import clock
from common.templatetags.figures import amount, cards, span
from dashboards.operations import charts
from dashboards.operations.blocks import Block, Chart, Column, Lead, Link, Map, Note, Rows, SideBySide, Table
from dashboards.operations.figures.capacity import capacity_of
from dashboards.operations.figures.waiting import SHAPE_REASONS, WaitingJob, waiting_in, waiting_jobs
from dashboards.operations.pages.maps import html_of, map_of, node_urls
from dashboards.operations.pages.parts import age_of, as_of, job_link
from dashboards.operations.pages.warnings import fragmentation_warning
from dashboards.operations.pages.waterfall import part_over_time
from dashboards.operations.scope import Scope
from engine.units import CARD
from scheduler_bridge.models import Run
from scheduler_bridge.state.fragmentation import spec_fits
from scheduler_bridge.state.occupancy import NodeUse, Occupancy
from scheduler_bridge.state.protections import Protections
from tabular.faults import counted

MOST_BARS = 24


def build(scope: Scope) -> list[Block]:
    occupancies = {cluster.pk: Occupancy(cluster) for cluster in scope.clusters}
    placed = [
        (occupancy, tile)
        for occupancy in occupancies.values()
        for tile in occupancy.tiles.values()
        if scope.accepts(tile.model)
    ]
    if not placed:
        return [
            Note("No node is known here. Connect the cluster, or run `gpufolio import_nodes` or `import_snapshot`.")
        ]
    stuck = _stuck(scope, occupancies)
    free = sum(tile.free for _, tile in placed)
    scattered = sum(tile.free for _, tile in placed if tile.kind != "free")
    blocks: list[Block] = [
        Lead(f"{counted(free, 'whole card')} free, {amount(scattered)} of them on partly used nodes. {as_of(scope)}")
    ]
    if unplaced := sum(occupancy.unplaced_parts for occupancy in occupancies.values()):
        text = (
            f"Running jobs hold {cards(unplaced)} cards on nodes that their records do not name. Those count as free."
        )
        blocks.append(Note(text, "warning"))
    blocks += list(_drill_down(scope, occupancies, stuck)) or fragmentation_warning(scope, stuck, len(stuck))
    blocks += [_map(scope, occupancies, placed), SideBySide([_specs(scope, occupancies), _models(placed)])]
    if stuck:
        blocks.append(_sufferers(scope, "stuck", "Jobs that would fit but for fragmentation", stuck))
    return blocks + _over_time(scope)


def _over_time(scope: Scope) -> list[Block]:
    capacity = capacity_of(scope)
    if not capacity.by_stretch:
        return []
    link = Link(f"Jobs that did not fit, {scope.days_text}", scope.url("losses", part="fragmented"))
    return [part_over_time(capacity, "fragmented", 240, link), *age_of(scope.period, "over-time")]


def _map(scope: Scope, occupancies: dict[int, Occupancy], placed: Sequence[tuple[Occupancy, NodeUse]]) -> Map:
    maps, urls = [], {key: node_urls(scope, occupancy.cluster) for key, occupancy in occupancies.items()}
    for occupancy in occupancies.values():
        cluster, runs = occupancy.cluster, Run.objects.running().filter(job__cluster=occupancy.cluster)
        maps.append(map_of(scope, cluster, occupancy.hardware.stored_nodes, runs, cluster.seen_s or clock.now_s()))

    def row(item: tuple[Occupancy, NodeUse]) -> dict[str, Any]:
        cluster, tile = item[0].cluster, item[1]
        cells = {"node": Link(tile.name, urls[cluster.pk](tile.key)), "cluster": cluster.name, "model": tile.model}
        cells |= {"domain": tile.domain, "state": tile.state}
        return cells | {"cards": tile.cards, "free": tile.free, "degraded": tile.sick, "jobs": len(tile.holdings)}

    ordered = sorted(placed, key=lambda item: (item[0].cluster.name, item[1].model, item[1].domain, item[1].name))
    rows = Rows(sorted(ordered, key=lambda item: (item[1].kind != "partial", -item[1].free)), row)
    columns = [Column(key, key.capitalize()) for key in ("node", "cluster", "model", "domain", "state")]
    columns += [Column(key, key.capitalize(), "number") for key in ("cards", "free", "degraded", "jobs")]
    return Map(html_of(maps), Table("nodes", "", columns, rows), "Open a node for the jobs that hold or want it.")


def _stuck(scope: Scope, occupancies: dict[int, Occupancy]) -> list[WaitingJob]:
    """A job from a file has no stored reason, so its shape is tried."""
    waiting = waiting_in(scope)
    unexplained = waiting.filter(reasons__isnull=True)
    suffering = {
        job.pk for job in unexplained.select_related("user") if occupancies[job.cluster_id].is_blocked_by_shapes(job)
    }
    jobs = waiting_jobs(scope, waiting.filter(reasons__0__code__in=SHAPE_REASONS) | unexplained)
    return [job for job in jobs if job.reason or job.pk in suffering]


def _drill_down(scope: Scope, occupancies: dict[int, Occupancy], stuck: list[WaitingJob]) -> Iterator[Block]:
    close = Link("Close", scope.url())
    if "job" in scope.query:
        chosen = waiting_in(scope).filter(pk=scope.key("job") or 0)
        if (job := chosen.first()) is None:
            yield Note("That job no longer waits, or is not one that you can see.", link=close)
            return
        occupancy = occupancies[job.cluster_id]
        tiles = occupancy.nearest_fit(job)
        yield _sufferers(scope, "job", f"Job {job.job_id} waits", waiting_jobs(scope, chosen), close)
        yield _holders(scope, occupancy, tiles, f"In its way, on the nodes closest to fitting job {job.job_id}", None)
    elif "node" in scope.query:
        found = occupancies.get(scope.key("of") or 0)
        if found is None or (tile := found.tiles.get(scope.query["node"])) is None:
            yield Note("That node is not among these.", link=close)
            return
        title = f"{tile.name}: {tile.free} of {tile.cards} whole {tile.model} cards free"
        yield _holders(scope, found, [tile], title, close)
        wanting = [
            job
            for job in stuck
            if job.cluster == found.cluster
            and (not job.model_names or tile.model.casefold() in job.model_names.casefold().split("|"))
        ]
        if wanting:
            yield _sufferers(scope, "wanting", "Jobs that want such a node, and cannot use its free cards", wanting)


def _holders(scope: Scope, occupancy: Occupancy, tiles: Sequence[NodeUse], title: str, action: Link | None) -> Table:
    """Another project's job shows only as occupied cards."""
    keys = [holding.run_id for tile in tiles for holding in tile.holdings]
    visible = Run.objects.visible_among(keys, scope.user).select_related("job__project", "job__user").in_bulk()
    now_s = occupancy.cluster.seen_s or clock.now_s()
    protections = Protections(occupancy.cluster, now_s)
    rows = []
    for tile in tiles:
        for key, parts in sorted(tile.holdings, key=lambda holding: holding.parts):
            row: dict[str, Any] = {"job": "occupied", "node": tile.name, "cards": parts / CARD}
            if run := visible.get(key):
                job = run.job
                row |= {
                    "job": job_link(job),
                    "name": job.name,
                    "project": job.project.path,
                    "user": str(job.user or ""),
                }
                row |= {"running": now_s - run.start_s, "protected": "no"}
                left_s = run.protected_from_s(job) + protections.promised_s(job) - now_s
                if run.is_funded and (left_s > 0 or job.job_class == "serving"):
                    row["protected"] = "serving" if job.job_class == "serving" else f"for {span(left_s)}"
            rows.append(row)
    columns = [Column(key, key.capitalize()) for key in ("job", "name", "project", "user", "node", "protected")]
    columns += [Column("cards", "Cards here", "number"), Column("running", "Running for", "span")]
    empty = "No job runs here." if tiles else "No healthy nodes could hold it, even if they were empty."
    return Table("holders", title, columns, rows, empty=empty, action=action)


def _sufferers(scope: Scope, name: str, title: str, jobs: Sequence[WaitingJob], action: Link | None = None) -> Table:
    base_url = scope.url(job="")

    def row(job: WaitingJob) -> dict[str, Any]:
        return {
            "job": job_link(job),
            "cluster": job.cluster.name,
            "project": job.project,
            "cards": job.parts / CARD,
            "waited": job.waited_s,
            "why": job.why or "Enough cards are free, in the wrong shapes.",
        } | ({} if action else {"blockers": Link("What is in its way", f"{base_url}{job.pk}")})

    columns = [Column(key, key.capitalize()) for key in ("job", "cluster", "project", "why")]
    columns += [Column("cards", "Cards", "number"), Column("waited", "Waited", "span")]
    return Table(name, title, columns + ([] if action else [Column("blockers", "")]), Rows(jobs, row), action=action)


def _specs(scope: Scope, occupancies: dict[int, Occupancy]) -> Chart:
    rows: list[dict[str, Any]] = [
        {
            "cluster": occupancy.cluster.name,
            "spec": fit.spec,
            "free": fit.free_parts / CARD,
            "deployable": fit.deployable_parts / CARD,
            "stranded": (fit.free_parts - fit.deployable_parts) / CARD,
            "copies": fit.copies,
        }
        for occupancy in occupancies.values()
        for fit in spec_fits(occupancy.cluster, occupancy.room)
        if scope.accepts(fit.model)
    ]
    shown = ([row for row in rows if row["free"]] or rows)[:MOST_BARS]
    is_ambiguous = len({row["spec"] for row in shown}) < len(shown)
    names = [f"{row['cluster']} {row['spec']}" if is_ambiguous else row["spec"] for row in shown]
    series = {"Deployable": [row["deployable"] for row in shown], "Stranded": [row["stranded"] for row in shown]}
    columns = [Column("cluster", "Cluster"), Column("spec", "Spec")]
    columns += [Column(key, key.capitalize(), "number") for key in ("free", "deployable", "stranded", "copies")]
    note = "Deployable cards are those that copies of the spec could take right now."
    note += " Specs with no free card are in the table." if len(shown) < len(rows) else ""
    table = Table("specs", "", columns, rows)
    return Chart(
        "Free against deployable", charts.bars(names, series, "free cards"), table, charts.bar_height(len(shown)), note
    )


def _models(placed: Sequence[tuple[Occupancy, NodeUse]]) -> Table:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for _, tile in placed:
        shared = sum(holding.parts for holding in tile.holdings if holding.parts % CARD) if not tile.sliced_parts else 0
        totals[tile.model].update(
            whole=tile.cards * CARD,
            free=tile.free * CARD,
            free_nodes=CARD if tile.kind == "free" else 0,
            sliced=tile.sliced_parts,
            free_sliced=tile.free_sliced_parts,
            shared=shared,
        )
    labels = {
        "whole": "Whole",
        "free": "Free",
        "free_nodes": "Free nodes",
        "sliced": "MIG",
        "free_sliced": "MIG free",
        "shared": "Shared",
    }
    return Table(
        "models",
        "Whole and sliced cards, by model",
        [Column("model", "Model"), *(Column(key, label, "number") for key, label in labels.items())],
        [{"model": model} | {key: total[key] / CARD for key in labels} for model, total in sorted(totals.items())],
        "In cards. MIG is capacity cut into fixed slices. Shared is what jobs hold as fractions of whole cards.",
    )
