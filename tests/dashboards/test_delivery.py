import io
import json
from datetime import date, timedelta

import pytest
from django.core.management import CommandError, call_command

from budgets.balances import balances
from budgets.periods import parse_period
from dashboards.advice.moves import suggest_moves
from dashboards.delivery import Verdict, deliveries, summed_deliveries
from dashboards.horizon import Horizon
from dashboards.summaries.keeping import summarize
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs, load_nodes, node, signed_in

ALDER, BIRCH, CEDAR = "Lab/Vision/alder", "Lab/Speech/birch", "Lab/Speech/cedar"
Q3 = Q4.plus(-1)
QUARTER_HOURS = 92 * 24


@pytest.fixture
def last_quarter(lab):
    """Alder holds all 8 cards through 2026Q3. Birch's job never starts, and cedar submits none."""
    cards = {ALDER: 4, BIRCH: 2, CEDAR: 2}
    load_budgets(*(f"{path},2026Q3,{count * QUARTER_HOURS}" for path, count in cards.items()))
    load_nodes("n1,8,H100")
    load_jobs(job_row(1, "alder", 8, "2026-07-01", "2026-10-01"), "2,birch,4,2026-07-01,,")
    return lab


def report(*arguments):
    out = io.StringIO()
    call_command("report", *arguments, "--format=json", stdout=out, stderr=io.StringIO())
    return {row.get("path") or row["name"]: row for row in json.loads(out.getvalue())}


@pytest.mark.parametrize(("period", "hours"), [("2026Q3", QUARTER_HOURS), ("2026-08", 31 * 24)])
def test_a_job_that_never_started_was_owed_its_share(last_quarter, period, hours):
    rows = report("delivery", f"--period={period}")
    names = ("budget", "asked", "owed", "delivered", "used")
    cards = {path: [round(row[name] / hours, 4) for name in names] for path, row in rows.items()}
    assert cards == {
        "Lab": [8, 12, 6, 8, 8],
        "Lab/Speech": [4, 4, 2, 0, 0],
        BIRCH: [2, 4, 2, 0, 0],
        CEDAR: [2, 0, 0, 0, 0],
        "Lab/Vision": [4, 8, 4, 8, 8],
        ALDER: [4, 8, 4, 8, 8],
    }
    assert [rows[path]["verdict"] for path in (ALDER, BIRCH, CEDAR)] == [
        "served",
        "asked and did not get",
        "asked for little",
    ]
    assert rows["Lab"]["of_owed"] == round(4 / 6, 4)  # Alder's surplus does not make up for birch.
    assert report("usage", f"--period={period}")[ALDER]["gpu_hours"] == 8 * hours


def test_with_no_records_nothing_is_said_to_be_owed(last_quarter):
    row = report("delivery", "--period=2026-05")[ALDER]
    assert (row["owed"], row["delivered"], row["verdict"]) == (None, None, "unknown")
    assert "is unknown" in signed_in(last_quarter.owner).get("/reports/delivery/?period=2026-05").text


@pytest.mark.parametrize("text", ["2026-13", "2026-8", "08-2026", "2026-08-01", ""])
def test_a_period_that_is_neither_is_refused(lab, text):
    with pytest.raises(CommandError, match="not a quarter or a month"):
        report("delivery", f"--period={text}")


def test_a_team_that_asked_for_more_than_an_overfunded_site_has_is_not_said_to_have_asked_for_little(lab):
    load_budgets(f"{ALDER},2026Q3,{32 * QUARTER_HOURS}")
    load_nodes("n1,8,H100")
    load_jobs(job_row(1, "alder", 8, "2026-07-01", "2026-10-01"), *(f"{n},alder,8,2026-07-01,," for n in (2, 3, 4)))
    found = deliveries(parse_period("2026Q3"))[lab.alder.pk]
    assert (found.verdict, found.used) == (Verdict.SERVED, found.budget / 4)


