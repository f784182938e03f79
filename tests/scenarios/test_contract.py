"""The contract, in the same words on every backend."""

from collections import Counter

import pytest
from lab_base.daemons import wait_for

from budgets import ledger
from budgets.accounts import assign_account
from budgets.quarters import Quarter
from scheduler_bridge.models import Run
from scheduler_bridge.state.policy import policy_of
from tests.builders import card_hours
from tests.scenarios.rigs import Slurm


def test_projects_funded_three_to_one_get_three_to_one_and_idle_cards_are_lent(rig):
    rig.connect(alder=3000, birch=1000)
    with rig.all_at_once():
        for account in [rig.birch] * 45 + [rig.alder] * 60:  # First come, first served would give birch all.
            # On the real clock a run must outlast a cycle, as real ones do, even on a busy machine.
            rig.submit(account, ticks=5 if isinstance(rig, Slurm) else 2)
    rig.cycle_until(lambda: Run.objects.count() >= 56, "56 runs")
    first = Counter(Run.objects.order_by("start_s", "pk").values_list("job__account__name", flat=True)[:56])
    print("the first 56 runs:", dict(first))
    assert 2.2 <= first[rig.alder] / first[rig.birch] <= 4.1

    rig.cancel_all()
    jobs = [rig.submit(rig.birch) for _ in range(9)]
    rig.cycle_until(lambda: sum(map(rig.is_running, jobs)) == 8, "birch to fill the cluster")
    rig.cancel_all()


def test_a_large_job_among_small_ones_starts_when_their_protection_ends(rig):
    rig.connect(alder=3000, birch=1000)
    with rig.all_at_once():  # Their ends are staggered, so the cluster never empties by itself.
        small = [rig.submit(rig.birch, ticks=4 + 5 * number % 11, protection=10) for number in range(56)]
    rig.cycle_until(lambda: Run.objects.count() >= 8, "the small jobs")
    large = rig.submit(rig.alder, gpus=8)
    rig.cycle_until(lambda: rig.runs_of(large), "the large job")

    (run,) = rig.runs_of(large)
    others = [each for job in small for each in rig.runs_of(job)]
    waited_ticks = (run.start_s - rig.stored(large).submit_s) / rig.tick_s
    print("it waited", waited_ticks, "ticks, behind", len(others), "runs")
    assert run.is_funded and waited_ticks <= 25  # Protection, grace and a few cycles. The small jobs last over 60.
    assert any(not each.is_funded for each in others), "The kept cards stood idle."
    for each in others:
        assert not (each.is_funded and each.stop_cause) or each.end_s >= each.funded_since_s + 10 * rig.tick_s
    rig.cancel_all()


def test_a_funded_job_displaces_an_unfunded_one_at_once(rig):
    rig.connect()
    victim = rig.submit(rig.alder, gpus=8, unfunded=True)
    rig.cycle_until(lambda: rig.is_running(victim), "the victim")
    funded = rig.submit(rig.birch)
    rig.cycle_until(lambda: rig.is_running(funded) and rig.stored(victim).state == "waiting", "the funded job")
    (run,) = rig.runs_of(victim)
    assert run.end_s - run.start_s < rig.default_protection_s / 4
    assert rig.used_s(rig.alder) == 0


def test_a_funded_run_is_displaced_only_after_its_protection_and_resumes(rig):
    rig.connect()
    victim = rig.submit(rig.birch, gpus=8, protection=8, checkpoints=True)
    rig.cycle_until(lambda: rig.is_running(victim), "the victim")
    claimant = rig.submit(rig.alder, gpus=4, ticks=1)

    rig.cycle_until(lambda: len(rig.runs_of(victim)) == 2 and rig.is_running(victim), "the victim to resume")
    first, warning = rig.runs_of(victim)[0], rig.cluster.changes.get(kind="preempt")
    print("warned after", warning.at_s - first.start_s, "s, requeued after", first.end_s - first.start_s, "s")
    assert (warning.job, warning.status, first.stopped_for) == (rig.stored(victim), "done", rig.stored(claimant))
    assert warning.at_s >= first.start_s + 8 * rig.tick_s
    assert first.end_s >= first.stop_deadline_s >= first.start_s + 8 * rig.tick_s + policy_of(rig.cluster).grace_s
    assert first.state in ("preempted", "requeued")
    rig.assert_resumed(victim)
    rig.cancel_all()


def test_a_budget_runs_out_and_a_transfer_funds_it_again(rig):
    rig.connect(alder=0.01 * rig.tick_s)  # 36 card-ticks.
    running = rig.submit(rig.alder, gpus=8, protection=7)
    rig.cycle_until(lambda: rig.is_running(running), "the first job")
    waiting = rig.submit(rig.alder, gpus=8)
    rig.cycle()
    assert rig.waits_unfunded(waiting)

    rig.cycle_until(lambda: not rig.runs_of(running)[0].is_funded, "the run to turn free")
    (run,) = rig.runs_of(running)
    paid_s = run.funding[-1][0] - run.start_s
    assert paid_s >= 7 * rig.tick_s

    rival = rig.submit(rig.birch, gpus=8)
    rig.cycle_until(lambda: rig.is_running(rival) and rig.stored(running).state == "waiting", "the requeue")
    rig.cycle()
    assert rig.waits_unfunded(running)
    assert rig.used_s(rig.alder) == 8 * paid_s

    source, target = rig.project(rig.birch), rig.project(rig.alder)
    ledger.transfer(
        actor=None, source=source, target=target, quarter=Quarter.current(), gpu_seconds=500 * 3600, reason="Test"
    )
    rig.cycle()
    assert not rig.waits_unfunded(running) and not rig.waits_unfunded(waiting)


@pytest.mark.kubernetes
@pytest.mark.slurm
def test_a_project_on_slurm_and_kubernetes_draws_on_one_balance(bench, kube):
    """On the real clock. What it uses on Slurm leaves its next Kubernetes job unfunded."""
    slurm, namespace = Slurm(bench), kube.add_namespace(f"also-{bench.alder}")
    kube.add_nodes(1)
    kube.connect(policy={"default_min_runtime_s": 1})
    slurm.connect(alder=0.02)  # 72 GPU-seconds.
    assign_account(actor=None, account=namespace, project=slurm.project(slurm.alder))
    kube.start(namespace, "first", 1)
    kube.finish("first")
    kube.cycle()
    on_kubernetes_s = slurm.used_s(slurm.alder)
    assert 0 < on_kubernetes_s == round(card_hours()[namespace] * 3600) < 72

    job = slurm.submit(slurm.alder, gpus=8, ticks=9)
    wait_for(lambda: bench.field(job, "State") == "COMPLETED", "the Slurm job")
    slurm.cancel_all()
    assert slurm.used_s(slurm.alder) == on_kubernetes_s + bench.accounted_card_seconds()[slurm.alder]
    kube.start(namespace, "second", 1)
    assert not kube.runs_of("second")[0].is_funded
