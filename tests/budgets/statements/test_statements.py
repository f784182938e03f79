import io
import json
import threading
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from budgets.charges import Charge, charging
from budgets.closing import close_period
from budgets.cost_centres import set_cost_centre
from budgets.models import Account, DailyUsage, GpuModel
from budgets.periods import parse_period
from budgets.refunds import refund
from budgets.statements.models import IssuedLine, IssuedStatement
from budgets.statements.reading import statement_of
from budgets.statements.unfunded import set_unfunded_billing, unfunded_price
from budgets.tree import move_node, rename_node
from budgets.usage import totals
from common.errors import Conflict, NotAllowed
from engine.units import CARD
from tests.budgets.awards.support import Q3, award_for, use
from tests.budgets.statements.support import costs, issue, price, read
from tests.builders import HOUR, Q4, build_lab, seconds, signed_in


@pytest.fixture
def billed(lab):
    """In September alder used 1,000 card-hours and birch 500, at 1.50 each. In October alder used 100."""
    price("1.5")
    use("alder", "2026-09-10", 1000)
    use("birch", "2026-09-20", 500)
    use("alder", "2026-10-05", 100)
    return lab


def centre(node, name, since=None):
    return set_cost_centre(actor=None, node=node, name=name, since=since and date.fromisoformat(since))


def report(*arguments):
    call_command("report", *arguments, "--format=json", stdout=(out := io.StringIO()), stderr=io.StringIO())
    return json.loads(out.getvalue())


def test_a_backdated_price_leaves_an_issued_september_unchanged(billed):
    issued = issue("2026-09")
    price("2", since="2026-09-01")
    rename_node(actor=None, node=billed.birch, name="beech")
    assert read("2026-09").lines == issued.lines
    assert costs("2026-09") == {"alder": 1500, "birch": 750}
    assert costs("2026-10") == {"alder": 200 + 500, "beech": 250}
    assert read("2026-10").sums.corrections.part_seconds == 0
    assert issue("2026-10").issued.number == 2
    assert read("2026-11").lines == []


def test_a_refund_of_50_000_hours_is_a_credit(billed):
    issue("2026-09")
    refund(actor=billed.admin, project=billed.alder, quarter=Q4, gpu_seconds=50_000 * HOUR, reason="A bad switch")
    sums = read("2026-11").sums
    assert (sums.credits.cost, sums.credits.refunded_gpu_hours, sums.total.card_hours) == (-75_000, 50_000, 0)


def test_a_refund_for_an_issued_month_corrects_it_at_the_price_that_was_paid(billed):
    price("5", model="H100", weight="2.5")
    use("birch", "2026-09-21", 200, "H100")  # It has now paid 1,750 for 1,000 GPU-hours.
    price("9", since="2026-10-01")
    issue("2026-09")
    refund(actor=billed.admin, project=billed.birch, quarter=Q3, gpu_seconds=100 * HOUR, reason="A bad switch")
    assert [(line.subject.month, line.amounts.cost) for line in read("2026-10").lines if line.is_correction] == [
        ("2026-09", -175)
    ]


def test_usage_that_comes_after_a_closing_is_billed(billed):
    issue("2026-09")
    close_period(actor=None, quarter=Q3)
    use("birch", "2026-09-02", 10)
    assert costs("2026-10") == {"alder": 150, "birch": 15}


def test_months_before_the_first_statement_are_not_billed_on_it(billed):
    with pytest.raises(Conflict, match="Nothing was used"):
        issue("2025-10")
    with pytest.raises(Conflict, match="Usage began in 2026-09"):
        issue("2026-10")
    issue("2026-10", as_first=True)
    use("birch", "2026-09-02", 10)
    assert read("2026-11").lines == []
    assert costs("2026-09") == {"alder": 1500, "birch": 765}


def test_usage_with_no_price_is_unknown_until_it_has_one(billed):
    use("birch", "2026-08-03", 8, "B200")
    use("alder", "2026-08-03", 2)
    assert [
        (row["cost"], row["unpriced_card_hours"]) for row in report("statement", "--period=2026-08", "--by=project")
    ] == [
        (None, 8),
        (3, 0),
    ]
    assert "8 card-hours is unknown" in issue("2026-08").warnings[0]
    assert "B200" in signed_in(billed.admin).get("/statements/2026-08/").text
    price("4", model="B200")
    assert (read("2026-09").sums.corrections.cost, read("2026-09").warnings) == (32, [])


