"""The manual's exports from a real Slurm. What users write, and what accounting fails to record, changes no charge."""

import html
import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import product

import pytest
from lab_base.daemons import wait_for

from engine.units import DAY_S
from importing.job_rows import read_jobs
from scheduler_bridge.records import JobState
from tabular import Source
from tests.builders import card_hours
from tests.conftest import ROOT

pytestmark = pytest.mark.slurm

FORGED = "x\n\n999|victim|someone|COMPLETED|1790000000|1790000000|1790360000|360000|0|60|gpu|n1||gres/gpu=4|x"


def export_command(page):
    command = re.search(r"TZ=UTC SLURM_TIME_FORMAT=%s sacct .*?> jobs\.txt", html.unescape(page), re.DOTALL)[0]
    return re.sub(r"-S \S+", "-S now-90days", command)


def exported(bench, command):
    bench.lab.run("sh", "-c", command)
    jobs = read_jobs(Source(bench.lab.work / "jobs.txt", "jobs.txt"))
    return {job.job_id: job for job in jobs if job.account in (bench.alder, "victim")}


def test_users_text_forges_nothing_in_an_export_or_live(bench):
    bench.open_partition(False)
    jobs = [bench.submit(bench.alder, f"--{option}={FORGED}") for option in ("job-name", "comment", "wckey")]
    # Slurm refuses or tidies these, and must go on doing so: live reading takes a job's excluded nodes by lines.
    for field, text in product(("ReqNodeList", "ExcNodeList", "Features"), ("n1\tn1", "n1 n1", "n1\n", FORGED)):
        jobs.append(bench.submit(bench.alder))
        bench.lab.run("scontrol", "update", f"JobId={jobs[-1]}", f"{field}={text}", check=False)
    bench.connect(mode="observe")
    assert set(bench.cluster.jobs.filter(account__name=bench.alder).values_list("job_id", flat=True)) == set(jobs)

    pages = (ROOT / "docs/reference/importing.md", ROOT / "templates/uploads/import.html")
    for command in [*(export_command(page.read_text()) for page in pages), "sacct -aXD --json -S now-1day > jobs.txt"]:
        wait_for(lambda command=command: exported(bench, command).keys() >= set(jobs), "accounting")
        found = exported(bench, command)
        assert (found.keys(), found[jobs[0]].name) == (set(jobs), FORGED)


def test_a_runaway_is_charged_for_its_limit_from_a_file_and_not_at_all_live(bench):
    job = bench.submit(bench.alder, "--time=1-0", gpus=8)
    wait_for(lambda: "RUNNING" in bench.lab.run("sacct", "-X", f"--jobs={job}"), "the job's start")
    bench.lab.cancel_jobs()
    wait_for(lambda: "CANCELLED" in bench.lab.run("sacct", "-X", f"--jobs={job}"), "the job's end")
    earlier = ", ".join(f"time_{event} = time_end - {60 * DAY_S}" for event in ("submit", "eligible", "start"))
    lose_end = f"UPDATE lab_job_table SET id_job = 9000, state = 1, {earlier}, time_end = 0 WHERE id_job = {job}"
    bench.lab.run("mariadb", "--no-defaults", "accounting", f"--execute={lose_end}")

    runaway = exported(bench, export_command((ROOT / "docs/reference/importing.md").read_text()))["9000"]
    assert (runaway.state, runaway.end_s) == (JobState.LOST, runaway.start_s + DAY_S), runaway
    bench.connect(mode="observe")
    assert card_hours().get(bench.alder, 0) < 1


def test_the_tutorial_leads_from_an_export_to_a_brief(bench, site_variables, tmp_path):
    bench.add_accounts("vision", "speech")
    for account in ("vision", "speech"):
        bench.submit(account, gpus=4, seconds=3)
    finished = ("sacct", "--allusers", "-X", "--accounts=vision,speech")
    wait_for(lambda: bench.lab.run(*finished).count("COMPLETED") == 2, "both jobs' ends")
    export, *steps = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL | re.MULTILINE)

    bench.lab.run("sh", "-ec", export)
    for name in ("nodes.txt", "jobs.txt"):
        shutil.copy(bench.lab.work / name, tmp_path)
    installed = f'gpufolio() {{ {shlex.join([sys.executable, str(ROOT / "manage.py")])} "$@"; }}\n'
    printed = []
    for step in steps:
        command, variables = ["sh", "-ec", installed + step], os.environ | site_variables
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout)

    usage, _, brief = printed
    assert {"vision", "speech"} <= set(usage.split()), usage
    assert re.match(r"\d{4}Q\d: \d+% of what was owed was delivered", brief), brief
