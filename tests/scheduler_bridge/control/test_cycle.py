import json
from datetime import date

import pytest

from budgets import ledger
from budgets.accounts import assign_account
from budgets.balances import balances
from budgets.models import Entry
from budgets.planning.models import Exemption
from budgets.tree import configure_node
from common import clock
from common.errors import NotAllowed, Refused
from people.events.models import Endpoint
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control import switches
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import ProjectShare, Run
from tests.builders import HOUR, Q4, card_hours, load_budgets
from tests.scheduler_bridge.control.simulated import inside, run_for, simulated_cluster, states, submit


def used_hours(project):
    return balances(Q4)[project.pk].used / HOUR


def test_a_job_starts_runs_and_is_charged_once(lab, site_clock):
    cluster = simulated_cluster()
    job = submit(cluster, "alder", gpus=4, hours=2)
    run_cycle(cluster)
    assert states(cluster) == {job: "running"}
    run_for(cluster, site_clock, 3 * HOUR)
    assert states(cluster) == {job: "completed"}
    assert used_hours(lab.alder) == 8
    assert [(c.status, c.reason) for c in cluster.changes.all()] == [("done", "It was next in line.")]


@pytest.mark.parametrize(("mode", "advised"), [("observe", 0), ("advise", 1)])
def test_observe_and_advise_write_nothing(lab, mode, advised):
    cluster = simulated_cluster(mode=mode)
    job = submit(cluster, "alder")
    before = inside(cluster)
    run_cycle(cluster)
    assert inside(cluster) == before
    assert states(cluster) == {job: "waiting"}
    assert not cluster.changes.exists()
    assert len(cluster.control.advice) == advised
    assert {rule["status"] for rule in cluster.control.rules} == {"not enforced"}


def test_advice_to_preempt_is_repeated_and_not_remembered_as_done(lab, site_clock):
    cluster = simulated_cluster()
    submit(cluster, "alder", needs={"wants_unfunded": True})
    run_cycle(cluster)
    switches.set_mode(actor=lab.admin, cluster=cluster, mode="advise")
    submit(cluster, "birch")
    for _ in range(2):
        site_clock.advance(30)
        assert [change.kind for change in run_cycle(cluster).advice] == ["preempt"]


def test_protection_counts_from_when_a_runs_work_began(lab, site_clock):
    cluster = simulated_cluster(policy={"default_min_runtime_s": HOUR})
    submit(cluster, "alder", hours=9, needs={"begun_s": clock.now_s() + 600})
    run_cycle(cluster)
    submit(cluster, "birch")
    site_clock.advance(HOUR + 540)
    assert not run_cycle(cluster).tried
    site_clock.advance(60)
    assert [change.kind for change in run_cycle(cluster).tried] == ["preempt"]


def test_unfunded_work_is_free_and_yields_after_its_grace(lab, site_clock):
    webhook = Endpoint.objects.create(topics=["job"])
    cluster = simulated_cluster()
    old = submit(cluster, "alder", user="member", needs={"wants_unfunded": True})
    run_cycle(cluster)
    site_clock.advance(HOUR)
    new = submit(cluster, "birch")
    run_cycle(cluster)
    run_for(cluster, site_clock, 180, step=30)
    assert states(cluster) == {old: "waiting", new: "running"}
    run = Run.objects.get(job__job_id=old)
    assert (run.state, run.stop_cause, run.stopped_for.job_id) == ("preempted", "unfunded", new)
    assert run.end_s - run.start_s == HOUR + 120
    assert cluster.changes.filter(kind="preempt").count() == 1
    assert used_hours(lab.alder) == 0 < card_hours()["alder"]
    assert "was preempted" in lab.member.notices.get().text
    event = json.loads(webhook.events.get().body)
    assert (event["type"], event["data"]["job"], event["data"]["cause"]) == ("job.preempted", old, "unfunded")


def test_funded_work_is_safe_until_its_protection_ends(lab, site_clock):
    cluster = simulated_cluster()
    old = submit(cluster, "alder")
    run_cycle(cluster)
    new = submit(cluster, "birch")
    run_for(cluster, site_clock, 7 * HOUR)
    assert states(cluster) == {old: "running", new: "waiting"}
    assert cluster.jobs.get(job_id=new).reasons[0]["code"] == "higher_priority"
    run_for(cluster, site_clock, 2 * HOUR, step=300)
    assert states(cluster) == {old: "waiting", new: "running"}


def test_a_spent_budget_turns_a_run_free_and_a_transfer_funds_it_again(lab, site_clock):
    load_budgets("Lab/Vision/alder,2026Q4,16")
    cluster = simulated_cluster()
    submit(cluster, "alder", min_runtime_s=3 * HOUR)
    run_cycle(cluster)
    run_for(cluster, site_clock, 6 * HOUR)
    assert (used_hours(lab.alder), card_hours()["alder"]) == (24, 48)
    ledger.transfer(actor=lab.owner, source=lab.birch, target=lab.alder, quarter=Q4, gpu_seconds=500 * HOUR, reason="x")
    run_cycle(cluster)
    run_for(cluster, site_clock, HOUR)
    assert (used_hours(lab.alder), card_hours()["alder"]) == (32, 56)


def test_stop_makes_a_spent_project_wait(lab):
    load_budgets("Lab/Vision/alder,2026Q4,0")
    configure_node(actor=lab.lead, node=lab.alder, when_spent="stop")
    cluster = simulated_cluster()
    submit(cluster, "alder")
    run_cycle(cluster)
    assert cluster.jobs.get().reasons[0]["code"] == "quota"


