"""Any past minute: the node map, what ran, and why each other job waited."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from budgets.models import TreeNode
from common import clock
from common.links import time_in_address
from common.templatetags.figures import amount, when
from dashboards.operations.blocks import Block, Column, Figure, Figures, Lead, Link, Map, Note, Rows, Steps, Table
from dashboards.operations.pages.maps import html_of, map_of
from dashboards.operations.pages.parts import in_cards, job_link
from dashboards.operations.scope import Scope
from engine.reasons import label_of
from engine.units import CARD, DAY_S, HOUR_S, MINUTE_S
from scheduler_bridge.models import Job, Node, NodeOutage, Run
from scheduler_bridge.state.moments import Moment, PastWait, past_time_s
from scheduler_bridge.web.views.node_map import Tile
from tabular.faults import counted

STEPS_S = {"1 day": DAY_S, "1 h": HOUR_S, "10 min": 10 * MINUTE_S, "1 min": MINUTE_S}


def build(scope: Scope) -> list[Block]:
    at_s = past_time_s(scope.query["at"]) if "at" in scope.query else _latest_s(scope)
    moments = [Moment(cluster, at_s) for cluster in scope.clusters]
    jobs = _Jobs(scope, moments)
    return [
        Lead(_lead(scope, moments, at_s)),
        Steps(list(_steps(scope, at_s))),
        *(Note(text, "warning") for moment in moments for text in moment.caveats()),
        *_chosen_node(scope, moments, jobs, at_s),
        Figures(_figures(scope, moments, jobs)),
        *_map(scope, moments, at_s),
        jobs.waiting_table(),
        *_outages(scope, at_s),
        jobs.running_table("running", "What ran", jobs.runs),
    ]


def _latest_s(scope: Scope) -> int:
    """The last minute on record. A file's records end as its last job does, so that is the minute before."""
    ends_s = [scope.spans[c.pk][1] - (0 if c.seen_s else 1) for c in scope.clusters if c.pk in scope.spans]
    return min(max(ends_s, default=clock.now_s()), clock.now_s())


def _steps(scope: Scope, at_s: int) -> Iterator[Link]:
    minute_s = at_s - at_s % MINUTE_S
    earlier = [(f"‹ {name}", minute_s - step_s) for name, step_s in STEPS_S.items()]
    later = [(f"{name} ›", minute_s + step_s) for name, step_s in reversed(STEPS_S.items())]
    for label, then_s in (*earlier, *later):
        yield Link(label, scope.url(**scope.query | {"at": time_in_address(then_s)}) if then_s <= clock.now_s() else "")


def _total(parts: Sequence[int | None]) -> float | None:
    """In cards, of the clusters of which it is known. The notes name the others."""
    known = [each for each in parts if each is not None]
    return sum(known) / CARD if known else None


def _cards(scope: Scope, moments: Sequence[Moment]) -> tuple[float | None, float | None]:
    """Free and held."""
    model = scope.model.name if scope.model else ""
    return _total([m.free_parts(model) for m in moments]), _total([m.held_parts(model) for m in moments])


def _lead(scope: Scope, moments: Sequence[Moment], at_s: int) -> str:
    free, held = _cards(scope, moments)
    if held is None:
        return f"No record covers {when(at_s)}."
    return f"At {when(at_s)}, jobs held {in_cards(held)}{'' if free is None else f', and {amount(free)} stood free'}."


def _figures(scope: Scope, moments: Sequence[Moment], jobs: "_Jobs") -> list[Figure]:
    free, held = _cards(scope, moments)
    by_reason: Counter[str] = Counter()
    for _, wait in jobs.waits:
        by_reason[label_of(wait.code)] += wait.job.parts * wait.job.needed.copies
    whose = " of these projects" if scope.project else "" if scope.user.sees_everything else " of yours"
    wanted = f"by {counted(len(jobs.waits), 'job')}{whose}"
    wanted += f"; the main reason is “{by_reason.most_common(1)[0][0]}”" if by_reason else ""
    return [
        Figure("Cards held", held, "number", "by all projects"),
        Figure("Cards free", free, "number", "healthy, and held by no job"),
        Figure("Cards wanted", None if held is None else by_reason.total() / CARD, "number", wanted),
    ]


def _map(scope: Scope, moments: Sequence[Moment], at_s: int) -> Iterator[Map]:
    known = [moment for moment in moments if moment.is_covered and moment.past.nodes]
    maps = [map_of(scope, moment.cluster, moment.past.nodes, moment.past.runs, at_s) for moment in known]
    if maps:
        columns = [Column(key, key.capitalize()) for key in ("node", "cluster", "model", "domain", "state")]
        columns += [Column("cards", "Cards", "number"), Column("free", "Free", "number")]
        rows = Rows([(each.cluster.name, tile) for each in maps for tile in each.tiles], _node_row)
        yield Map(html_of(maps), Table("nodes", "", columns, rows), "Open a node for the jobs that ran on it.")


