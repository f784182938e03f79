import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from budgets.models import GpuModel
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import ControlState
from tests.builders import HOUR, signed_in
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, submit


def text_of(response):
    assert response.status_code == 200
    return (b"".join(response.streaming_content) if response.streaming else response.content).decode()


@pytest.fixture
def contested(lab, site_clock):
    """Birch's secret job has preempted alder's, which waits again."""
    cluster = simulated_cluster()
    submit(cluster, "alder", name="<b>mine</b>", needs={"wants_unfunded": True})
    run_cycle(cluster)
    site_clock.advance(HOUR)
    submit(cluster, "birch", name="secret-run", user="secret-user")
    submit(cluster, "birch", name="secret-run", user="secret-user")
    run_for(cluster, site_clock, 240, step=120)
    return cluster


def test_a_job_page_says_what_preempted_it_only_to_those_who_may_see_that(lab, contested):
    url = contested.jobs.get(job_id="1").get_absolute_url()
    own, overseen = (text_of(signed_in(user).get(url)) for user in (lab.member, lab.owner))
    assert "a funded job needed the cards" in own and "another project" in own and "job 2" not in own
    assert "job 2</a>" in overseen
    assert "&lt;b&gt;mine" in own


def test_a_running_job_shows_its_protection(lab, contested):
    page = text_of(signed_in(lab.rival).get(contested.jobs.get(job_id="2").get_absolute_url()))
    assert "protected until <strong>10 Nov 2026 21:04 UTC" in page


@pytest.mark.parametrize("query", ["", "?csv=queue", "?csv=changes", "?queue-sort=-parts&nodes=x&queue-page=99"])
def test_another_projects_cards_show_only_as_occupied(lab, contested, query):
    page = text_of(signed_in(lab.member).get(contested.get_absolute_url() + query))
    assert not [word for word in ("secret", "birch", "Job 2", "job 2") if word in page]
    assert "birch" in text_of(signed_in(lab.operator).get(contested.get_absolute_url()))


def test_a_hidden_job_is_not_found(lab, contested):
    url = contested.jobs.get(job_id="2").get_absolute_url()
    assert [signed_in(user).get(url).status_code for user in (lab.member, lab.outsider, lab.rival)] == [404, 404, 200]


def test_an_admin_changes_mode_and_settings_together_or_not_at_all(lab):
    cluster = simulated_cluster(mode="observe")
    url = reverse("cluster-control", args=[cluster.pk])
    form = {"mode": "enforce", "max_changes": 50, "max_age_s": 60, "policy": "grace_s = soon"}
    assert signed_in(lab.operator).post(url, form).status_code == 403
    assert "whole number" in text_of(signed_in(lab.admin).post(url, form))
    cluster.refresh_from_db()
    assert cluster.mode == "observe"
    signed_in(lab.admin).post(url, form | {"policy": "grace_s = 300"})
    cluster.refresh_from_db()
    assert (cluster.mode, cluster.max_changes, cluster.policy) == ("enforce", 50, {"grace_s": 300})


def test_an_operator_defines_a_spec(lab, contested):
    url = reverse("cluster-hardware", args=[contested.pk])
    form = {"name": "h100-8", "model": GpuModel.objects.get(key="h100").pk, "cards": 8, "node_count": 1}
    assert signed_in(lab.owner).post(url, form).status_code == 403
    assert "h100-8" in text_of(signed_in(lab.operator).post(url, form, follow=True))


def test_old_data_is_called_old(lab, contested, site_clock):
    site_clock.advance(3 * HOUR)
    page = text_of(signed_in(lab.member).get(contested.get_absolute_url()))
    assert "This data is from 3 h ago" in page and "not confirmed" in page


def test_cluster_pages_make_as_many_queries_for_many_jobs_as_for_few(lab):
    counts = []
    for nodes in (1, 12):
        cluster = simulated_cluster(nodes=nodes, name=f"sim{nodes}")
        for _ in range(nodes * 10):
            submit(cluster, "alder", gpus=1, user="member")
        run_cycle(cluster)
        client = signed_in(lab.operator)
        with CaptureQueriesContext(connection) as queries:
            text_of(client.get(cluster.get_absolute_url()))
            text_of(client.get(reverse("clusters")))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_schedulers_refusal_is_for_operators_only(lab, contested):
    rule = {"rule": "Order by share", "status": "not enforced", "detail": "Cannot update account birch."}
    ControlState.objects.update(rules=[rule])
    own, overseen = (text_of(signed_in(user).get(contested.get_absolute_url())) for user in (lab.member, lab.operator))
    assert "not enforced" in own and "birch" not in own
    assert rule["detail"] in overseen


def test_the_map_shows_protection_only_where_it_is_enforced(lab, contested):
    client, url = signed_in(lab.operator), contested.get_absolute_url()
    assert "birch, protected" in text_of(client.get(url))
    contested.mode = "observe"
    contested.save()
    page = text_of(client.get(url))
    assert "birch, running" in page and "gpu protected" not in page


def test_the_map_marks_a_degraded_card_that_a_job_still_holds(lab, contested):
    contested.nodes.update(degraded_cards=[2])
    page = text_of(signed_in(lab.operator).get(contested.get_absolute_url()))
    assert (page.count('tabindex="-1" aria-label="Job 2'), page.count('class="gpu protected sick"')) == (8, 1)


def test_a_job_that_has_not_run_shows_no_figures_of_use(lab, contested):
    client = signed_in(lab.operator)
    ran, never = (text_of(client.get(contested.jobs.get(job_id=key).get_absolute_url())) for key in "13")
    assert "Preempted 1 time<" in ran and "<dt>Held" in ran
    assert "It has not run, and has cost nothing. It has waited 4 min." in never and "<dt>Held" not in never


def test_a_waiting_array_counts_as_its_tasks(lab, contested):
    contested.jobs.filter(job_id="1").update(needs={"copies": 7})
    client = signed_in(lab.operator)
    assert "<dd>64<small>by 8 jobs" in text_of(client.get(contested.get_absolute_url()))
    assert client.get(reverse("clusters")).context["table"].data[0]["waiting"] == 8


def test_a_spec_takes_only_the_clusters_models(lab, contested):
    form = {"name": "v100-8", "model": GpuModel.ids_for(["V100"])["V100"], "cards": 8}
    page = text_of(signed_in(lab.operator).post(reverse("cluster-hardware", args=[contested.pk]), form))
    assert "Select a valid choice" in page and not contested.specs.exists()