def test_unfunded_runs_are_free_until_the_site_bills_them(lab):
    price("2")
    account, model = Account.objects.get(name="alder").pk, GpuModel.objects.get(name="A100").pk
    starts = [seconds("2026-10-05T00:00Z"), seconds("2026-10-25T00:00Z")]
    with charging() as charger:
        charger.replace([], [Charge(s, account, "main", "", model, False, CARD, s, s + HOUR) for s in starts])
    assert (costs("2026-10"), read("2026-10").sums.total.card_hours, unfunded_price()) == ({"alder": 0}, 2, "free")
    signed_in(lab.admin).post("/statements/unfunded/", {"is_billed": "billed", "since": "2026-11-10"})
    assert (costs("2026-10"), unfunded_price()) == ({"alder": 0}, "billed in money but uses no budget")
    set_unfunded_billing(actor=None, is_billed=True, since=date(2026, 10, 20))
    assert costs("2026-10") == {"alder": 2}


def test_cost_centres_are_dated_and_inherited(billed):
    centre(billed.root, "CC-1")
    centre(billed.speech, "CC-2", "2026-09-15")
    use("birch", "2026-09-14", 10)
    assert costs("2026-09", "cost_centre") == {"CC-1": 1515, "CC-2": 750}
    assert not centre(billed.speech, " cc-2 ")
    centre(billed.birch, "cc-1", "2026-09-20")
    assert costs("2026-09", "cost_centre") == {"CC-1": 2265}
    centre(billed.birch, "", "2026-09-20")
    assert costs("2026-09", "cost_centre") == {"CC-1": 1515, "CC-2": 750}


def test_by_default_neither_a_move_nor_a_new_cost_centre_rebills_the_past(billed):
    centre(billed.vision, "CC-1")
    centre(billed.speech, "CC-2")
    issue("2026-09")
    move_node(actor=None, node=billed.alder, parent=billed.speech)
    centre(billed.birch, "CC-3")
    use("alder", "2026-11-10", 2)
    assert costs("2026-10", "cost_centre") == {"CC-1": 150}
    assert costs("2026-11", "cost_centre") == {"CC-2": 3}


def test_an_award_is_billed_what_it_paid(billed):
    award_for(billed.alder, "NSF-1", "2026-10-01", "2026-12-31", 60)
    assert costs("2026-10", "award") == {"NSF-1": 90, "No award": 60}


def test_the_report_agrees_with_the_usage_reports(billed):
    price("1.337", since="2026-09-15")
    for period in ("2026-09", "2026Q3"):
        usage = totals(DailyUsage.objects.during(parse_period(period)), "project")
        rows = report("statement", f"--period={period}", "--by=project")
        assert {(row["name"], row["card_hours"], row["cost"]) for row in rows} == {
            (total.name, total.card_hours, total.cost) for total in usage
        }


@pytest.mark.parametrize(
    ("month", "code"),
    [("2026-08", "issued"), ("2026-07", "out_of_order"), ("2026-10", "out_of_order"), ("2026-11", "not_over")],
)
def test_months_are_issued_once_in_order_and_when_over(billed, month, code):
    use("alder", "2026-08-03", 2)
    issue("2026-08")
    with pytest.raises(Conflict) as refusal:
        issue(month)
    assert (refusal.value.code, IssuedStatement.objects.count()) == (code, 1)


