"""Times quotes on a generated lab of 10,000 GPUs with 10,000 jobs waiting, and prints a Markdown table.

python -m benchmarks.quotes [--scale X] [--database D] [--keep FOLDER] [--rounds N]

The lead of the busiest project asks. Every job has a time limit, and half of those that wait name no model.
"""

import argparse
from collections import defaultdict

from django.db.models import F
from django.test import Client

from benchmarks.cockpit import Timing, get, report, timed
from benchmarks.site import add_site_options, enter, new_site

GOAL_MS = 3_000
SCRIPT = "#!/bin/bash\n#SBATCH --nodes=2-4 --gpus-per-node=8 --time=2-0 --array=0-499%20\nsrun train\n"


def measure(scale: float, rounds: int) -> None:
    # These need Django to be set up first.
    from benchmarks.large_lab import large_lab
    from engine.units import HOUR_S
    from people.models import User
    from portal.warm_up import warm_up
    from scheduler_bridge.control.futures import refresh_futures
    from scheduler_bridge.state.price_list import price_list

    cluster = large_lab(scale, runs=50_000, days=64, waiting=10_000)
    cluster.jobs.active().update(time_limit_s=(2 + F("pk") % 70) * HOUR_S)
    cluster.jobs.filter(state="waiting").alias(half=F("pk") % 2).filter(half=0).update(model_names="")
    refresh_futures(cluster)
    warm_up()
    client = Client(headers={"host": "localhost"})
    client.force_login(User.objects.get(username="lead"))
    timings: dict[str, list[Timing]] = defaultdict(list)
    for _ in range(rounds):
        with timed(timings["API, a sweep of 200 jobs"]):
            get(client, "/api/v1/quote/?gpus=8&hours=6&count=200")
        with timed(timings["API, an sbatch script"]):
            options = client.post("/api/v1/quote/", {"script": SCRIPT}, "application/json").json()["options"]
        with timed(timings["The page"]):
            get(client, "/quote/?gpus=8&hours=6&count=200")
        with timed(timings["A balance with what is committed"]):
            get(client, "/api/v1/balance/")
        with timed(timings["The loop's price list for the hook"]):
            price_list(cluster, is_enforced=True)
    report("Request", timings)
    waiting, with_start = cluster.jobs.filter(state="waiting").count(), sum(bool(each["start"]) for each in options)
    slowest_ms = max(timing.wall_ms for each in timings.values() for timing in each)
    print(f"\n{waiting:,} jobs wait. Of {len(options)} options, {with_start} have a likely start.")
    print(f"The slowest took {slowest_ms:,.0f} ms. The goal is {GOAL_MS:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is 10,000 GPUs and 2,000 projects.")
    parser.add_argument("--rounds", type=int, default=5)
    add_site_options(parser)
    options = parser.parse_args()
    with new_site(options.database, options.keep) as variables:
        enter(variables)
        measure(options.scale, options.rounds)


if __name__ == "__main__":
    main()
