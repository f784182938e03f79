"""How long ten hardware options take on a quarter of 100,000 jobs. Run: python -m benchmarks.buy_or_rent [--jobs N]

It imports the generated quarter of `engine_speed` as history, and times `compare_hardware` as a user would run it.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter

from benchmarks.engine_speed import busy_quarter
from benchmarks.site import MANAGE, add_site_options, new_site
from engine.tree import GPU_HOUR
from engine.units import CARD, DAY_S

PERIOD, EARLIER_BY_S = "2025Q3", 365 * DAY_S  # History must lie in the past.
TARGET_S = 180


def gpufolio(variables: dict[str, str], *words: object) -> str:
    command = [sys.executable, str(MANAGE), *map(str, words)]
    return subprocess.run(command, env=os.environ | variables, check=True, stdout=subprocess.PIPE, text=True).stdout


def import_quarter(variables: dict[str, str], jobs: int) -> None:
    scenario = busy_quarter(jobs)

    def load(kind: str, header: str, rows: Iterable[Sequence[object]], *options: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{kind}.csv")
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([header.split(), *rows])
            gpufolio(variables, f"import_{kind}", path, *options)

    def time(at_s: int) -> str:
        return datetime.fromtimestamp(at_s - EARLIER_BY_S, UTC).isoformat()

    budgets = [(f"Lab/P{n % 5}/{g.project_id}", PERIOD, g.amount // GPU_HOUR) for n, g in enumerate(scenario.grants)]
    load("budgets", "path period gpu_hours", budgets)
    load("nodes", "node gpus model", [(node.id, node.cards, "A100") for node in scenario.nodes], "--cluster=main")
    load("rates", "model from weight price speed", [("A100", PERIOD, 1, 1.3, 1), ("H100", PERIOD, 2, 2.6, 2.2)])
    rows = (
        (job.id, job.project_id, job.user, job.job_class, job.request.parts // CARD, *map(time, times_s))
        for job, duration_s in ((trace.job, trace.duration_s) for trace in scenario.jobs)
        for times_s in [(job.submit_s, job.submit_s, job.submit_s + duration_s)]
    )
    load("jobs", "job account user class gpus submit start end", rows, "--cluster=main")


def ten_options(cards: int) -> list[str]:
    quarter = max(8, cards // 32 * 8)
    return [
        *(f"buy {n * quarter} A100" for n in (1, 2, 4, 8)),
        *(f"buy {n * quarter} H100" for n in (1, 2, 4)),
        f"retire {2 * quarter} A100 and buy {2 * quarter} H100",
        *(f"rent {n * quarter} H100 price=4.2" for n in (2, 4)),
    ]


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=100_000)
    add_site_options(parser)
    asked = parser.parse_args()
    is_kept = asked.keep and asked.keep.exists()
    with new_site(asked.database, asked.keep) as variables:
        if not is_kept:
            import_quarter(variables, asked.jobs)
        options = [f"--option={option}" for option in ten_options(asked.jobs // 100)]
        began_s, cpu_before_s = perf_counter(), children_cpu_s()
        words = ["compare_hardware", "--cluster=main", f"--period={PERIOD}", "--format=json", *options]
        result = json.loads(gpufolio(variables, *words))
        wall_s, cpu_s = perf_counter() - began_s, children_cpu_s() - cpu_before_s
    for row in result["options"]:
        print(f"{row['option']:40} {row['completed_jobs']:8,} jobs done, p90 wait {row['p90_wait_s'] / 3600:7,.1f} h")
    print(
        f"{len(options)} options and today's hardware, {result['jobs']:,} jobs on {result['cards']:,} cards: "
        f"{wall_s:.0f} s on {os.cpu_count()} cores, {cpu_s:.0f} s of CPU. The target is {TARGET_S} s on two."
    )


if __name__ == "__main__":
    main()
