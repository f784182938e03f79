"""How long `why` and its remedies take on a large cluster, and what a crowd that asks does to the rest of the site.

python -m benchmarks.why [--database postgresql] [--scale 0.1] [--keep FOLDER]

A real site serves a lab of 10,000 GPUs with 10,000 jobs waiting, and runs the loop of a simulated cluster beside it.
On PostgreSQL the loop and the futures are Celery's. It exits with 1 if a target is missed.
"""

import argparse
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import median
from urllib.request import Request, urlopen

from benchmarks.crowd import CYCLE_S, serving, watch_cycles
from benchmarks.site import add_site_options, enter, new_site

WAITING, PEOPLE, CROWD_S, FUTURES_S = 10_000, 100, 20, 600
PAGES = ("/budgets/", "/jobs/", "/api/v1/balances/")
Headers = dict[str, str]


def timed(url: str, headers: Headers) -> float:
    began = time.monotonic()
    with urlopen(Request(url, headers=headers), timeout=120) as response:
        response.read()
    return time.monotonic() - began


def crowd(urls: list[str], people: list[Headers]) -> list[float]:
    """Each asks again as soon as the answer is there."""
    until = time.monotonic() + CROWD_S

    def ask(number: int) -> list[float]:
        draw, times = Random(number), []
        while time.monotonic() < until:
            times.append(timed(draw.choice(urls), people[number]))
        return times

    with ThreadPoolExecutor(len(people)) as pool:
        return [seconds for times in pool.map(ask, range(len(people))) for seconds in times]


def page_times(url: str, headers: Headers, seconds: float) -> dict[str, float]:
    times: dict[str, list[float]] = {page: [] for page in PAGES}
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        for page in PAGES:
            times[page].append(timed(url + page, headers))
    return {page: median(its) for page, its in times.items()}


def make_people() -> list[Headers]:
    """Each may see every job, which makes the most work of naming those ahead."""
    from budgets.models import Membership, TreeNode
    from people.models import User
    from people.tokens import issue_token

    root, people = TreeNode.objects.get(path="Lab"), []
    for number in range(PEOPLE):
        user = User.objects.get_or_create(username=f"asker-{number}")[0]
        Membership.objects.get_or_create(user=user, node=root, role="owner")
        people.append({"Authorization": f"Bearer {issue_token(user=user, name='why', scope='read', days=1)}"})
    return people


def wait_for_futures(cluster_key: int) -> None:
    from scheduler_bridge.models import Futures, Job
    from scheduler_bridge.state.starts import starts_of

    began = time.monotonic()
    while not Futures.objects.filter(cluster=cluster_key).exclude(as_of_s=None).exists():
        if time.monotonic() - began > FUTURES_S:
            raise SystemExit("The futures never came.")
        time.sleep(1)
    starts = starts_of(Job.objects.filter(cluster=cluster_key, state="waiting")).values()
    ahead_s = min(start.horizon_s for start in starts) - (Futures.objects.get(cluster=cluster_key).as_of_s or 0)
    print(
        f"The futures came after {time.monotonic() - began:.0f} s, and look {ahead_s / 3600:.0f} h ahead. "
        f"{sum(bool(start.likely_s) for start in starts):,} of {len(starts):,} jobs likely start by then.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_site_options(parser)
    parser.add_argument("--scale", type=float, default=1)
    options, missed = parser.parse_args(), []

    def row(name: str, value: float, target: float, unit: str) -> None:
        print(f"| {name} | {value:.3g}{unit} | {target:g}{unit} |", flush=True)
        missed.append(value > target)

    with new_site(options.database, options.keep) as site:
        enter(site)
        from benchmarks.large_lab import large_lab
        from common import clock
        from people.models import User
        from scheduler_bridge.models import Cluster
        from tests.builders import signed_in
        from tests.scheduler_bridge.control.simulated import simulated_cluster

        lab = large_lab(options.scale, runs=50_000, projects=200, days=6, packed=True, waiting=WAITING)
        clock.use(None)
        looped = Cluster.objects.filter(name="sim").first() or simulated_cluster(nodes=125)
        people, ending = make_people(), threading.Event()
        reader = {"Cookie": f"sessionid={signed_in(User.objects.get(username='lead')).cookies['sessionid'].value}"}
        ids = Random(1).sample(sorted(lab.jobs.filter(state="waiting").values_list("job_id", flat=True)), 100)
        log = Path(site["GPUFOLIO_HOME"], "log")
        with serving(options.database == "postgresql", log) as (url, *_), ThreadPoolExecutor(1) as watcher:
            try:
                whys = [f"{url}/api/v1/why/?cluster=Lab&job={job_id}" for job_id in ids]
                timed(whys[0], people[0])
                while not Cluster.objects.filter(pk=looped.pk, seen_s__gt=time.time() - CYCLE_S).exists():
                    time.sleep(0.5)
                cycles = watcher.submit(watch_cycles, looped, ending)
                wait_for_futures(lab.pk)
                print("| | Measured | Target |\n|---|--:|--:|")
                times = [timed(why, people[0]) for why in whys]
                row("`why`, median", median(times), 0.3, " s")
                row("`why`, longest of 100", max(times), 0.3, " s")
                times = [timed(f"{why}&remedies=true", person) for why, person in zip(whys[:6], people, strict=False)]
                row("Remedies, median", median(times), 3, " s")
                row("Remedies, longest of 6", max(times), 3, " s")
                idle = page_times(url, reader, CROWD_S / 2)
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    asking = pool.submit(crowd, whys, people)
                    time.sleep(3)
                    busy, times = page_times(url, reader, CROWD_S - 5), asking.result()
            finally:
                ending.set()
        for page in PAGES:
            row(f"`{page}` in the crowd ÷ its {1000 * idle[page]:.0f} ms alone", busy[page] / idle[page], 3, "×")
        row("Longest gap between cycles", max(b - a for a, b in pairwise(cycles.result())), CYCLE_S + 1, " s")
        print(
            f"\n{PEOPLE} people got {len(times):,} answers in {CROWD_S} s, each after a median {median(times):.1f} s."
        )
    sys.exit(any(missed))


if __name__ == "__main__":
    main()
