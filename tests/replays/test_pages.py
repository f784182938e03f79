import csv

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from budgets.tree import set_role
from replays.models import Replay
from tests.builders import load_budgets, load_jobs, node, sign_in_browser, signed_in
from tests.replays.conftest import FORM, finished, queued


def exported(client, replay, name):
    body = b"".join(client.get(f"{replay.get_absolute_url()}?csv={name}").streaming_content)
    return list(csv.DictReader(body.decode("utf-8-sig").splitlines()))


def plan(text):
    return SimpleUploadedFile("plan.csv", f"path,period,gpu_hours\n{text}\n".encode())


def test_an_empty_install_says_what_to_import(lab):
    assert "/first-steps/" in signed_in(lab.admin).get("/replays/").text


def test_only_those_who_answer_for_the_whole_supply_get_in(history):
    set_role(actor=None, node=history.vision, user=history.member, role="owner")
    url, form = queued().get_absolute_url(), FORM | {"clusters": history.cluster.pk}
    for user in (history.outsider, history.lead, history.member):
        client = signed_in(user)
        answers = [client.get(path) for path in ("/replays/", url, f"{url}?csv=teams", f"{url}again/")]
        answers += [client.post("/replays/", form), client.post(f"{url}cancel/")]
        assert {answer.status_code for answer in answers} == {403}
        assert 'href="/replays/"' not in answers[0].text
    for user in (history.admin, history.operator, history.owner):
        assert 'href="/replays/"' in signed_in(user).get(url).text
    assert signed_in(history.owner).post(f"{url}cancel/").status_code == 403  # Not theirs.
    assert Replay.objects.get().task.state == "queued"


def test_an_owner_sees_only_their_own_teams(history):
    load_budgets("Other/secret,2026Q4,1000")
    load_jobs("3,secret,8,2026-10-01,2026-10-01,2026-10-02")
    set_role(actor=None, node=node("Other"), user=history.rival, role="owner")
    replay, owner = finished(), signed_in(history.owner)
    assert "secret" in signed_in(history.operator).get(replay.get_absolute_url()).text
    assert "secret" not in owner.get(replay.get_absolute_url()).text
    assert [row["Project"] for row in exported(owner, replay, "teams")] == ["Lab/Speech/birch", "Lab/Vision/alder"]
    assert "alder" not in signed_in(history.rival).get(replay.get_absolute_url()).text


def test_an_uploaded_plan_is_compared_and_every_table_exports(history):
    client = signed_in(history.owner)
    form = FORM | {"clusters": history.cluster.pk, "a_policy": "fairshare", "b_budgets": "file"}
    answer = client.post("/replays/", form | {"b_file": plan("Lab/Vision/alder,2026Q4,23000\nLab/new,2026Q4,23")})
    replay = finished(Replay.objects.get())
    assert (answer.url, str(replay)) == (replay.get_absolute_url(), "Ledger against plan.csv")
    teams = {row["Project"]: row for row in exported(client, replay, "teams")}
    assert float(teams["Lab/Vision/alder"]["Budget B"]) == 1000
    assert (teams["Lab/new"]["Budget A"], float(teams["Lab/new"]["Budget B"])) == ("", 1)
    assert exported(client, replay, "totals")[0]["Figure"] == "Occupancy"
    assert [row["Class"] for row in exported(client, replay, "waits")] == ["batch"]
    assert len(exported(client, replay, "days")) == 4
    assert client.get(f"{answer.url}?teams-sort=-share_a").status_code == 200
    assert '<option value="file" selected>' in client.get(f"{answer.url}again/").text


def test_a_plans_encoding_and_unused_columns_are_in_the_result(history):
    client = signed_in(history.owner)
    file = SimpleUploadedFile("plan.csv", "path,period,gpu_hours,note\nLab/Łódź,2026Q4,23,x\n".encode("cp1250"))
    form = {"clusters": history.cluster.pk, "a_policy": "fairshare", "b_budgets": "file", "b_encoding": "cp1250"}
    client.post("/replays/", FORM | form | {"b_file": file})
    page = client.get(finished(Replay.objects.get()).get_absolute_url()).text
    assert all(words in page for words in ("Łódź", "was read as cp1250", "&quot;note&quot; is not used"))


def test_a_result_says_who_gains_against_what_really_happened(history):
    client = signed_in(history.owner)
    client.post("/replays/", FORM | {"clusters": history.cluster.pk, "a_policy": "actual", "checkpoint_percent": 0})
    replay = finished(Replay.objects.get())
    teams = {row["Project"]: row for row in exported(client, replay, "teams")}
    alder, birch = teams["Lab/Vision/alder"], teams["Lab/Speech/birch"]
    assert [float(birch[name]) for name in ("Owed A", "Delivered A")] == [4 * 95, 0]
    assert float(alder["Gain B − A"]) == pytest.approx(float(alder["Delivered B"]) - float(alder["Lost B"]) - 8 * 96)
    assert float(alder["Lost B"]) > 8 * 8  # A whole protected run, at the least.
    waits = {row["Project"]: row for row in exported(client, replay, "team-waits")}["Lab/Speech/birch"]
    assert float(waits["Median wait A"]) == 95 * 3600 > -float(waits["Median wait B − A"]) > 80 * 3600
    page = client.get(replay.get_absolute_url()).text
    assert "With Fairshare in place of Real history, Lab/Speech/birch gains" in page
    assert "and Lab/Vision/alder loses" in page
    assert "0% of jobs taken to checkpoint" in page


FAULTS = {
    "history under other budgets": ({"a_policy": "actual", "a_budgets": "equal"}, None, "a_budgets", "real history"),
    "too many checkpoints": ({"checkpoint_percent": 101}, None, "checkpoint_percent", "100"),
    "no file": ({"b_budgets": "file"}, None, "b_file", "Attach a file"),
    "a file that would be ignored": ({}, "Lab/x,2026Q4,5", "b_file", "other budgets are chosen"),
    "a bad row": ({"b_budgets": "file"}, "Lab/x,soon,5", "b_file", "plan.csv, row 2, column period"),
    "other quarters": ({"b_budgets": "file"}, "Lab/x,2020Q1,5\nLab/x,2020Q2,5", "b_budgets", "nothing in 2026Q4"),
    "no quarter": ({"a_budgets": "quarter"}, None, "a_quarter", "Choose the quarter"),
}


@pytest.mark.parametrize(("values", "text", "field", "message"), FAULTS.values(), ids=list(FAULTS))
def test_a_fault_shows_at_its_field(history, values, text, field, message):
    form = FORM | {"clusters": history.cluster.pk} | values | ({"b_file": plan(text)} if text else {})
    answer = signed_in(history.admin).post("/replays/", form)
    assert message in answer.context["form"].errors[field][0]
    assert message in answer.text


@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_a_replay_in_the_browser(history, live_server, page, local_worker):
    sign_in_browser(page, live_server, history.owner)
    page.goto(f"{live_server.url}/replays/")
    side = page.get_by_role("group", name="Side A")
    assert not side.get_by_label("Quarter", exact=True).is_visible()
    side.get_by_label("Budgets", exact=True).select_option("quarter")
    assert side.get_by_label("Quarter", exact=True).is_visible()
    side.get_by_label("Budgets", exact=True).select_option("ledger")
    page.get_by_label("Last day").fill("2026-10-04")
    page.get_by_role("button", name="Start the replay").click()
    assert "gets 0.0% of what it is owed under Slurm" in page.locator(".lead").inner_text()
    page.locator(".chart[data-drawn]").nth(2).wait_for()
