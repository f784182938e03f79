"""Connecting a real Slurm, through its commands and through slurmrestd."""

import json
from dataclasses import replace

import pytest
from lab_base import safety
from lab_base.daemons import wait_for

from engine.units import CARD
from scheduler_bridge.backends.slurm.notes import Notes
from scheduler_bridge.backends.slurm.reading.survey import survey
from scheduler_bridge.backends.slurm.reading.whole import reading_of
from scheduler_bridge.models import Run

pytestmark = pytest.mark.slurm
NODES = {"n1": "gpu:h100:4,shard:8", "n2": "gpu:h200:2,gpu:h200_3g.71gb:2"}


def test_the_lab_is_unprivileged_and_on_loopback(slurm_lab):
    for daemon in slurm_lab.daemons.values():
        with open(f"/proc/{daemon.pid}/status") as status:
            assert "0" not in next(line for line in status if line.startswith("Uid:")).split()
    assert len(slurm_lab.listeners()) >= 5
    safety.check_listeners(slurm_lab.listeners())


def test_one_command_connects_and_the_doctor_finds_no_fault(bench, gpufolio):
    said = gpufolio("connect", "lab", "--slurm-conf", bench.lab.conf, "--accept-budgets").stdout
    assert all(words in said for words in ("4 × h100, 2 × h200", "2 × h200 3g.71gb", f"lab/{bench.alder}"))
    rows = json.loads(gpufolio("doctor", "--format=json").stdout)
    assert {row["check"]: row["status"] for row in rows if row["status"] != "ok"} == {"Submit hook": "advice"}


def test_slices_and_shards_are_listed_apart_and_cost_their_share(bench):
    bench.connect()
    sliced = bench.submit(bench.alder, gpus="h200_3g.71gb:1")
    shared = bench.lab.run(
        "sbatch", "--parsable", f"-A{bench.alder}", "--gres=shard:1", "--wrap=exec sleep 600"
    ).strip()
    bench.cycle_until(lambda: Run.objects.filter(end_s=None).count() == 2, "both runs")
    assert dict(Run.objects.values_list("job__job_id", "parts")) == {sliced: CARD * 3 // 7, shared: CARD // 2}
    assert list(bench.cluster.nodes.values_list("gpus", "slices", "shards", "domain")) == [
        (4, {}, 8, "rack1"),
        (2, {"3g.71gb": 2}, 0, "rack1"),
    ]


def test_slurmrestd_and_the_commands_give_the_same_reading(bench):
    bench.connect(mode="observe")
    requeued = bench.submit(bench.alder, "--job-name=a|b\nc", "--comment=gpufolio min-runtime=1h", gpus="h100:2")
    bench.submit(bench.birch, "--array=0-5%1", gpus="h200:1")
    bench.lab.run(
        "sbatch", "--hold", f"-A{bench.alder}", "--gpus=1", ":", f"-A{bench.alder}", "--gpus=2", "checkpoint.sh"
    )
    wait_for(lambda: bench.runs(requeued) and bench.count(bench.birch, "running"), "the jobs")
    bench.lab.run("scontrol", "requeuehold", requeued)
    commands = bench.connection()
    rest = replace(commands, rest_url=bench.lab.rest_url, token_file=str(bench.lab.token_file))

    def read(connection):
        reading = reading_of(survey(connection, bench.cluster.seen_s), Notes(), connection.qoses)
        jobs = [
            replace(job, seen_until_s=None, spots=(), needs=job.needs and replace(job.needs, scheduler_reason=""))
            for job in reading.jobs
            if job.account in (bench.alder, bench.birch)
        ]
        return sorted(jobs, key=lambda job: (job.job_id, job.submit_s)), reading.nodes

    wait_for(lambda: bench.field(requeued, "State") == "PENDING" and len(read(commands)[0]) == 6, "accounting")

    def while_nothing_changes():
        before, through_rest, after = read(commands), read(rest), read(commands)
        return before == after and (through_rest, after)

    through_rest, through_commands = wait_for(while_nothing_changes, "a quiet moment")
    assert through_rest == through_commands
    assert {job.state for job in through_rest[0] if job.job_id == requeued} == {"requeued", "waiting"}
    alone = survey(replace(rest, commands=False), None)
    assert (alone.name, alone.accounts[bench.alder].share) == ("lab", "1")
