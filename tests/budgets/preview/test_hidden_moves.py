"""Ordinary edits neither create, wipe nor move time behind anyone's back."""

from datetime import date

import pytest
from django.core.management import CommandError

from budgets import ledger
from budgets.accounts import assign_account
from budgets.archiving import archive_node, merge_projects
from budgets.closing import close_period
from budgets.commitments import protected_in
from budgets.models import TreeNode
from budgets.planning.decisions import decide
from budgets.planning.requests import ask
from budgets.tree import create_node, move_node, rename_node
from common.errors import Conflict
from scheduler_bridge.models import Cluster, Job, Run
from tabular import BadFile
from tests.budgets.planning.support import Q3, funded, published
from tests.budgets.planning.test_exemptions import approve
from tests.budgets.preview.support import command, spent
from tests.builders import HOUR, Q4, card_hours, job_row, load_budgets, load_jobs, node
from tests.dashboards.support import at, headline, html, run_daily, trace, words

FILE = ("Lab/Vision/alder,2026Q4,1000", "Lab/Speech/birch,2026Q4,1000")
MOVES = {
    "a moved project": (lambda lab: move_node(actor=None, node=lab.alder, parent=lab.speech), "Lab/Speech/alder"),
    "a renamed project": (lambda lab: rename_node(actor=None, node=lab.alder, name="oak"), "Lab/Vision/oak"),
    "a renamed portfolio": (lambda lab: rename_node(actor=None, node=lab.vision, name="Sight"), "Lab/Sight/alder"),
    "a moved portfolio": (lambda lab: move_node(actor=None, node=lab.vision, parent=None), "Vision/alder"),
    "two steps": (
        lambda lab: [rename_node(actor=None, node=n, name=name) for n, name in ((lab.root, "U"), (lab.vision, "V"))],
        "U/V/alder",
    ),
}


def transfer(source, target, hours, actor=None):
    ledger.transfer(actor=actor, source=source, target=target, quarter=Q4, gpu_seconds=hours * HOUR, reason="Loan")


@pytest.mark.parametrize(("move", "path"), MOVES.values(), ids=list(MOVES))
def test_a_file_with_old_paths_funds_no_second_copy(lab, move, path):
    move(lab)
    nodes = TreeNode.objects.count()
    summary = load_budgets(*FILE, "Lab/Vision/alder,2027Q1,7")
    assert (summary.unchanged, TreeNode.objects.count()) == (2, nodes)
    assert f'"Lab/Vision/alder" was read as "{path}", which is its path now.' in summary.warnings
    assert [c.path for c in summary.preview.changes if c.kind == "project"] == [path]
    with pytest.raises(BadFile, match=f"row 2 both mean {path}, which was moved or renamed"):
        load_budgets(FILE[0], f"{path},2026Q4,5")


def test_a_new_row_follows_a_renamed_portfolio_and_a_reused_path_is_its_own(lab):
    rename_node(actor=None, node=lab.vision, name="Sight")
    load_budgets("Lab/Vision/cedar,2026Q4,5")
    assert node("Lab/Sight/cedar")
    rename_node(actor=None, node=lab.birch, name="old")
    create_node(actor=None, parent=lab.speech, name="birch", kind="project")
    load_budgets("Lab/Speech/birch,2026Q4,5,fresh", header="path,period,gpu_hours,account")
    assert (funded(Q4)["old"], funded(Q4)["birch"]) == (1000, 5)


@pytest.mark.parametrize("rows", [(), ("Lab/Vision/alder,2026Q4,1000",)], ids=["without its row", "with its row"])
def test_merged_time_outlasts_an_import(lab, rows):
    load_budgets("Lab/Speech/birch,2026Q4,2000")
    load_jobs(spent(1, "alder", 100))
    merge_projects(actor=lab.owner, project=lab.alder, into=lab.birch)
    load_budgets("Lab/Speech/birch,2026Q4,2000", *rows)
    assert funded(Q4, held=True) == {"alder": 100, "birch": 2900}


