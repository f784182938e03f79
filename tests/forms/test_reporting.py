"""Pages say what really happened, and show all that they count."""

from importlib import import_module

import pytest
from django.apps import apps
from django.utils.module_loading import import_string

from budgets.archiving import archive_node, merge_projects
from budgets.balances import balance_of
from budgets.closing import close_period
from budgets.models import Maintenance
from budgets.planning.drafts import start_draft
from budgets.planning.models import Proposal, PublishedSheet, Request
from budgets.planning.requests import ask
from budgets.planning.reviews import review, score_of
from budgets.planning.starts import Start
from budgets.tree import create_node, move_node, rename_node
from dashboards.burndown import burn_down
from dashboards.horizon import Horizon
from dashboards.standing import standings
from people.users import set_rights
from portal.schedule import PERIODIC
from tests.budgets.planning.support import Q1, a_draft, a_proposal, a_round, cells, funded, published, texts
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs, load_nodes, node, signed_in
from tests.forms.tab import Tab


@pytest.fixture
def site(lab):
    load_nodes("n1,8,H100")
    return lab


def text(user, address):
    return Tab(user, address).text


def top_up(lab, **terms):
    return ask(actor=lab.lead, project=lab.alder, kind="top_up", reason="Deadline", gpu_seconds=100 * HOUR, **terms)


def test_marks_stay_when_a_reviewer_is_taken_off(site):
    proposal = a_proposal(a_round(site, ["outsider", "rival"]), site.alder)
    review(actor=site.outsider, proposal=proposal, marks=[4, 4])
    set_rights(actor=None, user=site.rival, active=False)
    tab = Tab(site.owner, f"/planning/portfolios/{site.root.pk}/round/?period=2027Q1")
    assert "Saved: Reviewers." in tab.send(reviewers="rival")
    assert score_of(Proposal.objects.get()).value == 4


def test_a_rewritten_proposal_is_unscored_wherever_the_owner_decides(site):
    call = a_round(site)
    rewritten, other = a_proposal(call, site.alder, 500, 1_000), a_proposal(call, site.birch, 500, 10_000)
    review(actor=site.outsider, proposal=rewritten, marks=[5, 5])
    review(actor=site.outsider, proposal=other, marks=[2, 2])
    tab = Tab(site.lead, f"/planning/rounds/{call.pk}/propose/{site.alder.pk}/")
    assert "After any change it is unscored" in tab.text
    assert "Its marks no longer count" in tab.send(full="12000")
    draft = start_draft(actor=site.owner, portfolio=site.root, quarter=Q1, start=Start.SCORE)
    assert cells(draft) == {"birch": 10_000, "alder": 6_416}
    sheet = text(site.owner, draft.get_absolute_url())
    assert "Ranked 2 of 2, with no score since it was rewritten" in sheet
    assert "This funds 1 proposal rewritten after scoring, so unscored: alder." in sheet
    for address in (call.get_absolute_url(), rewritten.get_absolute_url(), f"{draft.get_absolute_url()}compare/"):
        assert "unscored" in text(site.owner, address).lower()
    review(actor=site.outsider, proposal=Proposal.objects.get(pk=rewritten.pk), marks=[3, 3])
    assert "unscored" not in text(site.owner, draft.get_absolute_url())


def test_publishing_says_beforehand_that_it_ends_the_round_and_tells_the_leads(site):
    a_round(site)
    draft = a_draft(site.owner, site.root, {site.alder: 100})
    warning = "The round is open until 1 Dec. Publishing ends it now, and no more proposals can be sent."
    assert warning in text(site.owner, draft.get_absolute_url())
    assert signed_in(site.owner).get(f"/api/v1/drafts/{draft.pk}/").json()["sheet"]["warnings"] == [warning]
    published(site.owner, site.root, {site.alder: 100})
    for user in (site.lead, site.rival, site.outsider):
        assert "has ended, as its plan was published" in texts(user, "round")[-1]


def test_publishing_names_a_proposal_that_came_after_the_draft_and_so_gets_nothing(site):
    call, draft = a_round(site), a_draft(site.owner, site.root, {site.alder: 100})
    a_proposal(call, site.birch)
    assert "This gives nothing to 1 proposal: birch." in text(site.owner, draft.get_absolute_url())


def on_its_timer():
    [path] = [path for path in PERIODIC if path.endswith("lapse_requests")]
    import_string(path)()


@pytest.mark.parametrize("end", [on_its_timer, lambda: close_period(actor=None, quarter=Q4)], ids=["timer", "closing"])
def test_a_request_lapses_with_its_quarter(site, site_clock, end):
    asked, later = top_up(site), top_up(site, first_day=Q1.first_day)
    assert "After 31 Dec 2026, unless it is decided" in text(site.lead, asked.get_absolute_url())
    site_clock.set("2026-12-31T23:59Z")
    on_its_timer()
    assert not texts(site.lead, "request")
    site_clock.set("2027-01-01T00:01Z")
    end()
    on_its_timer()
    assert dict(Request.objects.values_list("pk", "state")) == {asked.pk: "lapsed", later.pk: "pending"}
    [notice] = texts(site.lead, "request")
    assert "has lapsed, as nobody decided in time" in notice


def plan_as_shown(user, draft):
    address, client = draft.get_absolute_url(), signed_in(user)
    return (
        text(user, address),
        text(user, f"{address}compare/"),
        client.get(f"{address}download/").getvalue(),
        client.get(f"/api/v1/drafts/{draft.pk}/").json()["sheet"],
    )


