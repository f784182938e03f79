"""`why` answers from what is stored, and rations the rest."""

import json
import re
import threading
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse

from assistant.explaining import rationing
from background import aside
from common import clock
from engine.reasons import ReasonCode
from engine.units import HOUR_S
from scheduler_bridge.control import futures
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Cluster, Futures, Job, ProjectFutures
from scheduler_bridge.state import turns
from scheduler_bridge.state.starts import likely_end, likely_start, starts_of
from tests.api.conftest import Api
from tests.builders import signed_in
from tests.production.servers import eventually
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit
from tests.scheduler_bridge.repacks.conftest import start_on


@pytest.fixture
def large(scattered, monkeypatch):
    """Its cluster counts as large. It lists the jobs on which changes were tried."""
    futures.refresh_futures(scattered.cluster)
    tried = []
    monkeypatch.setattr(turns, "SMALL", 0)
    monkeypatch.setattr("background.aside.call", lambda function, key, timeout_s: tried.append(key) or function(key))
    return tried


def why(user, job, **query):
    return signed_in(user).get("/api/v1/why/", {"job": job, **query})


def test_a_plain_why_on_a_large_cluster_makes_no_copy_of_it(large, scattered, lab, monkeypatch):
    monkeypatch.setattr("scheduler_bridge.repacks.drafting.build_snapshot", None)
    said = why(lab.member, "3").json()
    assert "8 H100s are free, but no node has more than 5" in said["answer"] and "--remedies" in said["answer"]
    assert said["start"]["earliest"] <= said["start"]["likely"]
    assert (said["place"], said["reasons"][0]["check"], said["remedies"], said["tried_at"]) == (1, None, [], None)
    assert "Find what would help" in signed_in(lab.member).get(reverse("why", args=[scattered.wanted.pk])).text
    assert large == []


def test_remedies_are_shared_between_like_jobs_but_checks_are_not(large, scattered, lab):
    like, unlike = (submit(scattered.cluster, "alder", gpus, user="member") for gpus in (8, 7))
    run_cycle(scattered.cluster)
    first, second = why(lab.member, "3", remedies="true").json(), why(lab.member, like, remedies="true").json()
    assert first["remedies"] == second["remedies"] != [] and large == [scattered.wanted.pk]
    assert (first["reasons"][0]["check"], second["reasons"][0]["check"], second["repack"]) == ("enough", None, None)
    assert why(lab.member, unlike).json()["remedies"] == []


@pytest.mark.parametrize(("bound", "others_may"), [("FOR_A_USER_S", True), ("FOR_THE_SITE_S", False)])
def test_remedies_are_bounded(large, scattered, lab, monkeypatch, bound, others_may):
    other = submit(scattered.cluster, "alder", 7)
    run_cycle(scattered.cluster)
    monkeypatch.setattr(rationing, bound, 0.001)
    monkeypatch.setattr(rationing, "_key", str)  # The minute does not turn.
    assert [why(lab.member, job, remedies="true").status_code for job in ("3", other)] == [200, 429]
    page = signed_in(lab.member).get(reverse("why", args=[Job.objects.get(job_id=other).pk]), {"remedies": "true"})
    assert "Ask again in a minute" in page.text and "no node has more than 5" in page.text
    assert (why(lab.owner, other, remedies="true").status_code == 200) is others_may


def test_the_command_gives_the_full_answer_with_no_server(large, scattered):
    Futures.objects.all().delete()
    call_command("why", "3", "--format", "json", stdout=(out := StringIO()))
    said = json.loads(out.getvalue())
    assert said["start"]["earliest"] and said["remedies"] and said["reasons"][0]["check"] == "enough"


