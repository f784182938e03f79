"""The planner in the control loop, and its page and API."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from common import clock
from engine.units import HOUR_S
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.control.switches import configure_cluster
from scheduler_bridge.models import Run
from tests.builders import signed_in
from tests.scheduler_bridge.control.services import approve_serving, remember_daily_peak
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, states, submit


@pytest.fixture
def cluster(lab):
    """One node. In three hours birch's service takes 4 of its cards for six hours, as on the days before."""
    cluster = simulated_cluster(policy={"name": "planner"})
    run_cycle(cluster)
    approve_serving(cluster, lab.birch, 4, clock.now_s())
    remember_daily_peak(cluster, "birch", 4, clock.now_s() + 3 * HOUR_S)
    return cluster


def test_a_trough_is_lent_returned_and_counted(lab, cluster, site_clock):
    first, second = (submit(cluster, "alder", 4) for _ in range(2))
    run_cycle(cluster)
    assert [Run.objects.get(job__job_id=job).is_funded for job in (first, second)] == [True, False]
    run_for(cluster, site_clock, 3 * HOUR_S, step=HOUR_S)
    replica = submit(cluster, "birch", 4, hours=6, job_class="serving")
    run_cycle(cluster)
    run_for(cluster, site_clock, 120, step=120)
    assert [states(cluster)[job] for job in (first, second, replica)] == ["running", "waiting", "running"]

    plan = signed_in(lab.operator).get(f"/api/v1/plans/{cluster.pk}/").json()
    assert plan["won_back"] == pytest.approx(4 * (3 + 2 / 60))
    assert [slot["kept"] for slot in plan["serving"][48:]].count(4) in (12, 13)
    assert [slot["actual"] for slot in plan["serving"][:48]].count(4) in (12, 13)
    assert [block["state"] for block in plan["blocks"]][:2] == ["running", "planned"]


def test_when_planning_runs_out_of_time_fairshare_decides_and_says_so(cluster):
    configure_cluster(actor=None, cluster=cluster, policy={"name": "planner", "plan_timeout_s": 0})
    job = submit(cluster, "alder", 4)
    assert "fairshare decided" in run_cycle(cluster).problem
    assert states(cluster)[job] == "running"


def test_the_page_says_which_order_and_which_forecast_are_in_use(lab, cluster):
    client, url = signed_in(lab.operator), f"/clusters/{cluster.pk}/plan/"
    page = client.get(url).content.decode()
    assert "start in fairshare's order" in page and "forecast repeats yesterday" in page
    configure_cluster(actor=None, cluster=cluster, policy={"name": "fifo"})
    submit(cluster, "alder", 8, hours=1, time_limit_s=HOUR_S)
    for gpus in (3, 2, 2):
        submit(cluster, "alder", gpus, hours=24, time_limit_s=24 * HOUR_S, needs={"requeueable": False})
    run_cycle(cluster)
    assert "start in the look-ahead order" in client.get(url).content.decode()


def test_others_jobs_have_no_names(lab, cluster):
    job = submit(cluster, "alder", 4)
    run_cycle(cluster)
    url = cluster.jobs.get(job_id=job).get_absolute_url()
    for user, sees in ((lab.member, True), (lab.rival, False), (lab.outsider, False)):
        client = signed_in(user)
        page = client.get(f"/clusters/{cluster.pk}/plan/").content.decode()
        assert (url in page, "alder" in page, "birch" in page) == (sees, sees, False)
        assert (b"alder" in client.get(f"/clusters/{cluster.pk}/plan/?csv=blocks").getvalue()) is sees
        (block,) = client.get(f"/api/v1/plans/{cluster.pk}/").json()["blocks"]
        assert (block["job"] is not None, block["cards"]) == (sees, {"n1": 4})


def test_only_an_admin_switches_it_and_other_settings_stay(lab, cluster):
    url = f"/clusters/{cluster.pk}/plan/switch/"
    assert [signed_in(user).post(url, {"off": ""}).status_code for user in (lab.operator, lab.outsider)] == [403, 403]
    assert (
        "what look-ahead scheduling would do"
        in signed_in(lab.admin).post(url, {"off": ""}, follow=True).content.decode()
    )
    cluster.refresh_from_db()
    assert cluster.policy == {"lane_reserve": 0}


def test_the_page_makes_as_many_queries_for_many_jobs_and_opens_on_a_cluster_never_read(lab, cluster):
    client, counts = signed_in(lab.admin), []
    for jobs in (2, 20):
        for _ in range(jobs):
            submit(cluster, "alder", 1)
        run_cycle(cluster)
        with CaptureQueriesContext(connection) as queries:
            client.get(f"/clusters/{cluster.pk}/plan/")
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert "not been read yet" in client.get(f"/clusters/{simulated_cluster(name='new').pk}/plan/").content.decode()
