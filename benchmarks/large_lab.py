"""A generated lab of any size, written in bulk, for timing pages and counting their queries."""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from random import Random
from typing import Any

from django.db import connection, transaction

from benchmarks.large_history import USERS_IN_A_PROJECT, write_history
from budgets.models import Account, AccountMapping, Entry, Line, Membership, TreeNode
from budgets.quarters import Quarter
from common import clock
from engine.cluster import Spot
from engine.decide import decide
from engine.policy import Policy
from engine.units import CARD, HOUR_S
from people.models import User
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.clusters import ensure_cluster
from scheduler_bridge.control.queue import store_queue
from scheduler_bridge.control.recording import record
from scheduler_bridge.models import Cluster, SchedulerUser
from scheduler_bridge.records import Holding, JobRecord, JobState, NodeRecord
from scheduler_bridge.state.snapshots import build_snapshot

NOW_S = int(datetime(2026, 12, 10, 12, tzinfo=UTC).timestamp())  # Late in a quarter, when its figures cost most.
RUNS, PROJECTS, GPUS, WAITING_JOBS, DAYS = 5_000_000, 2_000, 10_000, 2_000, 730
PROJECTS_IN_A_PORTFOLIO = 25
MODELS = ("H100", "H100", "A100", "L40S")
GPU_HOURS_A_RUN = 23


def busy_lab(scale: float) -> Cluster:
    """For questions about the past: all the cards of a large lab, over two months in which they were mostly held."""
    return large_lab(scale, runs=500_000, projects=500, days=64, packed=True)


def large_lab(
    scale: float,
    *,
    runs: int = RUNS,
    projects: int = PROJECTS,
    days: int = DAYS,
    packed: bool = False,
    waiting: int = WAITING_JOBS,
) -> Cluster:
    """Stops the clock, and builds the lab unless the site has it. Its logins are named for their roles."""
    clock.use(lambda: NOW_S)
    if not User.objects.exists():
        runs, projects, gpus = round(runs * scale), round(projects * scale), round(GPUS * scale)
        print(f"Building a lab of {runs:,} runs", file=sys.stderr)
        root = populate("Lab", projects=projects, jobs=runs, days=days, gpus=gpus, packed=packed)
        _fill_cluster(root.name, projects=projects, gpus=gpus, waiting=round(waiting * scale))
        User.objects.create_superuser("admin")
        Membership.objects.create(user=User.objects.create_user("owner"), node=root, role="owner")
        _add_team()
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":  # As autovacuum would, within minutes.
                cursor.execute("VACUUM ANALYZE")
    return Cluster.objects.get(name="Lab")


def _add_team() -> None:
    """The lead of the busiest project, and a member of a quiet one. Each also has jobs of their own."""
    for role, number in (("lead", 0), ("member", TreeNode.objects.projects().count() // 2)):
        user = User.objects.get_or_create(username=role)[0]
        Membership.objects.get_or_create(user=user, node=TreeNode.objects.get(name=f"project-{number}"), role=role)
        SchedulerUser.objects.filter(name=f"user-{number * USERS_IN_A_PROJECT}").update(login=user)


def populate(name: str, *, projects: int, jobs: int, days: int = 60, gpus: int = 64, packed: bool = False) -> TreeNode:
    """A funded portfolio with ended jobs. A few projects run many of them. One account in 50 has no project."""
    with transaction.atomic():
        [root] = _nodes("portfolio", [(None, name)])
        groups = _nodes("portfolio", [(root, f"group-{n}") for n in range(-(-projects // PROJECTS_IN_A_PORTFOLIO))])
        leaves = _nodes("project", [(groups[n // PROJECTS_IN_A_PORTFOLIO], f"project-{n}") for n in range(projects)])
        for back in range(days // 91 + 1):
            _fund(leaves, Quarter.current().plus(-back), gpu_hours=GPU_HOURS_A_RUN * jobs * 91 // (days * projects))
        keys = [f"{name.casefold()}-{n}" for n in range(projects + 1 + projects // 50)]
        accounts = Account.objects.bulk_create(Account(name=key, key=key) for key in keys)
        pairs = zip(accounts, leaves, strict=False)
        AccountMapping.objects.bulk_create(AccountMapping(account=a, project=p, since_s=0) for a, p in pairs)
    write_history(ensure_cluster(name), accounts, _hardware(gpus), jobs=jobs, days=days, packed=packed)
    return root


def _nodes(kind: str, places: list[tuple[TreeNode | None, str]]) -> list[TreeNode]:
    paths = [f"{parent.path}/{name}" if parent else name for parent, name in places]
    return TreeNode.objects.bulk_create(
        TreeNode(kind=kind, parent=parent, name=name, path=path, key=path.casefold())
        for (parent, name), path in zip(places, paths, strict=True)
    )


def _fund(projects: list[TreeNode], quarter: Quarter, gpu_hours: int) -> None:
    given = {"kind": "base", "period": str(quarter), "reason": "Generated", "at_s": quarter.start_s}
    entries = Entry.objects.bulk_create(Entry(**given) for _ in projects)
    Line.objects.bulk_create(
        Line(entry=entry, node=node, gpu_seconds=sign * gpu_hours * HOUR_S)
        for entry, project in zip(entries, projects, strict=True)
        for node, sign in ((None, -1), (project, 1))
    )


def _hardware(gpus: int) -> list[NodeRecord]:
    return [
        NodeRecord(name=f"gpu{n:04}", gpus=8, model=MODELS[n * 8 * len(MODELS) // gpus], domain=f"rack{n // 16}")
        for n in range(gpus // 8)
    ]


def _fill_cluster(name: str, *, projects: int, gpus: int, waiting: int) -> None:
    """Nine tenths of the cards are held, and a queue waits."""
    draw, nodes = Random(1), _hardware(gpus)

    def job(node: NodeRecord, cards: int, **values: Any) -> dict[str, Any]:
        place = int(projects * draw.random() ** 2)
        owner = {"account": f"{name.casefold()}-{place}", "user": f"user-{place * USERS_IN_A_PROJECT}"}
        return owner | {"holdings": (Holding(node.model, cards * CARD),), "submit_s": NOW_S - HOUR_S} | values

    def jobs() -> Iterator[dict[str, Any]]:
        running = {"state": JobState.RUNNING, "start_s": NOW_S - HOUR_S + 600, "seen_until_s": NOW_S}
        for node in nodes:
            left = draw.choice((8, 8, 8, 7, 5))
            node.degraded_cards = (7,) if draw.random() < 0.01 else ()
            while left:
                left -= (cards := min(left, draw.choice((1, 1, 2, 4, 8))))
                yield job(node, cards, nodes=(node.name,), spots=(Spot(node.name, cards * CARD),), **running)
        for _ in range(waiting):
            yield job(draw.choice(nodes), draw.choice((4, 8, 16)), state=JobState.WAITING)

    cluster = ensure_cluster(name)
    records = [JobRecord(job_id=f"live-{number}", **values) for number, values in enumerate(jobs())]
    record(cluster, Reading(at_s=NOW_S, nodes=nodes, jobs=records))
    snapshot = build_snapshot(cluster)
    store_queue(cluster, decide(snapshot, Policy()), snapshot.now_s)