def test_a_job_that_came_after_the_futures_and_futures_that_are_stale(lab):
    cluster = simulated_cluster()
    start_on(cluster, "n1", "birch", range(8), hours_ago=0)
    run_cycle(cluster)
    cluster.refresh_from_db()
    assert likely_start(cluster, lab.alder.pk, 8) is None
    futures.refresh_futures(cluster)
    new = submit(cluster, "alder", 8)
    run_cycle(cluster)
    quoted = likely_start(cluster, lab.alder.pk, 8, "h100")
    assert cluster.seen_s < quoted.likely_s <= quoted.latest_s <= cluster.seen_s + 9 * HOUR_S
    assert likely_end(cluster.jobs.get(state="running")).likely_s > cluster.seen_s
    assert "It will likely start in" in why(lab.member, new).json()["answer"]
    for page in (cluster.get_absolute_url(), reverse("jobs")):
        assert "It will likely start in" in signed_in(lab.member).get(page).text
    Cluster.objects.update(seen_s=cluster.seen_s + 7 * HOUR_S)
    stale = why(lab.member, new).json()
    assert stale["start"] is None and "being worked out" in stale["answer"]


def test_the_timer_starts_futures_only_when_they_are_due(scattered, monkeypatch, settings, tmp_path):
    settings.HOME, started = tmp_path, []
    monkeypatch.setattr("background.aside.start", lambda function: started.append(function()))
    futures.keep_futures()
    futures.keep_futures()
    Cluster.objects.update(seen_s=Futures.objects.get().as_of_s + futures.EVERY_S)
    Futures.objects.update(rests_until_s=2**40)
    futures.keep_futures()
    assert len(started) == 1
    Futures.objects.update(rests_until_s=0)
    futures.keep_futures()
    assert len(started) == 2 and Futures.objects.get().as_of_s == Cluster.objects.get().seen_s


def test_futures_and_remedies_come_from_processes_of_their_own(local_worker, scattered, lab, monkeypatch):
    monkeypatch.setattr(turns, "SMALL", 0)
    futures.keep_futures()
    said = why(lab.member, "3", remedies="true").json()
    assert said["remedies"][0]["gpus"] == 5 and len(said["repack"]["moves"]) == 1
    eventually(lambda: not aside.is_running(futures.run_due), "the futures")
    assert why(lab.member, "3").json()["start"]["earliest"]


def test_only_jobs_that_the_asker_may_see_are_named_as_ahead(lab):
    cluster = simulated_cluster()
    start_on(cluster, "n1", "alder", range(8))
    hidden, own, last = (submit(cluster, account, 8) for account in ("birch", "alder", "alder"))
    run_cycle(cluster)
    said = why(lab.member, last).json()
    assert (said["ahead"], why(lab.owner, last).json()["ahead"]) == ([own], [hidden, own])
    assert "2 jobs are ahead of it for these cards, 1 of its own project" in said["answer"]
    assert "of 8 cards, the first until" in signed_in(lab.rival).get(cluster.get_absolute_url()).text
    assert "The first protection ends at" in said["answer"] and "birch" not in json.dumps(said)


def test_no_two_jobs_are_told_that_they_are_first(lab):
    cluster = simulated_cluster()
    Cluster.objects.update(mode="advise")
    jobs = [submit(cluster, "alder", 2) for _ in range(3)]
    run_cycle(cluster)
    assert [why(lab.member, job).json()["place"] for job in jobs] == [1, 2, 3]


def test_people_are_shown_no_code(scattered, lab, chat):
    Job.objects.filter(job_id="3").update(needs={"scheduler_reason": "QOSMaxGRESPerUser", "scheduler_blocks": True})
    pages = [reverse(name, args=[scattered.wanted.pk]) for name in ("why", "job")]
    texts = [re.sub("<[^>]*>", "", signed_in(lab.member).get(page).text.partition("</main>")[0]) for page in pages]
    texts += [why(lab.member, "3").json()["answer"], chat(lab.member, "when will 3 start").answer.text]
    codes = [code for code in ReasonCode if code not in ("held", "scheduler")]
    assert [code for code in codes for text in texts if code in text] == []
    assert all("A limit of its QOS holds it back" in text for text in texts)


