"""Times the budget pages on a generated lab, in a database of its own, and prints a Markdown table.

python -m benchmarks.pages [--projects N] [--jobs N]
"""

import argparse
import os
import tempfile
import time
from datetime import UTC, datetime
from statistics import median

import django
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

REPEATS = 5
NOW = datetime(2026, 11, 10, 12, tzinfo=UTC)  # Mid-quarter, so that every project is forecast.


def measure(projects: int, jobs: int) -> None:
    # These need Django to be set up first.
    from benchmarks.large_lab import populate
    from budgets.models import Membership, TreeNode
    from common import clock
    from people.models import User

    clock.use(NOW.timestamp)
    root = populate("Lab", projects=projects, jobs=jobs)
    project = TreeNode.objects.projects()[0]
    owner = User.objects.create_user("owner")
    Membership.objects.create(user=owner, node=root, role="owner")
    client = Client(headers={"host": "localhost"})
    client.force_login(owner)
    pages = {
        "Portfolio": "/budgets/",
        "Top portfolio's page": root.get_absolute_url(),
        "Project's page": project.get_absolute_url(),
        "Runs of the quarter": f"/runs/?project={root.pk}&period=2026Q4",
        "Jobs": "/jobs/",
        "Ledger": "/ledger/",
        "Search": "/search/?q=1",
        "Transfer form": "/budgets/transfer/",
    }
    print(f"{projects:,} projects, {jobs:,} jobs\n\n| Page | Queries | Wall, ms | CPU, ms |\n|---|--:|--:|--:|")
    for name, url in pages.items():
        with CaptureQueriesContext(connection) as queries:
            if (status := client.get(url).status_code) != 200:
                raise SystemExit(f"{url} answered {status}.")
        count, wall, cpu = len(queries), [], []
        for _ in range(REPEATS):
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            client.get(url)
            wall.append(time.perf_counter() - wall_start)
            cpu.append(time.process_time() - cpu_start)
        print(f"| {name} | {count} | {median(wall) * 1000:,.0f} | {median(cpu) * 1000:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=500)
    parser.add_argument("--jobs", type=int, default=30_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GPUFOLIO_HOME=home, GPUFOLIO_DATABASE_URL="", DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        measure(options.projects, options.jobs)


if __name__ == "__main__":
    main()