def _outages(scope: Scope, at_s: int) -> Iterator[Table]:
    """Why a node was out is for operators, as under Health."""
    if not scope.user.sees_everything:
        return
    nodes = Node.objects.filter(cluster__in=scope.clusters).with_model(scope.model)
    outages = NodeOutage.objects.during(at_s, at_s + 1).filter(node__in=nodes).order_by("since_s", "pk")
    columns = [Column(key, key.capitalize()) for key in ("node", "cluster", "state", "why")]
    columns += [Column("since", "Since", "time"), Column("until", "Until", "time")]
    rows = [
        {"node": node, "cluster": cluster, "state": state, "why": reason or None, "since": since_s or None}
        | ({"until": until_s} if until_s else {})
        for node, cluster, state, reason, since_s, until_s in outages.values_list(
            "node__name", "node__cluster__name", "state", "reason", "since_s", "until_s"
        )
    ]
    if rows:
        yield Table("outages", "Nodes that were out", columns, rows)


def _node_row(item: tuple[str, Tile]) -> dict[str, Any]:
    cluster, (node, group, _, free_parts, url) = item
    row = {"node": Link(node.name, url), "cluster": cluster, "model": group.model, "domain": node.domain}
    free = None if free_parts is None else free_parts / CARD
    return row | {"state": node.state, "cards": group.installed_parts / CARD, "free": free}


def _chosen_node(scope: Scope, moments: Sequence[Moment], jobs: "_Jobs", at_s: int) -> Iterator[Block]:
    if "node" not in scope.query:
        return
    close = Link("Close", scope.url(at=scope.query.get("at")))
    for moment in moments:
        for node in moment.past.nodes if moment.cluster.pk == scope.key("of") else ():
            if any(group.key == scope.query["node"] for group in node.groups):
                runs = [(each, run) for each, run in jobs.runs if each is moment and node.name in run.node_names]
                yield jobs.running_table("holders", f"What ran on {node.name}", runs, close)
                return
    yield Note(f"That node was not among these at {when(at_s)}.", link=close)


class _Jobs:
    """Those that the user may see, and that pass the filters."""

    def __init__(self, scope: Scope, moments: Sequence[Moment]) -> None:
        self.scope, self.paths = scope, dict(TreeNode.objects.values_list("pk", "path"))
        self.seen = {key: job for moment in moments for key, job in moment.jobs_seen_by(scope.user).items()}
        self.is_known = any(moment.is_covered for moment in moments)
        self.waits = [(m, wait) for m in moments for wait in m.waits if self._passes(wait.job.pk, wait.job.model_names)]
        runs = [(m, run) for m in moments for run in m.past.runs if self._passes(run.job_id, run.model_names)]
        self.runs = sorted(runs, key=lambda item: -item[1].parts)

    def _passes(self, key: int, model_names: str) -> bool:
        scope, job = self.scope, self.seen.get(key)
        return job is not None and scope.accepts(model_names) and (not scope.project or job.project_id in scope.paths)

    def _named(self, moment: Moment, job: Job) -> dict[str, Any]:
        row = {"job": job_link(job), "cluster": moment.cluster.name, "project": self.paths[job.project_id]}
        return row | {"user": job.user.name if job.user else ""}

    def _columns(self) -> list[Column]:
        keys = ("job", "cluster", "project", "user") if len(self.scope.clusters) > 1 else ("job", "project", "user")
        return [*(Column(key, key.capitalize()) for key in keys), Column("cards", "Cards", "number")]

    def waiting_table(self) -> Table:
        def row(item: tuple[Moment, PastWait]) -> dict[str, Any]:
            moment, wait = item
            cells = self._named(moment, wait.job) | {
                "place": wait.place,
                "cards": wait.job.parts * wait.job.needed.copies / CARD,
                "waited": moment.at_s - wait.since_s,
                "why": wait.text,
            }
            if wait.behind and wait.behind.pk in self.seen:
                cells["why"] = f"It fits, but is behind job {wait.behind.job_id}, which does not."
            if wait.source:
                cells["source"] = wait.source if wait.recorded_s is None else f"recorded {when(wait.recorded_s)}"
            return cells

        columns = [Column("place", "Place", "number"), *self._columns(), Column("waited", "Waited", "span")]
        columns += [Column(key, key.capitalize()) for key in ("why", "source")]
        note = "Where no reason was recorded at the time, the engine works one out from what ran."
        empty = "No job waited." if self.is_known else "The queue is unknown."
        return Table(
            "waiting", "What waited, and why", columns, Rows(self.waits, row), note if self.waits else "", empty
        )

    def running_table(
        self, name: str, title: str, runs: Sequence[tuple[Moment, Run]], action: Link | None = None
    ) -> Table:
        def row(item: tuple[Moment, Run]) -> dict[str, Any]:
            moment, run = item
            return self._named(moment, self.seen[run.job_id]) | {
                "cards": run.parts / CARD,
                "model": run.model_names.replace("|", ", ") or None,
                "nodes": ", ".join(run.node_names) or None,
                "running": moment.at_s - run.start_s,
            }

        columns = [*self._columns(), Column("model", "Model"), Column("nodes", "Nodes")]
        columns.append(Column("running", "Running for", "span"))
        empty = "No job that you can see ran." if self.is_known else "What ran is unknown."
        return Table(name, title, columns, Rows(runs, row), empty=empty, action=action)
