"""Reading a real Slurm that has reservations, a scavenger partition, CPU-only work and a node that is off."""

from dataclasses import replace

import pytest
from lab_base.daemons import wait_for
from slurm_lab.lab import release

from budgets import ledger
from budgets.quarters import Quarter
from common import clock
from engine.units import CARD, HOUR_S
from scheduler_bridge.backends.slurm.reading.survey import survey
from scheduler_bridge.models import ChangeRecord, Run
from tests.scheduler_bridge.backends.slurm.bench import assert_usage_agrees

pytestmark = pytest.mark.slurm
SITE = "partition_prio"
UNPROTECTED = "--comment=gpufolio min-runtime=1s"


def connect(bench):
    bench.connect(policy={"lane_reserve": 0})


def running(bench, *options, gpus=4, script=None):
    """A run of birch's that the portal has seen for over a second."""
    job = bench.submit(bench.birch, *options, gpus=gpus, script=script)
    runs = Run.objects.filter(job__job_id=job)
    bench.cycle_until(lambda: runs.filter(start_s__lt=clock.now_s() - 1), f"job {job} to run")
    return job


def stopped_by_the_portal():
    return ChangeRecord.objects.filter(kind="preempt").count()


def test_nobody_yields_to_a_job_that_maintenance_stops_and_an_idle_reserved_node_hides_no_claim(bench):
    connect(bench)
    holders = [running(bench, UNPROTECTED) for _ in range(2)]
    too_long = bench.submit(bench.alder, "--time=20:00:00", gpus=4)
    too_large = bench.submit(bench.alder, "--nodes=3", gpus=3)
    bench.cycle()
    reasons = [bench.cluster.jobs.get(job_id=job).reasons[0]["text"] for job in (too_long, too_large)]
    assert [reason.partition(" reserved for ")[2] for reason in reasons] == ['maintenance, team".', 'team".']
    assert stopped_by_the_portal() == 0

    claimant = bench.submit(bench.alder, gpus=4)
    bench.cycle_until(lambda: bench.runs(claimant), "the claimant")
    assert (stopped_by_the_portal(), sum(map(bench.runs, holders))) == (1, 1)
    assert not bench.runs(too_long)


def test_slurm_alone_preempts_a_scavenger_and_nobody_yields_to_one(bench):
    connect(bench)
    scavenger = running(bench, "--partition=scavenger", script="checkpoint.sh")
    holder = running(bench, UNPROTECTED)
    hopeful = bench.submit(bench.alder, "--partition=scavenger", gpus=4)
    bench.cycle()
    assert stopped_by_the_portal() == 0
    bench.lab.run("scancel", hopeful)

    claimant = bench.submit(bench.alder, gpus=4)
    rest = replace(bench.connection(), rest_url=bench.lab.rest_url, token_file=str(bench.lab.token_file))
    warned_s = wait_for(lambda: survey(bench.connection(), None).jobs[scavenger].preempt_s, "Slurm's warning")
    assert survey(rest, None).jobs[scavenger].preempt_s == warned_s
    bench.cycle_until(lambda: bench.runs(claimant), "the claimant")
    assert stopped_by_the_portal() == 0 and bench.runs(holder)
    assert_usage_agrees(bench)


def test_a_resized_job_holds_and_is_charged_for_the_cards_that_it_keeps(bench):
    connect(bench)
    job = running(bench, "--nodes=2", gpus=8)
    bench.lab.run("scontrol", "update", f"JobId={job}", "NumNodes=1")
    runs = Run.objects.filter(job__job_id=job).order_by("start_s")
    bench.cycle_until(lambda: runs.filter(end_s=None, parts=4 * CARD).count() == 1 < runs.count(), "the resize")
    assert bench.cluster.jobs.get(job_id=job).state == "running"

    bench.lab.cancel_jobs()
    bench.cycle_until(lambda: not runs.filter(end_s=None), "its end")
    first, second = runs
    whole = survey(bench.connection(), None).jobs[job]
    assert (first.start_s, first.end_s, second.end_s) == (whole.start_s, second.start_s, whole.end_s)
    assert (first.parts, second.parts) == (8 * CARD, 4 * CARD)


def test_a_job_with_a_list_of_qoses_borrows_and_gets_its_list_back(bench):
    # Earlier releases take one QOS, and show that nothing changes for it.
    asked = "normal,high" if release() >= (24, 11) else "high"
    bench.connect(alder=0)
    job = bench.submit(bench.alder, f"--qos={asked}", "--begin=now+1hour")
    bench.cycle()
    assert bench.field(job, "QOS") == "gpufolio-borrowed"
    project = bench.project(bench.alder)
    ledger.adjust(actor=None, node=project, quarter=Quarter.current(), gpu_seconds=100 * HOUR_S, reason="Test")
    assert [record.status for record in bench.cycle().tried if record.kind == "funding"] == ["done"]
    assert bench.field(job, "QOS") == asked


def test_a_cloud_node_counts_only_once_it_is_wanted_and_work_without_gpus_never_does(bench):
    def healthy_cards():
        return sum(node.healthy_parts for node in bench.cluster.nodes.all()) // CARD

    connect(bench)
    assert healthy_cards() == 12
    plain = bench.lab.run("sbatch", "--parsable", "--account=chem", "-pcpu", "--wrap=exec sleep 600").strip()
    job = running(bench, "--partition=cloud")
    given_s = Run.objects.get(job__job_id=job).start_s
    assert (bench.field(job, "State"), healthy_cards()) == ("CONFIGURING", 16)
    assert bench.runs(plain) and not bench.cluster.jobs.filter(job_id=plain)
    assert not bench.cluster.nodes.filter(name="c1")

    bench.lab.power_up("cloud1")
    wait_for(lambda: bench.runs(job), "the node to boot")
    runs = Run.objects.filter(job__job_id=job)
    bench.cycle_until(lambda: given_s < runs.get().start_s < clock.now_s(), "its start to move")
    assert_usage_agrees(bench)