def test_a_closed_quarter_keeps_its_jobs(lab):
    summer, autumn = spent(1, "alder", 900, "2026-08-01"), spent(2, "alder", 10)
    load_jobs(summer, autumn)
    close_period(actor=None, quarter=Q3)
    with pytest.raises(Conflict, match='drop 1 job, such as "1", that ran in 2026Q3, which is closed'):
        load_jobs(autumn, replace=True)
    with pytest.raises(CommandError, match="main has jobs in 2026Q3, which is closed"):
        command("cluster", "main", "--remove")
    assert (funded(Q4)["alder"], card_hours()) == (1000, {"alder": 910})


@pytest.mark.parametrize("day", ["2026-11-01", "2026-05-01"], ids=["a later quarter", "an earlier quarter"])
def test_another_job_with_the_same_id_does_not_stand_in_for_a_closed_one(lab, day):
    load_jobs(spent(1, "alder", 900, "2026-08-01"))
    close_period(actor=None, quarter=Q3)
    with pytest.raises(Conflict, match='drop 1 job, such as "1", that ran in 2026Q3, which is closed'):
        load_jobs(spent(1, "alder", 10, day), replace=True)
    assert (funded(Q4)["alder"], card_hours()) == (1000, {"alder": 900})


def test_a_correction_may_shift_a_job_over_a_closed_quarters_end(lab):
    load_jobs("1,alder,10,2026-09-30T20:00Z,2026-09-30T20:00Z,2026-09-30T22:00Z")
    close_period(actor=None, quarter=Q3)
    load_jobs("1,alder,10,2026-10-01T04:00Z,2026-10-01T04:00Z,2026-10-01T06:00Z", replace=True)
    assert (funded(Q4)["alder"], card_hours()) == (1020, {"alder": 20})


def test_what_came_after_a_closing_can_be_taken_back_and_the_rest_corrected(lab):
    load_jobs(spent(1, "alder", 900, "2026-08-01"))
    close_period(actor=None, quarter=Q3)
    load_jobs(spent(2, "alder", 50, "2026-08-02"))
    load_jobs(spent(3, "alder", 70, "2026-08-02"), cluster="mian")
    assert funded(Q4)["alder"] == 880
    command("cluster", "mian", "--remove")
    load_jobs(spent(1, "alder", 900, "2026-08-01"), replace=True)
    assert funded(Q4)["alder"] == 1000
    load_jobs(spent(1, "alder", 800, "2026-08-01"), replace=True)
    assert funded(Q4)["alder"] == 1100


@pytest.mark.parametrize("day", ["2026-11-01", "2026-08-01"], ids=["this quarter", "a closed quarter"])
def test_an_owner_cannot_park_usage_where_nobody_pays_for_it(site, day):
    load_budgets("Lab/Vision/alder,2026Q3,1000")
    load_jobs(spent(1, "alder", 1000, day))
    close_period(actor=None, quarter=Q3)
    shell = create_node(actor=site.director, parent=site.vision, name="shell", kind="project")
    terms = {"actor": site.director, "account": "alder", "project": shell, "since": date.fromisoformat(day)}
    with pytest.raises(Conflict, match="shell is 1,000 GPU-hours short in 2026Q4"):
        assign_account(**terms)
    assert card_hours("project") == {"Lab/Vision/alder": 1000}
    transfer(site.birch, shell, 1000)
    assign_account(**terms)
    assert card_hours("project") == {"Lab/Vision/shell": 1000}


def test_an_owner_cannot_move_an_account_away_from_its_overdraft(site):
    load_jobs(spent(1, "alder", 1200))
    with pytest.raises(Conflict, match="alder is overdrawn by 200 GPU-hours in 2026Q4"):
        assign_account(actor=site.owner, account="alder", project=site.birch)
    transfer(site.birch, site.alder, 200)
    assert assign_account(actor=site.owner, account="alder", project=site.birch).project == site.birch