def test_two_admins_at_once_issue_one_statement(transactional_db, site_clock):
    build_lab()
    use("alder", "2026-09-10", 10)
    outcomes, together = [], threading.Barrier(2)

    def attempt():
        together.wait()
        try:
            outcomes.append(issue("2026-09").issued.number)
        except Conflict as error:
            outcomes.append(error.code)
        finally:
            connection.close()

    threads = [threading.Thread(target=attempt) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert (set(outcomes), IssuedLine.objects.count()) == ({1, "issued"}, 1)


def test_issuing_drafts_outside_the_lock_and_what_arrives_meanwhile_is_billed_next(billed, monkeypatch):
    def draft_and_be_overtaken(month):
        assert len(connection.savepoint_ids) == depth
        draft = statement_of(month)
        use("alder", "2026-09-11", 10)
        return draft

    depth = len(connection.savepoint_ids)
    monkeypatch.setattr("budgets.statements.issuing.statement_of", draft_and_be_overtaken)
    issue("2026-09")
    assert (costs("2026-09")["alder"], read("2026-10").sums.corrections.cost) == (1500, 15)


def test_only_the_draft_that_the_admin_saw_is_issued(billed):
    client = signed_in(billed.admin)
    seen = client.get("/statements/2026-09/").context["statement"]
    use("alder", "2026-09-11", 1)
    page = client.post("/statements/2026-09/issue/", {"confirm": seen.confirm}, follow=True)
    assert "nothing was issued" in page.text
    assert not IssuedStatement.objects.exists()
    client.post("/statements/2026-09/issue/", {"confirm": page.context["statement"].confirm})
    assert read("2026-09").issued.actor == billed.admin
    assert read("2026-09").lines == page.context["statement"].lines
    with pytest.raises(TypeError):
        IssuedLine.objects.update(cents=0)


def test_the_command_issues_what_its_dry_run_showed(billed):
    call_command("issue_statement", "2026-09", "--dry-run", stdout=io.StringIO(), stderr=(said := io.StringIO()))
    assert not read("2026-09").issued
    token = said.getvalue().partition("--confirm ")[2].split()[0]
    call_command("issue_statement", "2026-09", "--confirm", token, stdout=(out := io.StringIO()), stderr=said)
    assert read("2026-09").issued
    assert "2,250.00" in out.getvalue()


def test_people_see_only_the_lines_of_their_projects(billed):
    centre(billed.root, "CC-1")
    with pytest.raises(NotAllowed):
        issue("2026-09", billed.owner)
    issue("2026-09")
    price("2", since="2026-09-01")
    assert costs("2026-09", "cost_centre", billed.viewer) == {"CC-1": 1500}
    assert costs("2026-10", "project", billed.rival) == {"birch": 250}
    assert costs("2026-10", "project", billed.outsider) == {}
    client = signed_in(billed.rival)
    for address in ("/statements/", "/statements/2026-09/?lines=all", "/api/v1/statements/2026-09/lines/"):
        text = client.get(address).text
        assert "750" in text
        assert "alder" not in text
        assert "2,250" not in text
    assert client.get("/api/v1/statements/2026-09/").json()["cost"] == 750
    assert client.get("/api/v1/statement-totals/?period=2026Q3").json()["results"][0]["cost"] == 750


def test_exports_hold_exact_amounts_and_no_formulas(billed):
    centre(billed.vision, "=1+1")
    price("1.337", since="2026-09-15")
    client = signed_in(billed.admin)
    text = b"".join(client.get("/statements/2026-09/?format=csv").streaming_content).decode()
    assert text.splitlines()[1:] == [
        "'=1+1,1000.0,0.0,1500.00,0.00,0.00,1500.00",
        "No cost centre,500.0,0.0,668.50,0.00,0.00,668.50",
    ]
    book = openpyxl.load_workbook(io.BytesIO(client.get("/statements/2026-09/?format=xlsx").content))
    groups, lines = book.worksheets
    assert (groups["A2"].value, groups["A2"].data_type, groups["G4"].value) == ("=1+1", "s", 2168.5)
    assert sum(Decimal(str(cell.value)) for cell in lines["K"][1:]) == Decimal("2168.50")


def test_an_owner_sets_a_cost_centre_on_its_page_and_by_the_api(billed):
    client = signed_in(billed.owner)
    client.post(f"/budgets/{billed.vision.pk}/cost-centre/", {"name": "CC-1"})
    body = {"node": "Lab/Speech", "name": "CC-2", "since": "2026-09-01"}
    assert client.post("/api/v1/cost-centres/", body, content_type="application/json").json()["name"] == "CC-2"
    assert costs("2026-09", "cost_centre") == {"CC-1": 1500, "CC-2": 750}
    assert "CC-1" in client.get(billed.alder.get_absolute_url()).text


def test_a_lab_with_no_prices_is_shown_no_statements(lab):
    client = signed_in(lab.admin)
    assert "/statements/" not in client.get("/reports/").text + client.get(lab.alder.get_absolute_url()).text
    price("1")
    assert "/statements/" in client.get("/reports/").text


def test_a_period_may_be_a_month_or_is_told_why_not(billed):
    use("alder", "2026-11-02", 7)
    [alder] = [row for row in report("balances", "--period=2026-10") if row["path"] == billed.alder.path]
    assert (alder["used"], alder["budget"]) == (100, pytest.approx(1000 * 31 / 92, abs=0.01))
    client = signed_in(billed.admin)
    for by in ("project", "model"):
        assert client.get(f"/api/v1/usage/?period=2026-10&by={by}").json()["results"][0]["card_hours"] == 100
    assert len(client.get("/api/v1/runs/?period=2026-09").json()["results"]) == 2
    with pytest.raises(CommandError, match=r"2026-10 is a month, .* Its quarter is 2026Q4"):
        call_command("export_budgets", "--period=2026-10")
