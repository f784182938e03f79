"""The contract, on a real Slurm."""

import re
from collections import Counter

import pytest

from budgets import ledger
from budgets.balances import balances
from budgets.quarters import Quarter
from scheduler_bridge.models import Run
from scripts.slurm_lab.lab import LabError, wait_for
from tests.builders import card_hours

pytestmark = pytest.mark.slurm


def assert_usage_agrees(bench):
    """To the second, once every job has ended."""
    bench.lab.cancel_jobs()

    def charged():
        return +Counter({name: round(card_hours().get(name, 0) * 3600) for name in (bench.alder, bench.birch)})

    bench.cycle_until(
        lambda: not Run.objects.filter(end_s=None) and charged() == bench.accounted_card_seconds(), "sacct"
    )
    print("card-seconds in the portal and in sacct:", dict(charged()))
    assert charged().total() > 0


def transfer(bench, source, target, gpu_seconds):
    source, target = bench.project(source), bench.project(target)
    ledger.transfer(
        actor=None, source=source, target=target, quarter=Quarter.current(), gpu_seconds=gpu_seconds, reason="Test"
    )


def test_projects_funded_three_to_one_get_three_to_one_and_idle_cards_are_lent(bench):
    bench.connect(alder=3000, birch=1000)
    blocker = bench.block_nodes()
    for account in [bench.birch] * 45 + [bench.alder] * 60:  # First come, first served would give birch all.
        bench.submit(account, seconds=2)
    bench.cycle()
    bench.lab.run("scancel", blocker)
    bench.cycle_until(lambda: len(bench.accounted()) >= 56, "56 runs")

    first = Counter(account for account, *_ in sorted(bench.accounted(), key=lambda run: run[1])[:56])
    print("the first 56 runs:", dict(first))
    assert 2.2 <= first[bench.alder] / first[bench.birch] <= 4.1

    bench.lab.cancel_jobs()
    for _ in range(9):
        bench.submit(bench.birch)
    bench.cycle_until(lambda: bench.count(bench.birch, "running") == 8, "birch to fill the cluster")
    assert_usage_agrees(bench)


def test_a_funded_job_displaces_an_unfunded_one_without_the_loop(bench):
    bench.connect()
    victim = bench.submit(bench.alder, "--qos=gpufolio-free", gpus=8, script="checkpoint.sh")
    bench.wait_for_output(victim, "starting at step 0")
    funded = bench.submit(bench.birch, seconds=1)

    wait_for(lambda: bench.output(victim).count("starting") == 2, "the victim to resume")
    assert bench.field(funded, "State") == "COMPLETED"
    saved = re.search(r"saved at step (\d+)", bench.output(victim))[1]
    assert f"starting at step {saved}" in bench.output(victim).partition("saved")[2]
    assert_usage_agrees(bench)
    assert Run.objects.filter(job__job_id=victim).count() == 2
    assert balances(Quarter.current())[bench.project(bench.alder).pk].used == 0


def test_a_funded_run_is_displaced_only_after_its_protection_and_resumes(bench):
    bench.connect()
    victim = bench.submit(bench.birch, "--comment=gpufolio min-runtime=8s checkpoint", gpus=8, script="checkpoint.sh")
    bench.wait_for_output(victim, "starting at step 0")
    claimant = bench.submit(bench.alder, gpus=4, seconds=1)

    bench.cycle_until(lambda: bench.output(victim).count("starting") == 2, "the victim to resume")
    first = Run.objects.filter(job__job_id=victim).earliest("start_s")
    warning = bench.cluster.changes.get(kind="preempt")
    print("warned after", warning.at_s - first.start_s, "s, requeued after", first.end_s - first.start_s, "s")
    assert (warning.job.job_id, warning.status) == (victim, "done")
    assert warning.at_s >= first.start_s + 8
    assert first.end_s >= first.stop_deadline_s >= first.start_s + 8 + 2
    assert (first.state, first.stopped_for.job_id) == ("requeued", claimant)
    saved = int(re.search(r"saved at step (\d+)", bench.output(victim))[1])
    assert saved > 0 and f"starting at step {saved}" in bench.output(victim)
    assert_usage_agrees(bench)


