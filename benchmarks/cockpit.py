"""Times the cockpit and its background work on a large generated lab, in three roles, and prints Markdown tables.

python -m benchmarks.cockpit [--scale X] [--database D] [--keep FOLDER] [--rounds N] [--only TEXT]

Each round stores new jobs, runs the periodic work, and then asks for every address once.
"""

import argparse
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import ceil
from statistics import median
from typing import Any, NamedTuple

from django.db import close_old_connections, connection
from django.test import Client

from benchmarks.site import add_site_options, enter, new_site

GOAL_MS = 200
JOBS_A_ROUND = 20
PRESENT = ("fragmentation", "health", "moment")  # A period changes little in these.
LONGEST = "from=2025-11-06"  # 400 days.
FILTERS = {
    "admin": (
        "", "period=1d", "period=30d", "period=90d", "period=quarter", "period=previous", LONGEST,
        "period=90d&cluster=Lab&model=H100", "period=90d&project=Lab",
    ),
    "owner": ("", "period=90d"),
    "lead": ("", "period=90d"),
}  # fmt: skip


class Timing(NamedTuple):
    wall_ms: float
    cpu_ms: float
    queries: int


@contextmanager
def timed(into: list[Timing]) -> Iterator[None]:
    queries: list[None] = []

    def count(execute: Callable[..., Any], *arguments: Any) -> Any:
        queries.append(None)
        return execute(*arguments)

    with connection.execute_wrapper(count):
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        into.append(Timing((time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000, len(queries)))


def call(client: Client, view: str, query: str) -> None:
    address = {"id": "address", "property": "data", "value": {"view": view, "query": query}}
    body = {"output": "drawing.data", "outputs": {"id": "drawing", "property": "data"}, "inputs": [address]}
    reply = client.post("/operations/dash/_dash-update-component", body, "application/json")
    if reply.status_code != 200 or b"note error" in reply.content or b"lack new records" in reply.content:
        raise SystemExit(f"{view}?{query} failed, or showed old figures.")


def get(client: Client, url: str) -> None:
    if (status := client.get(url).status_code) != 200:
        raise SystemExit(f"{url} answered {status}.")


def requests(cluster: Any, clients: dict[str, Client]) -> Iterator[tuple[str, Callable[[], None]]]:
    from dashboards.operations.pages import VIEWS

    stuck = cluster.jobs.filter(state="waiting").order_by("-parts")[0]
    closer = {
        "fragmentation": (f"node=gpu0001&of={cluster.pk}", f"job={stuck.pk}", "table=nodes"),
        "health": ("readings-sort=-power",),
        "cost": ("period=90d&statement-sort=-card_hours",),
    }
    for role, client in clients.items():
        yield f"Page around the views | {role}", partial(get, client, "/operations/")
        for view in (name for name, view in VIEWS.items() if role == "admin" or not view.for_operators):
            for query in (q for q in FILTERS[role] if view not in PRESENT or q in ("", LONGEST) or "&" in q):
                yield f"{view}?{query} | {role}", partial(call, client, view, query)
                if role == "admin" and query in ("", "period=90d"):
                    yield f"API {view}?{query} | {role}", partial(get, client, f"/api/v1/operations/{view}/?{query}")
            for query in closer.get(view, ()) if role == "admin" else ():
                yield f"{view}?{query} | {role}", partial(call, client, view, query)
    yield "/metrics | admin", partial(get, clients["admin"], "/metrics")


def add_jobs(cluster: Any) -> None:
    """Some that ended an hour ago."""
    from common import clock
    from engine.units import CARD, HOUR_S
    from scheduler_bridge.records import Holding, JobRecord, JobState
    from scheduler_bridge.store.jobs import store_jobs

    node, start_s = cluster.nodes.select_related("model")[0], clock.now_s() - 2 * HOUR_S
    same: dict[str, Any] = {"holdings": (Holding(node.model.name, CARD),), "nodes": (node.name,)}
    same |= {"state": JobState.COMPLETED, "submit_s": start_s, "start_s": start_s, "end_s": start_s + HOUR_S}
    ids = (f"late-{time.time_ns()}-{number}" for number in range(JOBS_A_ROUND))
    store_jobs(cluster, [JobRecord(job_id=name, account=f"lab-{n}", **same) for n, name in enumerate(ids)])


def move_shares() -> None:
    from budgets.models import TreeNode
    from budgets.quarters import Quarter
    from budgets.refunds import refund

    project = TreeNode.objects.projects()[0]
    refund(actor=None, project=project, quarter=Quarter.current(), gpu_seconds=60, reason="Generated")


def p95_ms(timings: list[Timing]) -> float:
    return sorted(timing.wall_ms for timing in timings)[ceil(0.95 * len(timings)) - 1]


def report(heading: str, timings: dict[str, list[Timing]]) -> None:
    print(f"\n| {heading} | Queries | CPU here, ms | Median, ms | p95, ms |")
    print("|---" * (heading.count("|") + 1) + "|--:|--:|--:|--:|")
    for name, found in timings.items():
        wall_ms, cpu_ms, queries = map(median, zip(*found, strict=True))
        print(f"| {name} | {queries:,.0f} | {cpu_ms:,.0f} | {wall_ms:,.0f} | {p95_ms(found):,.0f} |", flush=True)


def measure(scale: float, rounds: int, only: str) -> None:
    # These need Django to be set up first.
    from benchmarks.lab_telemetry import add_telemetry, collect_once
    from benchmarks.large_lab import large_lab
    from dashboards.summaries.keeping import keep_up, summarize
    from people.models import User
    from portal.warm_up import warm_up

    cluster = large_lab(scale)
    add_telemetry(cluster)
    warm_up()
    views: dict[str, list[Timing]] = defaultdict(list)
    work: dict[str, list[Timing]] = defaultdict(list)
    with timed(first := list[Timing]()):
        days = summarize(on_progress=lambda done, total: print(f"Day {done} of {total}", end="\r", file=sys.stderr))
    work[f"Summing up the {days} days that were due at the start"] = first
    clients = {role: Client(headers={"host": "localhost"}) for role in FILTERS}
    for role, client in clients.items():
        client.force_login(User.objects.get(username=role))
    asked = {name: ask for name, ask in requests(cluster, clients) if only in name}
    get(clients["admin"], "/operations/")  # Loads Dash.
    call(clients["admin"], "reclamation", "")
    for _ in range(rounds):
        add_jobs(cluster)
        with timed(work["A turn of the periodic work, after new jobs"]):
            keep_up()
        for name, ask in asked.items():
            with timed(views[name]):
                ask()
                close_old_connections()  # As a server does after each request, and the test client does not.
    for _ in range(min(rounds, 3)):
        with timed(work["A turn with nothing to do"]):
            keep_up()
        move_shares()
        with timed(work["Overview of 90 days, between a change to the ledger and the next turn"]):
            call(clients["admin"], "overview", "period=90d")
        with timed(work["A turn after a change to the ledger"]):
            keep_up()
    with timed(work["One collection of telemetry, without Prometheus's own time"]):
        collect_once(cluster)
    keep_up()
    report("View | Role", views)
    report("Work", work)
    slow = {name: p95_ms(found) for name, found in views.items() if p95_ms(found) >= GOAL_MS}
    print(f"\n{len(views) - len(slow)} of {len(views)} are under {GOAL_MS} ms at p95.")
    for name, slow_ms in slow.items():
        print(f"- {name.replace('|', 'as')}: {slow_ms:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 5,000,000 runs, 2,000 projects and 10,000 GPUs.")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--only", default="", metavar="TEXT", help="The addresses that contain this.")
    add_site_options(parser)
    options = parser.parse_args()
    os.environ["GPUFOLIO_API_REQUESTS_A_MINUTE"] = "1000000"
    with new_site(options.database, options.keep) as variables:
        enter(variables)
        measure(options.scale, options.rounds, options.only)


if __name__ == "__main__":
    main()
