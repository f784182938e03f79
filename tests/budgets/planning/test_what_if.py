from itertools import pairwise

import pytest

from background.models import Task
from background.queue import claim_next
from replays.models import Replay
from replays.what_if import projects_of, start_what_if
from scheduler_bridge.models import Cluster
from tests.background.support import run_now
from tests.budgets.awards.support import award_for
from tests.budgets.planning.support import a_draft
from tests.builders import job_row, load_jobs, signed_in
from tests.replays.conftest import queued


def test_a_draft_that_favours_a_project_gives_it_more_and_shorter_waits(site):
    days = [f"2026-11-{day:02}T00:00Z" for day in range(1, 10)]
    load_jobs(
        *(
            job_row(f"{team}{n}", team, 8, start, end)
            for team in ("alder", "birch")
            for n, (start, end) in enumerate(pairwise(days))
        )
    )
    draft = a_draft(site.owner, site.root, {site.vision: 14000, site.birch: 1000})
    what_if = start_what_if(actor=site.owner, draft=draft)
    assert start_what_if(actor=site.owner, draft=draft) == what_if
    run_now(what_if.replay.task)
    what_if.refresh_from_db()
    birch, alder = projects_of(what_if)
    assert alder["draft"]["budget"] > 13 * birch["draft"]["budget"]
    assert alder["draft"]["delivered"] > alder["before"]["delivered"]
    assert alder["draft"]["waits"]["p50_s"] < alder["before"]["waits"]["p50_s"]
    assert birch["draft"]["delivered"] < birch["before"]["delivered"]
    assert "Lab/Vision/alder would get" in signed_in(site.owner).get(f"{draft.get_absolute_url()}what-if/").text
    assert not Replay.objects.visible_to(site.operator).exists()

    lower = start_what_if(actor=site.director, draft=a_draft(site.director, site.vision, {site.alder: 10}))
    lower.replay.task.result = what_if.replay.result
    assert [row["path"] for row in projects_of(lower)] == ["Lab/Vision/alder"]


def test_a_project_keeps_its_award_in_the_replay_of_a_draft(site):
    load_jobs(job_row("1", "alder", 8, "2026-11-01T00:00Z", "2026-11-02T00:00Z"))
    award_for(site.alder, "G-1", "2026-10-01", "2026-12-31", 1000)
    what_if = start_what_if(actor=site.owner, draft=a_draft(site.owner, site.root, {site.birch: 1000}))
    run_now(what_if.replay.task)
    what_if.refresh_from_db()
    birch, alder = projects_of(what_if)
    assert alder["draft"]["budget"] == pytest.approx(birch["draft"]["budget"])


def test_with_no_history_it_says_so(site):
    url = f"{a_draft(site.owner, site.root, {site.alder: 1}).get_absolute_url()}what-if/"
    assert "no demand to replay" in signed_in(site.owner).post(url, follow=True).text


def test_one_owners_what_ifs_block_no_replay_and_an_admin_can_stop_them(site):
    load_jobs(job_row("1", "alder", 8, "2026-11-01T00:00Z", "2026-11-02T00:00Z"))
    drafts = [a_draft(site.owner, site.root, {site.alder: hours}) for hours in (1, 2, 3)]
    for number, draft in enumerate(drafts, 1):
        draft.name = f"Plan {number}"
        start_what_if(actor=site.owner, draft=draft)
    while claim_next():
        pass
    replay = queued(site.admin, first_day="2026-11-01", last_day="2026-11-02", clusters=[Cluster.objects.get().name])
    assert claim_next()[0] == replay.task

    admin = signed_in(site.admin)
    listed = admin.get("/api/v1/tasks/?kind=what-if").json()["results"]
    assert [(task["title"], task["owner"], task["state"]) for task in listed] == [
        ("Replay of Plan 3", "owner", "queued"),
        ("Replay of Plan 2", "owner", "running"),
        ("Replay of Plan 1", "owner", "running"),
    ]
    for task in listed:
        assert f"/tasks/{task['id']}/cancel/" in admin.get("/tasks/").text
        admin.post(f"/tasks/{task['id']}/cancel/")
    assert list(Task.objects.active()) == [replay.task]
    assert "was cancelled" in signed_in(site.owner).get(listed[0]["url"]).text
