"""Times every page and API list on a large generated lab, in four roles, and prints a Markdown table.

python -m benchmarks.pages [--scale X] [--database D] [--keep FOLDER] [--repeats N] [--only TEXT] [--roles R ...]
"""

import argparse
import os
import time
from collections.abc import Iterator
from math import ceil
from statistics import median
from typing import Any, NamedTuple

from django.db import close_old_connections, connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver

from benchmarks.site import add_site_options, enter, new_site

GOAL_MS = 200
ROLES = ("admin", "owner", "lead", "member")
NOT_PAGES = ("/operations/", "/api/v1/operations/", "/metrics", "/api/schema/", "/oidc/")  # See `cockpit`.


class Timing(NamedTuple):
    p95_ms: float
    median_ms: float
    cpu_ms: float
    queries: int
    role: str
    url: str


def plain_routes(patterns: list[Any], prefix: str = "/") -> Iterator[str]:
    """Those that name no object."""
    for pattern in patterns:
        route = prefix + str(pattern.pattern).removeprefix("^").removesuffix("$")
        if isinstance(pattern, URLResolver):
            yield from plain_routes(pattern.url_patterns, route)
        elif "<" not in route and not route.startswith(NOT_PAGES):
            yield route


def addresses() -> list[str]:
    """The plain routes, the pages of the lab's largest objects, and lists under the filters that links carry."""
    from benchmarks.planning_round import planning_round
    from budgets.models import TreeNode
    from scheduler_bridge.models import Cluster, Job

    middle = TreeNode.objects.projects().count() // 2
    names = ("Lab", "group-0", "project-0", f"project-{middle}", "Unassigned")
    root, group, busy, quiet, unassigned = (TreeNode.objects.get(name=name) for name in names)
    cluster, waiting = Cluster.objects.get(name="Lab"), Job.objects.filter(state="waiting", project=busy)[0]
    proposal, draft = planning_round(root)
    found = [*dict.fromkeys(plain_routes(get_resolver().url_patterns))]
    for node in (root, group, busy, quiet, unassigned):
        found += [f"/budgets/{node.pk}/", f"/jobs/?project={node.pk}", f"/ledger/?project={node.pk}"]
        found += [f"/runs/?project={node.pk}&{query}" for query in ("period=2026Q4", "period=2025Q3", "day=2026-12-01")]
        found += [f"/api/v1/{route}/?project={node.pk}" for route in ("jobs", "runs")]
    found += [f"/budgets/?{query}" for query in ("view=projects", "view=short", "period=2025Q3", "q=project-7")]
    found += [f"/budgets/{root.pk}/?period=2025Q3", f"/api/v1/balances/{root.pk}/burn-down/"]
    found += [f"/budgets/{group.pk}/{page}/" for page in ("members", "rename", "move")]
    found += [f"/budgets/{busy.pk}/{page}/" for page in ("settings", "merge", "archive")]
    filters = ("state=active", "state=completed", "user=user-0", "period=2025Q3", "q=train-77", "account=lab-0")
    found += [f"/jobs/?{query}" for query in (*filters, "cluster=Lab", "jobs-page=20")]
    found += [f"/runs/?{query}" for query in ("period=2026Q4", "period=2026Q4&user=user-0", "period=2026Q4&model=A100")]
    found += ["/search/?q=project-7", "/search/?q=123456", "/search/?q=nothing"]
    found += [f"/api/v1/usage/?by={by}&period=2026Q4" for by in ("project", "user", "model", "day")]
    found += [f"/api/v1/usage/?by={by}" for by in ("user", "day")]
    found += [f"/api/v1/jobs/?{query}" for query in ("state=waiting", "user=user-0", "job_id=123456")]
    found += ["/api/v1/runs/?period=2025Q3", "/api/v1/balances/?ordering=-pace"]
    found += [f"/clusters/{cluster.pk}/{page}" for page in ("", "specs/", "plan/", "placement/", "repacks/")]
    found += [f"/clusters/{cluster.pk}/{page}/" for page in ("control", "telemetry", "repacks/new")]
    found += [f"{prefix}/statements/2026-11/" for prefix in ("", "/api/v1")]
    found += ["/api/v1/statements/2026-11/lines/", "/api/v1/statement-totals/?period=2026-11&by=project"]
    found += ["/reports/delivery/?period=2026-11", "/reports/brief/?period=2026-11", "/reports/jobs/?period=2026Q3"]
    found += [f"/jobs/{waiting.pk}/", f"/jobs/{waiting.pk}/why/"]
    found += [proposal.round.get_absolute_url(), proposal.get_absolute_url(), draft.get_absolute_url()]
    return [*found, f"/planning/reports/{root.pk}/", f"/planning/projects/{busy.pk}/ask/burst/"]


def time_page(client: Client, role: str, url: str, repeats: int) -> Timing | None:
    """None where the role has no such page. The first request, which compiles templates, only counts queries."""
    with CaptureQueriesContext(connection) as queries:
        status = client.get(url).status_code
    if status >= 500 or status == 429:
        raise SystemExit(f"{url} answered {status}.")
    if status != 200:
        return None
    count, wall, cpu = len(queries), [], []
    for _ in range(repeats):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        client.get(url)
        close_old_connections()  # As a server does after each request, and the test client does not.
        wall.append((time.perf_counter() - wall_start) * 1000)
        cpu.append((time.process_time() - cpu_start) * 1000)
    return Timing(sorted(wall)[ceil(0.95 * repeats) - 1], median(wall), median(cpu), count, role, url)


def measure(scale: float, repeats: int, only: str, roles: list[str]) -> None:
    # These need Django to be set up first.
    from benchmarks.lab_telemetry import add_telemetry
    from benchmarks.large_lab import large_lab
    from dashboards.summaries.keeping import summarize
    from people.models import User
    from portal.warm_up import warm_up

    add_telemetry(large_lab(scale))
    summarize()
    urls, timings = [url for url in addresses() if only in url], []
    warm_up()
    print("| Address | Role | Queries | CPU here, ms | Median, ms | p95, ms |\n|---|---|--:|--:|--:|--:|")
    for role in roles:
        client = Client(headers={"host": "localhost"})
        client.force_login(User.objects.get(username=role))
        for t in filter(None, (time_page(client, role, url, repeats) for url in urls)):
            timings.append(t)
            figures = " | ".join(f"{value:.0f}" for value in (t.queries, t.cpu_ms, t.median_ms, t.p95_ms))
            print(f"| {t.url} | {role} | {figures} |", flush=True)
    slow = sorted((t for t in timings if t.p95_ms >= GOAL_MS), reverse=True)
    print(f"\n{len(timings) - len(slow)} of {len(timings)} are under {GOAL_MS} ms at p95.")
    print(f"{sum(t.median_ms < GOAL_MS for t in timings)} are at the median.")
    print(f"The middle one takes {median(t.p95_ms for t in timings):.0f} ms at p95.")
    for t in slow:
        print(f"- {t.url} as {t.role}: {t.p95_ms:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 5,000,000 runs, 2,000 projects and 10,000 GPUs.")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--only", default="", metavar="TEXT", help="The addresses that contain this.")
    parser.add_argument("--roles", nargs="+", choices=ROLES, default=ROLES)
    add_site_options(parser)
    options = parser.parse_args()
    os.environ["GPUFOLIO_API_REQUESTS_A_MINUTE"] = "1000000"
    with new_site(options.database, options.keep) as variables:
        enter(variables)
        measure(options.scale, options.repeats, options.only, options.roles)


if __name__ == "__main__":
    main()
