"""Budgets for a model on each real scheduler, judged by what the scheduler itself shows.

Every job runs until it is stopped, so each test waits for a state that lasts, however slow the machine is.
"""

from collections import Counter

import pytest
from lab_base.daemons import wait_for

from budgets.member_caps import set_member_cap
from budgets.models import Membership, Role
from budgets.tree import configure_node
from people.models import User
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.models import Run
from tests.scheduler_bridge.backends.kubernetes import objects

NODES = {"n1": "gpu:a100:4", "n2": "gpu:h100:4"}
MODELS = {"n1": "a100", "n2": "h100"}
SHORT_PROTECTION = {"default_min_runtime_s": 1, "grace_s": 1}


def opposite_budgets_divide_each_model(bench, submit, held, cycle):
    """Birch fills the cluster, and then alder asks for all of it. In all, their budgets are equal."""
    bench.fund_models(bench.alder, h100=3000, a100=1000)
    bench.fund_models(bench.birch, h100=1000, a100=3000)
    cycle()
    full = {(bench.birch, "h100"): 4, (bench.birch, "a100"): 4}
    owed = {(bench.alder, "h100"): 3, (bench.alder, "a100"): 1, (bench.birch, "h100"): 1, (bench.birch, "a100"): 3}
    for account, expected in [(bench.birch, full), (bench.alder, owed)]:
        for model in MODELS.values():
            for _ in range(4):
                submit(account, model)
        wait_for(lambda expected=expected: cycle() and held() == expected, f"the cards to be held as {expected}")
    for _ in range(2):
        cycle()
    assert held() == owed and bench.rule("Budgets for a model")["status"] == "enforced"


@pytest.mark.slurm
def test_opposite_budgets_on_slurm(bench):
    def held():
        rows = bench.lab.run("squeue", "-h", "--states=RUNNING", "-o", "%a %N").splitlines()
        return Counter((account, MODELS[node]) for account, node in map(str.split, rows))

    bench.connect(alder=0, birch=0, policy=SHORT_PROTECTION)
    opposite_budgets_divide_each_model(
        bench, lambda account, m: bench.submit(account, gpus=f"{m}:1"), held, bench.cycle
    )


@pytest.mark.kubernetes
def test_opposite_budgets_on_kubernetes(kube, site_clock):
    submitted = []

    def submit(account, model):
        submitted.append(name := f"job-{len(submitted)}")
        kube.submit(account, name, nodeSelector=objects.nvidia(model))

    def held():
        pods = kube.api.items(f"{names.PODS}?fieldSelector=status.phase=Running")
        return Counter((pod["metadata"]["namespace"], MODELS[pod["spec"]["nodeName"]]) for pod in pods)

    for name, model in MODELS.items():
        kube.lab.nodes.add(name, {objects.GPU: 4}, objects.nvidia(model))
    kube.connect(alder=0, birch=0, policy=SHORT_PROTECTION)
    opposite_budgets_divide_each_model(kube, submit, held, lambda: site_clock.advance(1) or kube.cycle())


@pytest.mark.slurm
def test_what_slurm_starts_with_nothing_to_pay_is_free_and_under_stop_is_put_back(bench):
    def excluded(job):
        return bench.lab.run("squeue", "-h", f"--jobs={job}", "-o", "%x").strip()

    bench.connect(alder=0)
    bench.fund_models(bench.alder, h100=1000)
    for account in (bench.alder, bench.birch):
        configure_node(actor=None, node=bench.project(account), when_spent="stop")
    bench.cycle()
    paid = bench.submit(bench.alder, gpus="h100:4")
    bench.cycle_until(Run.objects.filter(job__job_id=paid).exists, "the job that is paid for")
    member = User.objects.create(username="ann")
    bench.cluster.users.filter(name=bench.user).update(login=member)
    Membership.objects.create(user=member, node=bench.project(bench.birch), role=Role.MEMBER)
    set_member_cap(actor=None, project=bench.project(bench.birch), user=member, percent=0)
    bench.cycle()

    any_model, capped = (bench.submit(account, "--begin=now+2") for account in (bench.alder, bench.birch))
    wait_for(lambda: bench.runs(any_model) and bench.runs(capped), "Slurm to start them between two cycles")
    bench.cycle_until(
        lambda: excluded(any_model) == "n1" and "their cap" in bench.field(capped, "admin_comment"),
        "both to wait again",
    )
    assert [bench.runs(job) for job in (paid, any_model, capped)] == [True, False, False]
    runs = Run.objects.filter(job__job_id__in=[paid, any_model, capped])
    assert {(run.job.job_id, run.is_funded) for run in runs} == {(paid, True), (any_model, False), (capped, False)}
