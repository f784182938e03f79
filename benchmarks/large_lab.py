"""A generated lab of any size, written in bulk, for timing pages and counting their queries."""

import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from random import Random
from typing import Any

from django.db import connection, models, transaction

from budgets.charges import Charge, charging
from budgets.models import Account, AccountMapping, Entry, GpuModel, Line, Membership, TreeNode
from budgets.quarters import Quarter
from common import clock
from common.database import batches, insert_rows, reserve_ids
from engine.cluster import Spot
from engine.decide import decide
from engine.policy import Policy
from engine.units import CARD, DAY_S, HOUR_S
from people.models import User
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.clusters import ensure_cluster
from scheduler_bridge.control.queue import store_queue
from scheduler_bridge.control.recording import record
from scheduler_bridge.control.snapshots import build_snapshot
from scheduler_bridge.models import Cluster, Job, Run, SchedulerUser
from scheduler_bridge.records import Holding, JobRecord, JobState, NodeRecord

NOW_S = int(datetime(2026, 12, 10, 12, tzinfo=UTC).timestamp())  # Late in a quarter, when its figures cost most.
RUNS, PROJECTS, GPUS, WAITING_JOBS, DAYS = 5_000_000, 2_000, 10_000, 2_000, 730
PROJECTS_IN_A_PORTFOLIO = 25
USERS_IN_A_PROJECT = 3
MODELS = ("H100", "H100", "A100", "L40S")
GPU_HOURS_A_RUN = 23
CHUNK = 50_000


def large_lab(scale: float) -> Cluster:
    """Stops the clock, and builds the lab unless the site has it. Its logins are `admin`, `owner` and `lead`."""
    clock.use(lambda: NOW_S)
    if not User.objects.exists():
        projects, gpus = round(PROJECTS * scale), round(GPUS * scale)
        print(f"Building a lab of {round(RUNS * scale):,} runs", file=sys.stderr)
        root = populate("Lab", projects=projects, jobs=round(RUNS * scale), days=DAYS, gpus=gpus)
        _fill_cluster(root.name, projects=projects, gpus=gpus, waiting=round(WAITING_JOBS * scale))
        User.objects.create_superuser("admin")
        Membership.objects.create(user=User.objects.create_user("owner"), node=root, role="owner")
        busiest = TreeNode.objects.get(name="project-0")
        Membership.objects.create(user=User.objects.create_user("lead"), node=busiest, role="lead")
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":  # As autovacuum would, within minutes.
                cursor.execute("VACUUM ANALYZE")
    return Cluster.objects.get(name="Lab")


def populate(name: str, *, projects: int, jobs: int, days: int = 60, gpus: int = 64) -> TreeNode:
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
    _run_jobs(ensure_cluster(name), accounts, _hardware(gpus), jobs, days)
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


def _run_jobs(cluster: Cluster, accounts: list[Account], nodes: list[NodeRecord], count: int, days: int) -> None:
    draw, first_s = Random(0), clock.now_s() - days * DAY_S
    model_ids = GpuModel.ids_for(MODELS)
    users = SchedulerUser.objects.bulk_create(
        SchedulerUser(cluster=cluster, name=f"user-{n}") for n in range(len(accounts) * USERS_IN_A_PROJECT)
    )
    for numbers in batches(range(count), CHUNK):
        with charging() as charger:
            jobs, runs, charges = [], [], []
            keys = zip(numbers, reserve_ids(Job, len(numbers)), reserve_ids(Run, len(numbers)), strict=True)
            for number, job_key, run_key in keys:
                place = int(len(accounts) * draw.random() ** 2)
                account, user = accounts[place], users[place * USERS_IN_A_PROJECT + draw.randrange(USERS_IN_A_PROJECT)]
                node, parts = draw.choice(nodes), CARD * draw.choice((1, 2, 4, 8))
                end_s = first_s + number * days * DAY_S // count
                start_s = end_s - draw.randrange(600, 12 * HOUR_S)
                owner = (account.pk, charger.attribution.project_at(account.pk, end_s), user.pk)
                times = (start_s - draw.randrange(HOUR_S), end_s, end_s)
                jobs.append((job_key, str(number), f"train-{number}", *owner, *times, parts, node.model))
                held = f'[["{node.model}", {parts}, 0]]'
                runs.append((run_key, job_key, start_s, end_s, held, parts, node.model, node.name))
                model_id = model_ids[node.model]
                charges.append(
                    Charge(run_key, account.pk, cluster.name, user.name, model_id, True, parts, start_s, end_s)
                )
            job_columns = "id job_id name account_id project_id user_id submit_s last_s state_s parts model_names"
            _insert(Job, job_columns, jobs, cluster_id=cluster.pk, state="completed")
            _insert(Run, "id job_id start_s end_s holdings parts model_names nodes", runs, state="completed")
            charger.replace([], charges)


def _insert(model: type[models.Model], columns: str, rows: Sequence[tuple[Any, ...]], **same: Any) -> None:
    given = columns.split()
    defaults = {f.attname: f.get_default() for f in model._meta.fields if not f.null and f.attname not in given}
    rest = tuple((defaults | same).values())
    insert_rows(model, [*given, *(defaults | same)], (row + rest for row in rows))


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
    store_queue(cluster, decide(build_snapshot(cluster), Policy()))