@pytest.mark.parametrize(
    ("values", "promised"),
    [({"job_class": "debug"}, "15 min"), ({"time_limit_s": HOUR_S}, "1 h"), ({}, "8 h")],
)
def test_no_job_is_promised_longer_than_it_may_run(lab, values, promised):
    cluster = simulated_cluster()
    submit(cluster, "alder", 1, **values)
    run_cycle(cluster)
    assert f"up to {promised} of each" in signed_in(lab.member).get(cluster.jobs.get().get_absolute_url()).text


@pytest.mark.parametrize(
    ("stored", "asked"),
    [("900_*", "900"), ("900_*", "900_7"), ("900_*", "900_[3-9%2]"), ("900_4", "900"), ("900_4", "900_4")],
)
def test_an_array_is_found_by_the_ids_that_slurm_prints(scattered, lab, stored, asked):
    Job.objects.filter(job_id="3").update(job_id=stored)
    Job.objects.filter(job_id="1").update(job_id="900_1")
    Job.objects.filter(job_id="2").update(job_id="9000_*")
    assert Api(lab.owner).get("why", job=asked)["job"] == stored
    assert why(lab.owner, "900_1").json()["state"] == "running"
    assert [why(lab.owner, "90").status_code, why(lab.rival, "900_4").status_code] == [404, 404]


def test_an_array_is_explained_by_its_first_waiting_task(lab):
    cluster = simulated_cluster()
    start_on(cluster, "n1", "birch", range(8))
    tasks = [submit(cluster, "alder", 8) for _ in range(3)]
    run_cycle(cluster)
    for index, task in enumerate(tasks):
        Job.objects.filter(job_id=task).update(job_id=f"900_{index}")
    said = why(lab.member, "900").json()
    assert (said["job"], said["place"]) == ("900_0", 1)


def test_a_requeued_job_loses_the_start_that_it_has_had(lab, site_clock):
    cluster = simulated_cluster()
    start_on(cluster, "n1", "birch", range(8), hours_ago=0)
    job_id = submit(cluster, "alder", 8)
    run_cycle(cluster)
    futures.refresh_futures(cluster)
    job, now_s = Job.objects.get(job_id=job_id), Futures.objects.get().as_of_s
    ProjectFutures.objects.filter(project_key=job.project_id).update(starts={job.pk: [now_s] * 3 + [now_s + HOUR_S]})
    job.last_s = now_s + 60
    assert starts_of([job])[job.pk].likely_s > now_s + HOUR_S / 4


def test_no_reservation_is_promised_where_none_is_kept(lab):
    cluster = simulated_cluster()
    start_on(cluster, "n1", "birch", range(8), hours_ago=0)
    job_id = submit(cluster, "alder", 8)
    run_cycle(cluster)
    page = Job.objects.get(job_id=job_id).get_absolute_url()
    for mode, is_kept in (("enforce", True), ("observe", False)):
        Cluster.objects.update(mode=mode)
        assert ("reserved for it" in why(lab.member, job_id).json()["answer"]) is is_kept
        assert ("reserved for it" in signed_in(lab.member).get(page).text) is is_kept


def test_a_crowd_cannot_fill_the_threads_with_copies_of_a_large_cluster(large, scattered, lab, monkeypatch):
    client, now = signed_in(lab.admin), clock.moment(clock.now_s()).isoformat()
    requests = [
        ("/api/v1/why/", {"job": "3", "at": now}),
        ("/api/v1/moment/", {"cluster": scattered.cluster.name, "at": now}),
        (reverse("repack-for-job", args=[scattered.wanted.pk]), {}),
    ]
    monkeypatch.setattr(turns, "_places", places := threading.BoundedSemaphore(1))
    assert [client.get(*request).status_code for request in requests] == [200] * 3
    with places:
        assert [client.get(*request).status_code for request in requests] == [429] * 3
        assert "Ask again" in client.get("/api/v1/query/", {"measure": "fragmentation"}).text
        assert why(lab.member, "3").status_code == 200
        monkeypatch.setattr(turns, "SMALL", 300)
        assert [client.get(*request).status_code for request in requests] == [200] * 3