def test_a_grant_cannot_be_spent_before_its_window(lab, site_clock):
    load_budgets("Lab/Vision/alder,2026Q4,0")
    configure_node(actor=None, node=lab.alder, when_spent="stop")
    window = (date(2026, 11, 11), date(2026, 11, 14))
    ledger.grant(
        actor=None, source=None, target=lab.alder, quarter=Q4, gpu_seconds=99 * HOUR, reason="x", window=window
    )
    cluster = simulated_cluster()
    job = submit(cluster, "alder")
    run_cycle(cluster)
    assert states(cluster) == {job: "waiting"}
    site_clock.set("2026-11-11T00:00Z")
    run_cycle(cluster)
    assert states(cluster) == {job: "running"}


def test_allowed_pools_keep_a_project_off_other_clusters(lab):
    configure_node(actor=lab.owner, node=lab.alder, limits=(None, ["east"]))
    east, west = simulated_cluster(name="east"), simulated_cluster(name="west")
    for cluster in (east, west):
        submit(cluster, "alder")
        run_cycle(cluster)
    assert (states(east), states(west)) == ({"1": "running"}, {"1": "waiting"})


def test_projects_funded_three_to_one_get_about_that(lab, site_clock):
    load_budgets("Lab/Vision/alder,2026Q4,52000", "Lab/Speech/birch,2026Q4,17300")
    cluster = simulated_cluster(nodes=4)
    for _ in range(45):
        submit(cluster, "alder", hours=3)
        submit(cluster, "birch", hours=3)
    run_cycle(cluster)
    run_for(cluster, site_clock, 36 * HOUR, step=3 * HOUR)
    assert used_hours(lab.alder) / used_hours(lab.birch) == pytest.approx(3, rel=0.15)
    assert all(share.owed > 0 and share.delivered > 0 for share in ProjectShare.objects.all())
    assert ProjectShare.objects.count() == 2


def test_a_run_that_hardware_killed_is_refunded_once_up_to_its_minimum_runtime(lab, site_clock):
    cluster = simulated_cluster(nodes=2)
    job = submit(cluster, "alder", min_runtime_s=2 * HOUR)
    run_cycle(cluster)
    run_for(cluster, site_clock, 5 * HOUR, step=HOUR)
    with open_world(cluster) as world:
        world.fail(world.nodes[world.jobs[job].spots[0][0]])
    run_for(cluster, site_clock, 90, step=30)
    assert [line.gpu_seconds for line in Entry.objects.get(kind="refund").lines.all()] == [-16 * HOUR, 16 * HOUR]
    assert list(Run.objects.order_by("start_s").values_list("state", flat=True)) == ["node_failed", "running"]


def test_a_flagship_run_is_refunded_up_to_its_longer_protection(lab, site_clock):
    cluster = simulated_cluster(nodes=2)
    job = submit(cluster, "alder")
    run_cycle(cluster)
    Exemption.objects.create(
        kind="protection", project=lab.alder, cluster=cluster.name, model=cluster.nodes.first().model, cards=8,
        start_s=clock.now_s(), end_s=clock.now_s() + 100 * HOUR, protection_s=50 * HOUR,
    )  # fmt: skip
    run_for(cluster, site_clock, 9 * HOUR, step=3 * HOUR)
    with open_world(cluster) as world:
        world.fail(world.nodes[world.jobs[job].spots[0][0]])
    run_for(cluster, site_clock, 90, step=30)
    assert Entry.objects.get(kind="refund").lines.get(node=lab.alder).gpu_seconds == pytest.approx(72 * HOUR, rel=0.01)


def test_moving_an_account_just_after_a_refund_does_not_stop_the_loop(lab, site_clock):
    cluster = simulated_cluster(nodes=2)
    job = submit(cluster, "alder")
    run_cycle(cluster)
    run_for(cluster, site_clock, HOUR, step=HOUR)
    with open_world(cluster) as world:
        world.fail(world.nodes[world.jobs[job].spots[0][0]])
    run_for(cluster, site_clock, 30, step=30)
    assign_account(actor=lab.admin, account="alder", project=lab.birch, since=date(2026, 10, 1))
    run_for(cluster, site_clock, 30, step=30)
    assert cluster.seen_s == clock.now_s()
    assert Entry.objects.filter(kind="refund").count() == 1


def test_release_lifts_cordons_and_goes_back_to_observe(lab):
    cluster = simulated_cluster(nodes=4)
    with open_world(cluster) as world:
        world.fail(world.nodes["n1"], cards=(3,))
    run_cycle(cluster)
    assert list(inside(cluster).nodes["n1"].cordoned_cards) == [3]
    switches.release(actor=lab.admin, cluster=cluster)
    run_cycle(cluster)
    assert (cluster.mode, list(inside(cluster).nodes["n1"].cordoned_cards)) == ("observe", [])


def test_only_admins_change_the_mode_and_operators_may_pause(lab):
    cluster = simulated_cluster(mode="observe")
    with pytest.raises(NotAllowed):
        switches.set_mode(actor=lab.operator, cluster=cluster, mode="enforce")
    with pytest.raises(NotAllowed):
        switches.set_paused(actor=lab.owner, cluster=cluster, paused=True)
    switches.set_paused(actor=lab.operator, cluster=cluster, paused=True)
    assert cluster.paused


@pytest.mark.parametrize(
    "setting", [{"grace": 1}, {"grace_s": -1}, {"grace_s": "soon"}, {"cordon_cap": "nan"}, {"name": "lifo"}]
)
def test_a_bad_setting_is_refused_by_name(lab, setting):
    with pytest.raises(Refused, match=next(iter(setting))):
        switches.configure_cluster(actor=lab.admin, cluster=simulated_cluster(), policy=setting)