CHANGES = {
    "move": lambda s: move_node(actor=None, node=s.alder, parent=s.speech),
    "move out": lambda s: move_node(actor=None, node=s.alder, parent=None),
    "rename": lambda s: rename_node(actor=None, node=s.vision, name="Sight"),
    "archive": lambda s: archive_node(actor=None, node=s.alder),
    "merge": lambda s: merge_projects(actor=None, project=s.alder, into=s.birch),
    "new project": lambda s: create_node(actor=None, parent=s.vision, name="cedar", kind="project"),
    "new cards": lambda s: load_nodes("n1,8,H100", "n2,8,H100"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=list(CHANGES))
def test_a_published_plan_stays_as_published(site, change):
    review(actor=site.outsider, proposal=a_proposal(a_round(site), site.alder), marks=[4, 4])
    draft = published(site.owner, site.root, {site.alder: 150, site.birch: 300, site.vision: 500})
    before = plan_as_shown(site.owner, draft)
    assert [(row["total"], row["score"]) for row in before[3]["rows"]] == [
        (300, None),
        (300, None),
        (500, None),
        (150, 4),
    ]
    change(site)
    assert plan_as_shown(site.owner, draft) == before


def test_a_plan_of_the_first_release_gets_the_tree_that_it_was_published_for(site, site_clock):
    draft = published(site.owner, site.root, {site.alder: 150, site.birch: 300})
    before = plan_as_shown(site.owner, draft)[3]["rows"]
    site_clock.advance(60)
    move_node(actor=None, node=site.alder, parent=site.speech)
    archive_node(actor=None, node=site.birch)
    PublishedSheet.objects.all().delete()
    import_module("budgets.planning.migrations.0004_published_trees").keep_published_trees(apps, None)
    assert plan_as_shown(site.owner, draft)[3]["rows"] == before


def test_a_request_sent_again_says_what_became_of_it(site):
    address, typed = f"/planning/projects/{site.alder.pk}/ask/top_up/", {"gpu_hours": "100", "reason": "First"}
    assert "Sent to owner." in Tab(site.lead, address).send(**typed)
    assert "nothing new was sent" in Tab(site.lead, address).send(**typed)
    assert "Its new reason was sent to owner" in Tab(site.lead, address).send(**typed | {"reason": "Second"})
    assert "lead has asked for the same" in Tab(site.admin, address).send(**typed | {"reason": "Third"})
    assert Request.objects.get().reason == "Second"
    assert [notice.rpartition(" ")[2] for notice in texts(site.owner, "request")] == ["First", "Second"]


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ({}, "was already approved, with 40 GPU-hours. Nothing was changed."),
        ({"gpu_hours": "90"}, "was already approved by owner, with 40 GPU-hours. Nothing was changed."),
        ({"note": "Another"}, "was already approved by owner, with 40 GPU-hours. Nothing was changed."),
    ],
)
def test_a_second_approval_says_what_stands(site, second, said):
    tabs = [Tab(site.owner, top_up(site).get_absolute_url()) for _ in range(2)]
    typed = {"decision": "approve", "gpu_hours": "40", "source": site.birch.pk}
    assert "was approved, with 40 GPU-hours." in tabs[0].send(**typed)
    assert said in tabs[1].send(**typed | second)
    assert funded(Q4)["alder"] == 1_040


def test_a_maintenance_window_sent_twice_cuts_the_supply_once(site):
    typed = {"start": "2026-11-01T00:00", "end": "2026-12-01T00:00", "reason": "Cabling"}
    Tab(site.operator, "/planning/maintenance/").send(**typed)
    assert "entered already" in Tab(site.operator, "/planning/maintenance/").send(**typed)
    assert Maintenance.objects.count() == 1


def test_a_report_has_every_row_that_its_totals_count(site):
    load_budgets(*(f"Big/p{number}-,2026Q4,10" for number in range(250)))
    report = text(site.admin, f"/planning/reports/{node('Big').pk}/?period=2026Q4")
    assert "of 2,500 GPU-hours" in report
    assert all(f"p{number}-" in report for number in range(250))


@pytest.mark.parametrize("how", ["archive", "merge"])
def test_an_archived_or_merged_project_has_ended_and_not_run_out(site, site_clock, how):
    load_budgets("Lab/Vision/alder,2026Q3,1", "Lab/Speech/birch,2026Q3,1")
    jobs = [("2026-09-01T00:00Z", "2026-09-01T02:00Z"), ("2026-11-08T00:00Z", "2026-11-10T00:00Z")]
    load_jobs(*(job_row(number, "alder", 1, *times) for number, times in enumerate(jobs)))
    site_clock.advance(60)
    CHANGES[how](site)
    [standing] = standings([balance_of(site.alder, Q4)], Horizon.of(Q4))
    path = burn_down(standing).path
    assert (path[0][1], path[-1][1]) == (1_000 * HOUR, 0)
    portfolio, own = text(site.owner, "/budgets/"), text(site.owner, site.alder.get_absolute_url())
    assert "Short of time (0)" in portfolio
    assert "ended" in portfolio
    assert "Ended 10 Nov" in own
    assert "ran out" not in portfolio + own
    assert "To get more time" not in text(site.lead, site.alder.get_absolute_url())
    assert "Short of time (1)" in text(site.owner, "/budgets/?period=2026Q3")
