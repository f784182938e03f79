"""Imports a generated sacct export, and then the same again, beside pandas reading it and writing it to SQLite.

python -m benchmarks.import_speed [--database postgresql] [--rows N ...] [--shape plain|varied|steps]

Memory is the importer's peak, plus the peak of all PostgreSQL's processes with what they share counted once.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from benchmarks.sacct_exports import SHAPES, write_export
from benchmarks.site import MANAGE, new_site

PANDAS = """
import sqlite3, sys, pandas
with sqlite3.connect(sys.argv[2]) as database:
    pandas.read_csv(sys.argv[1], sep="|").to_sql("jobs", database, index=False)
"""


def postmaster_of(url: str) -> str:
    import psycopg

    with psycopg.connect(url) as database:
        [(pid_file,)] = database.execute("SELECT pg_read_file('postmaster.pid')")
    return pid_file.split()[0]


def server_kib(postmaster: str) -> int:
    total = 0
    for pid in (postmaster, *Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()):
        with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            sizes = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in sizes if line.startswith("Pss:"))
    return total


def measure(command: list[str], variables: dict[str, str]) -> tuple[float, str]:
    """The wall time, and all the figures in words."""
    postmaster = postmaster_of(url) if (url := variables.get("GPUFOLIO_DATABASE_URL")) else ""
    began, server_peak_kib = time.perf_counter(), 0
    process = subprocess.Popen([sys.executable, *command], env=os.environ | variables, stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as thread:
        ending = thread.submit(os.wait4, process.pid, 0)
        while postmaster and wait([ending], timeout=0.5).not_done:
            server_peak_kib = max(server_peak_kib, server_kib(postmaster))
        _, status, usage = ending.result()
    wall_s = time.perf_counter() - began
    if status:
        raise SystemExit("The measured command failed.")
    cpu_s, peak_mb = usage.ru_utime + usage.ru_stime, (usage.ru_maxrss + server_peak_kib) * 1024 / 1e6
    return wall_s, f"{wall_s:.1f} s, {cpu_s:.1f} s of Python's CPU, {peak_mb:.0f} MB"


def compare(database: str, rows: int, shape: str) -> None:
    with new_site(database) as variables:
        folder = Path(variables["GPUFOLIO_HOME"])
        export = folder / "sacct.txt"
        write_export(export, rows, shape)
        print(f"{rows:,} rows, {shape}, into {database}")
        baseline_s, figures = measure(["-c", PANDAS, str(export), str(folder / "pandas.sqlite3")], {})
        print(f"  pandas: {figures}", flush=True)
        for label in ("import", "the same again"):
            ours_s, figures = measure([str(MANAGE), "import_jobs", str(export), "--cluster", "main"], variables)
            print(f"  {label}: {figures}, {ours_s / baseline_s:.1f} times pandas", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--shape", choices=SHAPES, default="plain")
    options = parser.parse_args()
    for rows in options.rows:
        compare(options.database, rows, options.shape)


if __name__ == "__main__":
    main()
