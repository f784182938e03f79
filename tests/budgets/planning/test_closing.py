"""A closed quarter stays as it was, whatever happens later."""

from datetime import date
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from budgets import ledger, refunds
from budgets.accounts import assign_account
from budgets.archiving import archive_node, merge_projects, restore_node
from budgets.closing import close_period
from budgets.models import Entry
from budgets.planning.reports import report_rows
from budgets.pricing import set_rate
from budgets.rollup import rebuild_usage
from budgets.tree import create_node, move_node, rename_node
from common.errors import Conflict, NotAllowed
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.cycle import run_cycle
from tabular import BadFile
from tests.budgets.planning.support import Q1, Q3, funded
from tests.builders import HOUR, Q4, card_hours, job_row, load_budgets, load_jobs, node, signed_in
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit


def command(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue()


def run(job, account, gpus, hours=10, day="2026-08-01"):
    return job_row(job, account, gpus, f"{day}T00:00Z", f"{day}T{hours:02}:00Z")


@pytest.fixture
def summer(lab):
    """In 2026Q3 alder used 80 of 500 GPU-hours and birch 40 of 50. 10 more were Unassigned."""
    load_budgets("Lab/Vision/alder,2026Q3,500", "Lab/Speech/birch,2026Q3,50")
    set_rate(actor=None, model="unknown", since=date(2026, 1, 1), weight=Decimal(1), price=Decimal(2))
    load_jobs(run(1, "alder", 8), run(2, "birch", 4), run(3, "stray", 1))
    return lab


def everything_about_q3(lab):
    period = ("--period", "2026Q3", "--format", "json")
    usage = [command("report", "usage", "--by", by, *period) for by in ("project", "account", "model")]
    reports = [report_rows(portfolio, Q3) for portfolio in (lab.root, lab.vision, lab.speech)]
    return usage, command("report", "balances", *period), reports, Entry.objects.filter(period="2026Q3").count()


LATER = {  # What happens, and the budgets of alder and birch in 2026Q4 afterwards.
    "late usage": (lambda lab: load_jobs(run(4, "alder", 2)), (980, 1000)),
    "late usage across the boundary": (
        lambda lab: load_jobs(job_row(4, "birch", 1, "2026-09-30T20:00Z", "2026-10-01T03:00Z")),
        (1000, 996),
    ),
    "the same file again": (lambda lab: load_jobs(run(1, "alder", 8)), (1000, 1000)),
    "a corrected end": (lambda lab: load_jobs(run(1, "alder", 8, hours=12)), (984, 1000)),
    "an account changes hands": (
        lambda lab: assign_account(actor=None, account="alder", project=lab.birch, since=date(2026, 7, 1)),
        (1080, 920),
    ),
    "a stray is assigned": (lambda lab: assign_account(actor=None, account="stray", project=lab.alder), (990, 1000)),
    "a new rate": (
        lambda lab: set_rate(actor=None, model="unknown", since=date(2026, 10, 1), weight=Decimal(3)),
        (1000, 1000),
    ),
    "a move": (lambda lab: move_node(actor=None, node=lab.alder, parent=lab.speech), (1000, 1000)),
    "a rename": (lambda lab: rename_node(actor=None, node=lab.vision, name="Sight"), (1000, 1000)),
    "a merge": (lambda lab: merge_projects(actor=lab.owner, project=lab.alder, into=lab.birch), (None, 2000)),
    "archiving": (lambda lab: archive_node(actor=lab.owner, node=lab.alder), (None, 1000)),
    "budgets again": (lambda lab: load_budgets("Lab/Vision/alder,2026Q3,500", "Lab/New/cedar,2026Q4,5"), (1000, 1000)),
    "a refund from the loop": (
        lambda lab: refunds.refund(actor=None, project=lab.alder, quarter=Q3, gpu_seconds=HOUR, reason="Lost"),
        (1001, 1000),
    ),
}


@pytest.mark.parametrize(("change", "budgets"), LATER.values(), ids=list(LATER))
def test_nothing_changes_a_closed_quarter(summer, change, budgets):
    close_period(actor=summer.owner, quarter=Q3)
    before = everything_about_q3(summer)
    assert [(row["name"], row["used"] / HOUR, row["cost_milli"]) for row in before[2][1]] == [
        ("Vision", 80, 160_000),
        ("alder", 80, 160_000),
    ]
    change(summer)
    for _ in ("as it happened", "after a rebuild"):
        assert everything_about_q3(summer) == before
        assert (funded(Q4).get("alder"), funded(Q4)["birch"]) == budgets
        rebuild_usage()


def test_changes_aimed_at_a_closed_quarter_are_refused(summer):
    close_period(actor=None, quarter=Q3)
    terms = {"actor": summer.admin, "quarter": Q3, "gpu_seconds": HOUR, "reason": "Why not"}
    for change in (
        lambda: ledger.grant(source=None, target=summer.alder, **terms),
        lambda: ledger.transfer(source=summer.alder, target=summer.birch, **terms),
        lambda: ledger.adjust(node=summer.alder, **terms),
        lambda: refunds.refund(project=summer.alder, **terms),
        lambda: set_rate(actor=None, model="unknown", since=date(2026, 9, 30), weight=Decimal(2)),
        lambda: set_rate(actor=None, model="unknown", since=date(2026, 2, 1), weight=Decimal(2)),
    ):
        with pytest.raises(Conflict, match="2026Q3 is closed"):
            change()
    with pytest.raises(BadFile, match="row 3, column period: 2026Q3 is closed"):
        load_budgets("Lab/Vision/alder,2026Q4,1", "Lab/Vision/alder,2026Q3,501")
    assert funded(Q4)["alder"] == 1000


def test_late_usage_goes_to_the_earliest_open_quarter_and_still_counts_in_all_time(summer, site_clock):
    site_clock.set("2027-04-10T00:00Z")
    for quarter in (Q4, Q3):
        close_period(actor=None, quarter=quarter)
    merge_projects(actor=None, project=summer.alder, into=summer.birch)
    for _ in range(2):
        load_jobs(run(4, "alder", 2))
    assert funded(Q1, held=True) == {"birch": -20}
    assert (card_hours(quarter=Q3)["alder"], card_hours()["alder"]) == (80, 100)


def test_a_failure_in_a_closed_quarter_is_refunded_and_fails_no_cycle(summer, site_clock):
    cluster = simulated_cluster()
    site_clock.set("2026-09-30T20:00Z")
    job = submit(cluster, "alder")
    run_cycle(cluster)
    site_clock.advance(2 * HOUR)
    with open_world(cluster) as world:
        world.fail(world.nodes["n1"])
    site_clock.set("2026-10-02T00:00Z")
    close_period(actor=None, quarter=Q3)
    before = everything_about_q3(summer)
    assert [run_cycle(cluster).problem for _ in range(2)] == ["", ""]
    assert everything_about_q3(summer) == before
    assert list(Entry.objects.filter(reason__contains=f"killed job {job}").values_list("period", flat=True)) == [
        "2026Q4"
    ]
    assert funded(Q4)["alder"] == 1000  # The late usage, and its refund.


def test_carry_over_is_none_by_default_or_capped_and_happens_once(summer, site_clock, settings):
    assert "carried over 110 GPU-hours" in command("close_period", "2026Q3", "--carry-over", "20")
    assert "already closed" in command("close_period", "2026Q3")
    assert funded(Q4, held=True) == {"alder": 1100, "birch": 1010}
    with pytest.raises(CommandError, match="carry-over of 20%"):
        command("close_period", "2026Q3", "--carry-over", "50")
    with pytest.raises(CommandError, match="runs until 2026-12-31"):
        command("close_period", "2026Q4")
    site_clock.set("2027-01-01T00:00Z")
    command("close_period", "2026Q4")
    assert funded(Q1) == {}


def test_a_closed_quarter_is_not_offered_for_closing(summer):
    client = signed_in(summer.admin)
    assert "Close 2026Q3 for good" in client.get("/planning/close/").text
    close_period(actor=None, quarter=Q3)
    assert "2026Q3 is already closed." in client.get("/planning/close/", follow=True).text


def test_closing_takes_the_owner_of_the_whole_site(summer):
    create_node(actor=None, parent=None, name="Another lab", kind="portfolio")
    for actor in (summer.owner, summer.lead, summer.operator, summer.outsider):
        with pytest.raises(NotAllowed):
            close_period(actor=actor, quarter=Q3)


def test_a_merge_hands_on_accounts_people_and_spare_time_but_not_the_past(summer, site_clock):
    load_jobs(run(5, "alder", 1, day="2026-10-05"))
    load_budgets("Lab/Vision/alder,2027Q1,300")
    merge_projects(actor=summer.owner, project=summer.alder, into=summer.birch)
    site_clock.set("2026-11-13T00:00Z")
    load_jobs(run(6, "alder", 3, day="2026-11-12"))
    assert card_hours("project", Q4) == {"Lab/Vision/alder": 10, "Lab/Speech/birch": 30}
    assert (funded(Q4, held=True), funded(Q1, held=True)) == ({"alder": 10, "birch": 1990}, {"birch": 300})
    assert signed_in(summer.member).get(summer.birch.get_absolute_url()).status_code == 200


def test_an_archived_project_gets_nothing_until_it_is_restored(summer, site_clock):
    with pytest.raises(Conflict, match="still holds alder"):
        archive_node(actor=summer.owner, node=summer.vision)
    archive_node(actor=summer.owner, node=summer.alder)
    site_clock.set("2026-11-13T00:00Z")
    load_jobs(run(6, "alder", 3, day="2026-11-12"))
    assert (funded(Q4, held=True), card_hours("project", Q4)) == ({"Vision": 1000, "birch": 1000}, {"Unassigned": 30})
    assert "alder" not in command("report", "balances", "--period", "2027Q1")
    assert "Restore" in signed_in(summer.owner).get(summer.alder.get_absolute_url()).text
    with pytest.raises(BadFile, match="is archived"):
        load_budgets("Lab/Vision/alder,2027Q1,300")
    restore_node(actor=summer.owner, node=node("Lab/Vision/alder"))
    load_budgets("Lab/Vision/alder,2027Q1,300")
    assert funded(Q1)["alder"] == 300