def test_an_owner_cannot_part_protected_runs_from_the_time_that_pays_for_them(site, site_clock):
    site_clock.set("2026-11-10T12:00Z")
    load_jobs(job_row(1, "alder", 10, "2026-11-10T10:00Z"))  # 20 GPU-hours so far, and 60 more while it is protected.
    Cluster.objects.update(mode=Cluster.Mode.ENFORCE)
    shell = create_node(actor=site.director, parent=site.vision, name="shell", kind="project")
    with pytest.raises(Conflict, match="shell is 60 GPU-hours short"):
        assign_account(actor=site.director, account="alder", project=shell)
    terms = {"actor": site.director, "source": site.alder, "target": shell, "quarter": Q4, "reason": "-"}
    with pytest.raises(Conflict, match="must keep 60 GPU-hours for runs that are still protected, so it can spare 920"):
        ledger.transfer(gpu_seconds=921 * HOUR, **terms)
    ledger.transfer(gpu_seconds=920 * HOUR, **terms)
    assert funded(Q4, held=True)["alder"] == 80
    Job.objects.update(needs={"begun_s": Run.objects.get().start_s + HOUR})  # Its protection counts from then.
    assert protected_in(Q4, [site.alder.pk]) == {site.alder.pk: 70 * HOUR}


def test_an_overdraft_is_paid_when_its_project_ends(site):
    load_budgets("Lab/Vision/cedar,2026Q4,100", "Lab/Vision/elm,2026Q4,100")
    load_jobs(spent(1, "cedar", 300), spent(2, "elm", 300))
    cedar = node("Lab/Vision/cedar")
    transfer(site.alder, site.vision, 150)
    with pytest.raises(Conflict, match="overdrawn by 200 GPU-hours in 2026Q4, and Lab/Vision can spare 150"):
        archive_node(actor=site.director, node=cedar)
    transfer(site.alder, cedar, 50)
    archive_node(actor=site.director, node=node("Lab/Vision/cedar"))
    merge_projects(actor=site.director, project=node("Lab/Vision/elm"), into=site.alder)
    assert funded(Q4, held=True) == {"alder": 600, "cedar": 300, "elm": 300, "birch": 1000}


def top_up_from(site, hours):
    request = ask(actor=site.rival, project=site.birch, kind="top_up", reason="Deadline", gpu_seconds=hours * HOUR)
    decide(actor=site.owner, request=request, approve=True, source=site.alder)


TAKINGS = {
    "transfer": lambda site, hours: transfer(site.alder, site.birch, hours, site.owner),
    "top-up": top_up_from,
    "adjustment": lambda site, hours: ledger.adjust(
        actor=None, node=site.alder, quarter=Q4, gpu_seconds=-hours * HOUR, reason="Less"
    ),
    "import": lambda site, hours: load_budgets(f"Lab/Vision/alder,2026Q4,{1000 - hours}"),
    "plan": lambda site, hours: published(site.owner, site.root, {site.alder: 1000 - hours}, Q4),
}


@pytest.mark.parametrize("take", TAKINGS.values(), ids=list(TAKINGS))
def test_hours_that_a_reservation_needs_cannot_be_taken(site, take):
    approve(site.alder, "reservation", 8, from_hour=24, hours=100, cluster="main")
    assert "alder (200 GPU-hours to spare)" in words(html(site.owner, "/budgets/transfer/"))
    with pytest.raises((Conflict, BadFile), match=r"must keep 800|at least 800"):
        take(site, 201)
    take(site, 200)
    assert funded(Q4)["alder"] == 800


@pytest.mark.parametrize("hours", [300, 1000])
def test_a_first_grant_by_hand_holds_from_the_quarters_start_as_an_import_does(lab, hours):
    cedar = create_node(actor=None, parent=lab.vision, name="cedar", kind="project")
    assign_account(actor=None, account="cedar", project=cedar)
    for target, source in ((lab.vision, None), (cedar, lab.vision)):
        ledger.grant(actor=None, source=source, target=target, quarter=Q4, gpu_seconds=hours * HOUR, reason="Budget")
    load_budgets(f"Lab/Vision/alder,2026Q4,{hours}")
    for account in ("alder", "cedar"):
        run_daily(account, 1, hours=10)
    imported, by_hand = (at("budget", project) for project in (lab.alder, cedar))
    assert headline(lab.admin, by_hand) == headline(lab.admin, imported)
    assert ("ran out 30 Oct" in headline(lab.admin, by_hand)) == (hours == 300)
    lines = [trace(html(lab.admin, address), "Left")["y"] for address in (imported, by_hand)]
    assert lines[0] == lines[1] and lines[1][0] == hours