def test_a_budget_runs_out_and_a_transfer_funds_it_again(bench):
    bench.connect(alder=0.01)  # 36 GPU-seconds.
    running = bench.submit(bench.alder, "--comment=gpufolio min-runtime=7s", gpus=8)
    wait_for(lambda: bench.runs(running), "the first job")
    waiting = bench.submit(bench.alder, gpus=8)
    bench.cycle()
    assert bench.field(waiting, "QOS") == "gpufolio-borrowed"
    assert bench.field(waiting, "admin_comment").startswith("gpufolio: waits unfunded because")

    bench.cycle_until(lambda: not Run.objects.get(job__job_id=running).is_funded, "the run to turn free")
    run = Run.objects.get(job__job_id=running)
    paid_s = run.funding[-1][0] - run.start_s
    assert paid_s >= 7

    rival = bench.submit(bench.birch, gpus=8)
    bench.cycle_until(lambda: bench.runs(rival) and bench.field(running, "QOS") == "gpufolio-borrowed", "the requeue")
    used = balances(Quarter.current())[bench.project(bench.alder).pk].used
    assert used == 8 * paid_s

    transfer(bench, bench.birch, bench.alder, 100 * 3600)
    bench.cycle()
    assert [bench.field(job, "QOS") for job in (running, waiting)] == ["normal", "normal"]
    assert "unfunded" not in bench.field(waiting, "admin_comment")


def test_a_victim_that_dies_of_its_warning_is_requeued_and_one_that_cannot_be_is_ended(bench):
    bench.connect(policy={"default_min_runtime_s": 1})
    fragile = bench.submit(bench.birch, "--comment=gpufolio checkpoint=TERM", gpus=4)
    fixed = bench.submit(bench.birch, "--no-requeue", gpus=4)
    wait_for(lambda: bench.runs(fragile) and bench.runs(fixed), "the victims")
    claimant = bench.submit(bench.alder, "--comment=gpufolio min-runtime=10m", gpus=8)
    bench.cycle_until(lambda: bench.runs(claimant) and bench.field(fragile, "State") == "PENDING", "the claimant")
    assert bench.field(fixed, "State") == "CANCELLED"


def test_the_fast_lane_takes_cards_from_an_unprotected_run_within_its_limits(bench):
    bench.connect()
    for words in (["--gpus=3", "--time=5"], ["--time=16"]):
        with pytest.raises(LabError, match="QOSMax"):
            bench.lab.run("sbatch", f"--account={bench.alder}", "--qos=gpufolio-debug", *words, "--wrap=true")
    protected = bench.submit(bench.birch, gpus=4)
    unprotected = bench.submit(bench.birch, "--comment=gpufolio min-runtime=1s", gpus=4)
    wait_for(lambda: bench.runs(protected) and bench.runs(unprotected), "a full cluster")
    debug, second = (bench.submit(bench.birch, "--qos=gpufolio-debug") for _ in range(2))
    bench.cycle_until(lambda: bench.runs(debug), "the debug job")
    assert [bench.field(job, "State") for job in (protected, second)] == ["RUNNING", "PENDING"]
    assert Run.objects.get(job__job_id=unprotected).stop_cause == "lane"


def test_a_sick_node_is_drained_and_only_that_drain_is_lifted(bench):
    def drained():
        return sorted(bench.lab.run("sinfo", "-hN", "--states=drain", "--format=%N %E").splitlines())

    bench.connect(policy={"cordon_cap": 1})
    bench.lab.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=new fans")
    bench.lab.run("scontrol", "update", "NodeName=n1,n2", "Comment=gpufolio sick=2")
    bench.cycle()
    assert drained() == ["n1 gpufolio: sick", "n2 new fans"]
    bench.lab.run("scontrol", "update", "NodeName=n1,n2", "Comment=")
    bench.cycle()
    assert drained() == ["n2 new fans"]
    bench.lab.run("scontrol", "update", "NodeName=n2", "State=RESUME")