def test_pages_tell_a_starved_team_from_one_that_did_not_ask(last_quarter):
    summarize()
    client = signed_in(last_quarter.owner)
    birch, cedar = (client.get(f"{node(path).get_absolute_url()}?period=2026Q3").text for path in (BIRCH, CEDAR))
    assert "It asked and did not get.</b> It had 0% of the 4,416 GPU-hours" in birch
    assert "It did not ask for any" in cedar
    assert "birch (0% of owed)" in client.get("/budgets/?period=2026Q3").text
    lines = b"".join(client.get("/budgets/?period=2026Q3&csv=budgets").streaming_content).decode().splitlines()
    words = {line.split(",")[0]: line.split(",")[-2] for line in lines}
    assert (words[BIRCH], words[CEDAR], words[ALDER]) == ("asked and did not get", "asked for little", "spent")
    assert "67% of what was owed in 2026-08" in client.get("/reports/delivery/?period=2026-08").text


def test_the_pages_of_budgets_follow_the_summaries_and_never_show_a_part_of_one(last_quarter):
    def owed_hours():
        return summed_deliveries([balances(Q3)[last_quarter.birch.pk]], Q3)[last_quarter.birch.pk].owed / HOUR

    summarize(most_days=5)
    assert owed_hours() == pytest.approx(2 * QUARTER_HOURS)
    summarize()
    load_budgets(f"{BIRCH},2026Q3,100")
    assert owed_hours() == pytest.approx(2 * QUARTER_HOURS)
    summarize()
    assert owed_hours() == pytest.approx(100, abs=0.01)


def test_no_page_waits_for_a_large_quarter_that_is_not_summed_up_yet(last_quarter, monkeypatch):
    monkeypatch.setattr("dashboards.summaries.owed.FEW_RUNS", 0)
    birch = balances(Q3)[last_quarter.birch.pk]
    assert summed_deliveries([birch], Q3)[birch.node.pk].verdict == Verdict.UNKNOWN
    summarize()
    assert summed_deliveries([birch], Q3)[birch.node.pk].verdict == Verdict.STARVED


def test_people_see_the_delivery_of_their_own_projects(last_quarter):
    summarize()
    for user, paths in ((last_quarter.lead, [ALDER]), (last_quarter.outsider, [])):
        client = signed_in(user)
        assert [row["path"] for row in client.get("/api/v1/delivery/?period=2026-08").json()["results"]] == paths
        for url in ("/reports/delivery/", "/budgets/", last_quarter.alder.get_absolute_url()):
            assert "birch" not in client.get(f"{url}?period=2026Q3").text
    client = signed_in(last_quarter.rival)
    [row] = client.get("/api/v1/delivery/?period=2026Q3").json()["results"]
    assert (row["owed"], row["of_owed"], row["verdict"]) == (2 * QUARTER_HOURS, 0, "asked and did not get")
    assert client.get("/api/v1/delivery/?period=soon").status_code == 400


@pytest.mark.parametrize(("waits_since", "givers"), [(None, [BIRCH]), ("2026-10-01", []), ("2026-11-05", [])])
def test_no_move_takes_from_a_starved_team(lab, waits_since, givers):
    """Birch uses 8 hours a day. In the last case it has still had over three quarters of what it is owed."""
    load_nodes("n1,1,H100", "n2,1,H100")
    days = [date(2026, 10, 1) + timedelta(days=number) for number in range(40)]
    hours = {"alder": 18, "birch": 8}
    load_jobs(*(job_row(f"{a}{d}", a, 1, f"{d}T00:00Z", f"{d}T{h:02}:00Z") for a, h in hours.items() for d in days))
    if waits_since:
        load_jobs(f"w,birch,1,{waits_since},,")
    assert deliveries(Q4)[lab.birch.pk].delivered == 40 * 8 * HOUR
    assert [move.giver.node.path for move in suggest_moves(lab.owner, Horizon.of(Q4))] == givers
