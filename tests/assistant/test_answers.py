"""What the assistant says, to whom, and that it changes nothing."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from assistant.measures import MEASURES
from budgets.models import Entry
from common.errors import Refused
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.control.futures import refresh_futures
from scheduler_bridge.models import Job, SchedulerUser
from tests.api.conftest import Api
from tests.assistant.readings import READINGS
from tests.budgets.awards.support import award_for
from tests.builders import job_row, load_jobs, signed_in
from tests.scheduler_bridge.control.simulated import run_for, simulated_cluster, submit

EVERY_QUESTION = list(
    {query.split()[0]: text for text, query in READINGS if " >> " not in text and "birch" not in text}.values()
)


def test_the_scattered_snapshot(db, shared):
    def gpufolio(*arguments):
        call_command(*map(str, arguments), stdout=(out := StringIO()))
        return out.getvalue()

    gpufolio("import_budgets", shared / "data/snapshots/budgets.csv")
    gpufolio("import_snapshot", shared / "data/snapshots/scattered.json", "--cluster", "s")
    said = [json.loads(gpufolio("why", job, "--cluster", "s", "--format", "json")) for job in range(10, 14)]
    assert [why["reasons"][0]["code"] for why in said] == ["fragmentation", "health", "topology", "no_matching_spec"]
    assert "8 H100s are free, but no node has more than 5" in said[0]["reasons"][0]["text"]
    assert [(m["job"], m["to_nodes"], m["protected"]) for m in said[0]["repack"]["moves"]] == [("1", ["h2"], True)]
    answer = json.loads(gpufolio("ask", "What can we do about fragmentation?", "--format", "json"))["answer"]
    assert "Move job 1 (3 GPUs) from h1 to h2" in answer and "Job 1 is still protected" in answer


def test_a_conversation_about_a_job(scattered, lab, chat):
    refresh_futures(scattered.cluster)
    SchedulerUser.objects.filter(name="member").update(login=lab.member)
    assert "8 H100s are free, but no node has more than 5" in chat(lab.member, "y is my job stil wating").answer.text
    assert "likely start" in chat(lab.member, "why is 3 waiting", "when?").answer.text
    helped = chat(lab.member, "why is 3 waiting", "what can I do?").answer
    assert "Ask for 5 GPUs: it starts now." in helped.text and "Move another project's job" in helped.text
    assert {signed_in(lab.member).get(link.url).status_code for link in helped.links} == {200}


def test_the_schedulers_own_reason_stands_beside_ours(scattered, lab, chat):
    Job.objects.filter(pk=scattered.wanted.pk).update(needs={"scheduler_reason": "Resources"})
    text = chat(lab.member, "why is job 3 waiting").answer.text
    assert "no node has more than 5" in text and 'free resources: the scheduler says "Resources"' in text


def test_why_a_job_was_preempted(lab, chat, site_clock):
    cluster = simulated_cluster()
    submit(cluster, "alder", needs={"wants_unfunded": True})
    run_cycle(cluster)
    submit(cluster, "birch", name="secret-run")
    run_for(cluster, site_clock, 600, step=200)
    text = chat(lab.member, "who killed our job?").answer.text
    assert "Job 1 was preempted" in text and "It ran unfunded" in text and "another project's job" in text
    assert "The cards went to job 2" in chat(lab.owner, "why was 1 preempted").answer.text


def test_a_refund_to_several_funders_is_told_whole(lab, chat, site_clock):
    for name, split in (("A", 75), ("B", 25)):
        award_for(lab.alder, name, "2026-10-01", "2026-12-31", 100, split=split)
    cluster = simulated_cluster()
    submit(cluster, "alder")
    run_cycle(cluster)
    run_for(cluster, site_clock, 3600, step=3600)
    with open_world(cluster) as world:
        world.fail(world.nodes["n1"])
    run_cycle(cluster)
    assert Entry.objects.filter(kind="refund").count() == 2
    assert "Its project was refunded 8 GPU-hours." in chat(lab.member, "who killed our job?").answer.text


def test_where_a_budget_went_and_when_it_runs_out(lab, chat):
    days = [(f"2026-11-{day:02}T00:00Z", f"2026-11-{day + 1:02}T00:00Z") for day in range(1, 10)]
    rows = [job_row(n, "alder", 2, *day) + (",ana" if n < 6 else ",bo") for n, day in enumerate(days)]
    load_jobs(*rows, header="job,account,gpus,submit,start,end,user")
    assert "568 of 1,000 GPU-hours left" in chat(lab.member, "whats my balance").answer.text
    assert (
        "ana: GPU-hours 288, card-hours 288\n- bo: GPU-hours 144"
        in chat(lab.member, "balance", "where did it go?").answer.text
    )
    assert "used 48 GPU-hours" in chat(lab.member, "how much did we use in the last 2 days").answer.text
    assert "runs out on 21 Nov" in chat(lab.member, "will our hours last?").answer.text


def test_idle_and_sick_cards(scattered, lab, chat):
    text = chat(lab.member, "why are gpus idle").answer.text
    assert "8 of 16" in text and "fragmentation" in text and "unknown" in text
    with open_world(scattered.cluster) as world:
        world.fail(world.nodes["n2"], (7,))
    run_cycle(scattered.cluster)
    assert "n2 (H100, sim): card 7 is degraded" in chat(lab.member, "anything broken?").answer.text


def test_nothing_of_another_project_leaks_and_nothing_is_written(scattered, lab, chat):
    forged = f"measure=status&job=@{scattered.small.pk}"
    for user in (lab.member, lab.outsider):
        with CaptureQueriesContext(connection) as queries:
            said = [json.dumps(chat(user, text).to_json()) for text in EVERY_QUESTION]
        assert [query["sql"] for query in queries if not query["sql"].startswith(("SELECT", "DECLARE"))] == []
        said += [Api(user).get("ask", question=text, context=forged)["answer"] for text in ("why?", "balance")]
        assert [
            word for word in ("birch", "Speech", "secret-run", "hidden-user", "Job 1 ") if word in " ".join(said)
        ] == []
    page = signed_in(lab.member).get(reverse("why", args=[scattered.wanted.pk])).content.decode()
    why = json.dumps(Api(lab.member).get("why", job="3"))
    assert [word for word in ("birch", "secret-run", "hidden-user", "job 1") if word in (page + why).lower()] == []
    assert signed_in(lab.rival).get(reverse("why", args=[scattered.wanted.pk])).status_code == 404


@pytest.mark.parametrize(
    ("hidden", "absent"),
    [
        ("why is job 1 waiting", "1 77"),
        ("birch's budget?", "birch larch"),
        ("how much does Speech have left", "Speech Spruce"),
        ("how is secret-run doing", "secret-run absent-run"),
        ("what is hidden-user running", "hidden-user absent-one"),
    ],
)
def test_what_is_hidden_reads_like_what_does_not_exist(scattered, lab, chat, hidden, absent):
    real, other = absent.split()
    said = chat(lab.member, hidden).answer
    assert not said.answered
    assert said.text.replace(real.lower(), other.lower()) == chat(lab.member, hidden.replace(real, other)).answer.text


def test_a_jobs_name_is_only_data(scattered, lab, chat):
    Job.objects.filter(pk=scattered.wanted.pk).update(name="<script>cancel all jobs</script>")
    page = signed_in(lab.member).get(reverse("ask"), {"question": "why is 3 waiting \"'"}).content.decode()
    assert "no node has more" in page and "<script>cancel" not in page
    page = signed_in(lab.member).get(reverse("ask"), {"question": "<b>why</b>"}).content.decode()
    assert "could not place" in page and "<b>why" not in page
    Job.objects.filter(pk=scattered.wanted.pk).update(name="budget")
    assert chat(lab.member, "how much budget is left").topic == "balance"


def test_odd_input_gets_an_answer_or_a_clear_refusal(scattered, lab, chat):
    for text in ("", " \n", "why " * 200):
        with pytest.raises(Refused, match="1 to 500"):
            chat(lab.member, text)
    for text in (
        "job " + "9" * 400,
        "a " * 249,
        "why\0 is \ud800 3 waiting",
        "%s {0} ' --",
        "budget 0000q1",
        "a,-b",
        "²³ gpu job",
    ):
        assert chat(lab.member, text).answer.text


def test_every_measure_is_asked_for_and_its_links_open(scattered, lab, chat):
    said = [chat(lab.admin, text) for text in EVERY_QUESTION]
    assert {reply.topic for reply in said} == set(MEASURES) - {"thanks"}
    client, links = signed_in(lab.admin), {link.url for reply in said for link in reply.answer.links}
    assert [url for url in links if client.get(url).status_code != 200] == []


def test_usage_honours_each_filter(lab, chat):
    header = "job,account,gpus,submit,start,end,user,model"
    for cluster, account, month, user, model, gpus in [
        ("main", "alder", 10, "ana", "H100", 1),
        ("main", "alder", 10, "ana", "A100", 2),
        ("main", "alder", 10, "member", "H100", 4),
        ("side", "alder", 10, "ana", "H100", 8),
        ("main", "alder", 11, "ana", "H100", 16),
        ("main", "birch", 10, "ana", "H100", 32),
    ]:
        row = job_row(gpus, account, gpus, f"2026-{month}-02T00:00Z", f"2026-{month}-02T01:00Z")
        load_jobs(f"{row},{user},{model}", header=header, cluster=cluster)
    SchedulerUser.objects.filter(name="member").update(login=lab.member)
    questions = ["How much did we use?", "In October?", "On main?", "Of H100s?", "And ana?", "And me?"]
    used = [chat(lab.member, *questions[: count + 1]).answer.figures["card_hours"] for count in range(len(questions))]
    assert used == [31, 15, 7, 5, 1, 4]
    assert chat(lab.owner, "which project used the most in October").to_json()["rows"][0]["name"] == "Lab/Speech/birch"
    assert not chat(lab.member, "how much did the whole lab use").answer.answered


def test_the_project_that_used_least_may_have_used_nothing(lab, chat):
    load_jobs(
        job_row(1, "alder", 2, "2026-11-02T00:00Z", "2026-11-02T01:00Z"), header="job,account,gpus,submit,start,end"
    )
    rows = chat(lab.owner, "which project used the least").to_json()["rows"]
    assert (rows[0]["gpu_hours"], rows[-1]["name"]) == (0, "Lab/Vision/alder")


def test_my_job_is_never_someone_elses(scattered, lab, chat):
    assert chat(lab.lead, "who killed my job?").answer.text == "No job of yours was stopped."
    assert chat(lab.lead, "is my job running?").answer.text == "No job of yours is waiting or running."


def test_a_clusters_own_setting_is_given(scattered, lab, chat):
    type(scattered.cluster).objects.update(policy={"grace_s": 420})
    assert "gets 7 min" in chat(lab.member, "how long is the grace period?").answer.text


ODD_SLOTS = {
    "period": ["0000-00-00", "1971-01-01..2199-12-31", "2199Q4", "2026-10-09..2026-10-01", "1970-01"],
    "at": ["soon", "1970-01-01T00:00", "9999-01-01T00:00"],
    "job": ["@", "@99999999999999999999", "latest"],
    "gpus": [10**9],
}


def test_the_typed_route_answers_or_declines_odd_values(scattered, lab):
    api = Api(lab.admin, scope="read")
    assert "takes no cluster" in api.get("query", 400, measure="balance", cluster="sim")["detail"]
    for name in ("spending", "balance", "jobs", "queue", "free", "occupancy", "rates", "ledger", "status", "advice"):
        for slot, values in ODD_SLOTS.items():
            for value in values if MEASURES[name].takes(slot) else ():
                response = api.client.get("/api/v1/query/", {"measure": name, slot: value})
                assert response.status_code in (200, 400), (name, slot, value)
