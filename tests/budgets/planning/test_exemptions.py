"""Approved exceptions reach the scheduler, for their dates, their cluster and their cards only."""

from assistant.asker import Asker
from assistant.job_status import status_of
from budgets.models import GpuModel
from budgets.planning.models import Exemption
from common import clock
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Run
from scheduler_bridge.state.snapshots import build_snapshot
from scheduler_bridge.web.views.node_map import NodeMap
from tests.builders import HOUR, signed_in
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, states, submit


def approve(project, kind, cards, *, from_hour=0, hours=48, cluster="sim", **values):
    start_s = clock.now_s() + from_hour * HOUR
    return Exemption.objects.create(
        kind=kind,
        project=project,
        cluster=cluster,
        model_id=GpuModel.ids_for(["H100"])["H100"],
        cards=cards,
        start_s=start_s,
        end_s=start_s + hours * HOUR,
        **values,
    )


def test_a_serving_cap_keeps_its_cards_until_it_ends(lab, site_clock):
    cluster = simulated_cluster()
    approve(lab.alder, "serving", 8, hours=20)
    service, rival = submit(cluster, "alder", job_class="serving"), submit(cluster, "birch")
    run_for(cluster, site_clock, 18 * HOUR, step=3 * HOUR)
    assert states(cluster) == {service: "running", rival: "waiting"}
    run_for(cluster, site_clock, 6 * HOUR, step=2 * HOUR)
    assert states(cluster) == {service: "waiting", rival: "running"}


def test_a_reservation_goes_first(lab, site_clock):
    cluster = simulated_cluster()
    earlier = submit(cluster, "alder")
    site_clock.advance(60)
    flagship = submit(cluster, "birch")
    approve(lab.birch, "reservation", 8)
    run_cycle(cluster)
    assert states(cluster) == {earlier: "waiting", flagship: "running"}


def test_an_exception_covers_no_more_than_was_approved(lab):
    cluster = simulated_cluster(nodes=2, mode="observe")
    jobs = {gpus: submit(cluster, "alder", gpus=gpus) for gpus in (1, 2, 4, 8)}
    submit(cluster, "birch", gpus=1)
    approve(lab.alder, "protection", 5, protection_s=24 * HOUR)
    approve(lab.alder, "reservation", 8, job_id=jobs[2])
    approve(lab.alder, "serving", 8, from_hour=1)
    approve(lab.alder, "serving", 8, cluster="elsewhere")
    run_cycle(cluster)
    assert [(e.kind, e.job_id) for e in build_snapshot(cluster).exemptions] == [
        ("protection", jobs[4]),
        ("protection", jobs[1]),
        ("reservation", jobs[2]),
    ]


def test_pages_and_the_assistant_know_of_a_longer_protection(lab, site_clock):
    cluster = simulated_cluster()
    ids = submit(cluster, "alder", gpus=6), submit(cluster, "alder", gpus=2)
    approve(lab.alder, "protection", 6, protection_s=24 * HOUR)
    run_cycle(cluster)
    run_for(cluster, site_clock, 9 * HOUR, step=9 * HOUR)
    for job_id, is_protected in zip(ids, (True, False), strict=True):
        job = cluster.jobs.get(job_id=job_id)
        assert ("protected until" in signed_in(lab.admin).get(job.get_absolute_url()).text) is is_protected
        assert ("protected until" in status_of(Asker(None), job).text) is is_protected
    [(_, cards)] = NodeMap(cluster, cluster.nodes.all(), Run.objects.all(), user=lab.admin, at_s=clock.now_s()).cards()
    assert sorted(card.state for card in cards) == ["funded"] * 2 + ["protected"] * 6
