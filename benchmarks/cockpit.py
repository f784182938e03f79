"""Times the cockpit and the collector on a generated cluster, in a database of its own, and prints Markdown tables.

python -m benchmarks.cockpit [--gpus N] [--screenshot FILE]
"""

import argparse
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from types import SimpleNamespace
from typing import Any

import django
from django.core.management import call_command
from django.test import Client

REPEATS = 5
NOW_S = int(datetime(2026, 11, 10, 12, tzinfo=UTC).timestamp())
ENDED_JOBS, WAITING_JOBS, PROJECTS = 30_000, 2_000, 500
DRAWN = """async (url) => {
  const began = performance.now();
  history.pushState(null, '', url);
  dispatchEvent(new PopStateEvent('popstate'));
  const cockpit = document.getElementById('cockpit');
  const isDrawn = () => cockpit.ariaBusy === 'false' && cockpit.querySelector('#tiles a');
  do await new Promise(requestAnimationFrame); while (!isDrawn());
  return performance.now() - began;
}"""


def populate(gpus: int) -> Any:
    """Nodes of eight cards, nine tenths held, with a queue and a week of history."""
    from budgets.imports.importer import import_budgets
    from engine.cluster import Spot
    from engine.decide import decide
    from engine.policy import Policy
    from engine.units import CARD, DAY_S, HOUR_S
    from scheduler_bridge.backends.base import Reading
    from scheduler_bridge.clusters import ensure_cluster
    from scheduler_bridge.control.queue import store_queue
    from scheduler_bridge.control.recording import record
    from scheduler_bridge.control.snapshots import build_snapshot
    from scheduler_bridge.records import Holding, JobRecord, JobState, NodeRecord
    from tabular import Source

    budgets = Path(os.environ["GPUFOLIO_HOME"], "budgets.csv")
    budgets.write_text("path,period,gpu_hours\n" + "".join(f"Lab/p{n},2026Q4,40000\n" for n in range(PROJECTS)))
    import_budgets(actor=None, source=Source(budgets, budgets.name))
    draw, models = Random(1), ("H100", "H100", "A100", "L40S")
    nodes = [
        NodeRecord(name=f"gpu{n:04}", gpus=8, model=models[n * 32 // gpus], domain=f"rack{n // 16}")
        for n in range(gpus // 8)
    ]
    jobs: list[JobRecord] = []

    def add(node: NodeRecord, cards: int, state: JobState, submit_s: int, **values: Any) -> None:
        if state != JobState.WAITING:
            values |= {"nodes": (node.name,), "spots": (Spot(node.name, cards * CARD),), "start_s": submit_s + 600}
        owner: dict[str, Any] = {"job_id": str(len(jobs)), "account": f"p{draw.randrange(PROJECTS)}", "state": state}
        jobs.append(JobRecord(holdings=(Holding(node.model, cards * CARD),), submit_s=submit_s, **owner | values))

    for _ in range(ENDED_JOBS):
        submit_s = NOW_S - draw.randrange(DAY_S // 2, 7 * DAY_S)
        add(draw.choice(nodes), draw.choice((1, 2, 4)), JobState.COMPLETED, submit_s, end_s=submit_s + 8 * HOUR_S)
    for node in nodes:
        left = draw.choice((8, 8, 8, 7, 5))
        node.degraded_cards = (7,) if draw.random() < 0.01 else ()
        while left:
            left -= (cards := min(left, draw.choice((1, 1, 2, 4, 8))))
            add(node, cards, JobState.RUNNING, NOW_S - HOUR_S, seen_until_s=NOW_S)
    for _ in range(WAITING_JOBS):
        add(draw.choice(nodes), draw.choice((4, 8, 16)), JobState.WAITING, NOW_S - HOUR_S)
    cluster = ensure_cluster("large")
    record(cluster, Reading(at_s=NOW_S, nodes=nodes, jobs=jobs))
    store_queue(cluster, decide(build_snapshot(cluster), Policy()))
    print(f"{gpus:,} cards; {len(jobs) - ENDED_JOBS - WAITING_JOBS:,} jobs run, {WAITING_JOBS:,} wait")
    return cluster


def collect_once(cluster: Any) -> None:
    """One step of activity and one reading of six signals for each card, without the wait for Prometheus."""
    from scheduler_bridge.telemetry.collecting import collect
    from scheduler_bridge.telemetry.models import Monitor
    from scheduler_bridge.telemetry.source import Activity, Device, Vital

    devices = [Device(name, card) for name in cluster.nodes.values_list("name", flat=True) for card in range(8)]
    signals = ("xid", "temperature", "power", "remapped_rows", "remap_failed", "memory_mib")
    source: Any = SimpleNamespace(
        activity=lambda start_s, end_s: [Activity(device, "", [(end_s, 0.8)]) for device in devices],
        counters=lambda start_s, end_s: [],
        vitals=lambda at_s: [Vital(device, "", signal, 0) for device in devices for signal in signals],
    )
    Monitor.objects.update_or_create(cluster=cluster, defaults={"read_until_s": NOW_S - 600})
    collect(cluster, source)


def call(client: Client, view: str, query: str = "") -> None:
    address = {"id": "address", "property": "data", "value": {"view": view, "query": query}}
    body = {"output": "drawing.data", "outputs": {"id": "drawing", "property": "data"}, "inputs": [address]}
    reply = client.post("/operations/dash/_dash-update-component", body, "application/json")
    if reply.status_code != 200 or b"note error" in reply.content:
        raise SystemExit(f"{view} failed.")


def report(name: str, work: Callable[[], None]) -> None:
    wall, cpu = [], []
    for _ in range(REPEATS):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        work()
        wall.append(time.perf_counter() - wall_start)
        cpu.append(time.process_time() - cpu_start)
    print(f"| {name} | {median(wall) * 1000:,.0f} | {median(cpu) * 1000:,.0f} |", flush=True)


def in_browser(client: Client, screenshot: str | None) -> None:
    """From the change of address, on another view, until the map is drawn."""
    from django.core.wsgi import get_wsgi_application
    from playwright.sync_api import sync_playwright
    from waitress.server import create_server

    server: Any = create_server(get_wsgi_application(), host="127.0.0.1", port=0)
    threading.Thread(target=server.run, daemon=True).start()
    url = f"http://127.0.0.1:{server.effective_port}/operations/"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.context.add_cookies([{"name": c.key, "value": c.value, "url": url} for c in client.cookies.values()])
        times_ms = []
        for _ in range(REPEATS):
            page.goto(f"{url}reclamation/")
            page.wait_for_selector("#cockpit[aria-busy=false]")
            times_ms.append(page.evaluate(DRAWN, f"{url}fragmentation/"))
        print(f"| Node map, drawn in Chromium | {median(times_ms):,.0f} | |")
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)


def measure(gpus: int, screenshot: str | None) -> None:
    # These need Django to be set up first.
    from common import clock
    from dashboards.operations.pages import VIEWS
    from people.models import User

    clock.use(lambda: NOW_S)
    cluster = populate(gpus)
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.create_superuser("admin"))
    print("\n| Work | Wall, ms | CPU, ms |\n|---|--:|--:|")
    report("One collection", partial(collect_once, cluster))
    report("A node's jobs, with the map", partial(call, client, "fragmentation", f"node=gpu0001&of={cluster.pk}"))
    for name, view in VIEWS.items():
        report(view.title, partial(call, client, name))
    in_browser(client, screenshot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=10_000)
    parser.add_argument("--screenshot", metavar="FILE")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GPUFOLIO_HOME=home, GPUFOLIO_DATABASE_URL="", DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        measure(options.gpus, options.screenshot)


if __name__ == "__main__":
    main()
