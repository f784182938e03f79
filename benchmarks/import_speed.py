"""Imports a generated sacct export, beside pandas reading it and writing it to SQLite.

python -m benchmarks.import_speed [--rows N] [--database-url URL]
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

MANAGE = Path(__file__).resolve().parent.parent / "manage.py"
PANDAS = """
import sqlite3, sys, pandas
with sqlite3.connect(sys.argv[2]) as database:
    pandas.read_csv(sys.argv[1], sep="|").to_sql("jobs", database, index=False)
"""


def write_export(path: Path, rows: int) -> None:
    """A year of jobs from 600 users in 200 accounts, on 400 nodes."""
    draw, first = random.Random(0), datetime.fromisoformat("2025-01-01")
    with path.open("w") as file:
        file.write("JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES|NodeList|JobName\n")
        for number in range(rows):
            user, gpus = int(600 * draw.random() ** 2), draw.choice((1, 1, 2, 4, 8))
            submit = first + timedelta(seconds=number * 365 * 86_400 // rows)
            start = submit + timedelta(seconds=draw.randrange(3_600))
            end = start + timedelta(seconds=int(draw.lognormvariate(8, 1.5)) % 500_000)
            times = "|".join(moment.isoformat() for moment in (submit, start, end))
            tres = f"cpu={8 * gpus},gres/gpu={gpus},gres/gpu:{'h100' if user % 3 else 'a100'}={gpus},node=1"
            node = f"n{draw.randrange(400):03}"
            file.write(f"{number + 1}|u{user}|a{user % 200}|gpu|COMPLETED|{times}|{tres}|{node}|train-{number}\n")


def measure(label: str, command: list[str], variables: dict[str, str]) -> float:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], env=os.environ | variables, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed.")
    wall_s = time.perf_counter() - began
    print(f"{label}: {wall_s:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB")
    return wall_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--database-url", default="", help="Of an empty PostgreSQL database. Default: SQLite.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        export = Path(home) / "sacct.txt"
        write_export(export, options.rows)
        variables = {"GPUFOLIO_HOME": home, "GPUFOLIO_DATABASE_URL": options.database_url}
        subprocess.run([sys.executable, MANAGE, "migrate", "-v0"], env=os.environ | variables, check=True)
        baseline_s = measure("pandas", ["-c", PANDAS, str(export), f"{home}/pandas.sqlite3"], {})
        ours_s = measure("gpufolio", [str(MANAGE), "import_jobs", str(export), "--cluster", "main"], variables)
        print(f"{options.rows:,} rows: {ours_s / baseline_s:.1f} times pandas")


if __name__ == "__main__":
    main()
