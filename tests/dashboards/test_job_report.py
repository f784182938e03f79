"""Every figure was worked out by hand from the jobs below."""

import json
from datetime import date
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from budgets.models import GpuModel
from budgets.pricing import set_rate
from dashboards.operations.figures.behind import Behind
from dashboards.operations.scope import Scope
from dashboards.summaries.keeping import summarize
from engine.units import CARD
from scheduler_bridge.models import Cluster, Job, Node, SchedulerUser
from scheduler_bridge.telemetry.collecting import collect
from scheduler_bridge.telemetry.models import RunDay
from scheduler_bridge.telemetry.source import Activity, Device
from scheduler_bridge.web.job_report.advice import advice_on
from scheduler_bridge.web.job_report.report import JobReport
from tests.builders import HOUR, load_jobs, load_nodes, seconds, signed_in
from tests.dashboards.operations.support import Exporters, View, price

COLUMNS = "job,account,user,gpus,submit,start,end,node"
START, END = "2026-10-31T21:00Z", "2026-11-01T03:00Z"


def measure(site_clock, levels, memory_mib=None, source=Exporters):
    exporters = source(Cluster.objects.get(), site_clock)
    exporters.levels = levels
    exporters.readings = {key: {"memory_mib": memory_mib} for key in levels} if memory_mib else {}
    assert not collect(exporters.cluster, exporters).problem


def report(*arguments):
    call_command("report", *arguments, "--format", "json", stdout=(output := StringIO()))
    return json.loads(output.getvalue())


def advice(job_id="1"):
    return {piece.code: piece[1:] for piece in advice_on(JobReport(Job.objects.get(job_id=job_id)))}


def page_of(user, job_id, query=""):
    return signed_in(user).get(Job.objects.get(job_id=job_id).get_absolute_url() + query)


@pytest.fixture
def history(lab, site_clock):
    """Over the turn of a month and of a price, job 1 uses half of its cards and job 2 all. Job 3 is not measured."""
    price("2")
    set_rate(actor=None, model="H100", since=date(2026, 11, 1), weight=Decimal(1), price=Decimal(3))
    load_nodes("n1,8,H100", "n2,8,H100", "n3,2,H100", "n4,1,T4")
    load_jobs(
        f'1,alder,ann,16,2026-10-31T20:00Z,{START},{END},"n[1-2]"',
        f"2,birch,bob,2,{START},{START},{END},n3",
        f"3,alder,cat,1,{START},{START},{END},n4",
        header=COLUMNS,
    )
    SchedulerUser.objects.filter(name="cat").update(login=lab.member)
    sizes = {"n1": (8, 0.8), "n2": (8, 0), "n3": (2, 0.5)}
    measure(site_clock, {(node, card): level for node, (n, level) in sizes.items() for card in range(n)}, 6144)


def test_each_job_has_its_hours_of_the_period_at_each_days_price(history):
    fields = "job", "cluster", "card_hours", "idle_card_hours", "utilization", "cost"
    assert [[row[name] for name in fields] for row in report("jobs", "--period", "2026-11")] == [
        ["1", "main", 48, 24, 0.4, 144],
        ["2", "main", 6, 0, 0.5, 18],
        ["3", "main", 3, None, None, None],
    ]
    assert [row["cost"] for row in report("jobs")] == [96 + 144, 12 + 18, None]
    assert report("jobs", "--period", "2026-09") == []
    with pytest.raises(CommandError, match="not a quarter or a month"):
        report("jobs", "--period", "2026-13")


def test_the_report_is_the_same_from_summaries_from_records_and_from_both(history, lab):
    from_records = report("jobs")
    summarize()
    with CaptureQueriesContext(connection) as queries:
        assert report("jobs") == from_records
    assert not [query for query in queries if RunDay._meta.db_table in query["sql"]]
    assert [row["job"] for row in signed_in(lab.rival).get("/api/v1/job-reports/").json()["results"]] == ["2"]
    load_jobs(f"4,birch,bob,1,2026-11-01T00:00Z,2026-11-01T01:00Z,{END},n3", header=COLUMNS)
    *earlier, added = report("jobs")
    assert (earlier, added["job"], added["cost"]) == (from_records, "4", 6)


@pytest.mark.parametrize(("period", "days"), [("2026-10", ("10-01", "10-31")), ("2026Q4", ("10-01", "12-31"))])
def test_the_totals_are_those_of_usage_and_the_cockpit(history, lab, period, days):
    rows = report("jobs", "--period", period)
    held, idle, cost = (sum(row[name] or 0 for row in rows) for name in ("card_hours", "idle_card_hours", "cost"))
    span = {"from": f"2026-{days[0]}", "to": f"2026-{days[1]}"}
    overview = View(lab.operator, "overview", **span)
    assert held == sum(row["gpu_hours"] for row in report("usage", "--period", period))
    assert idle == overview.waterfall()["Held but idle"]
    assert cost == sum(row["cost"] or 0 for row in View(lab.operator, "cost", **span).rows("by-project"))
    behind = Behind(Scope(lab.operator, "losses", span), "idle").ranked
    assert behind[["key", "part_seconds"]].to_numpy().tolist() == [[Job.objects.get(job_id="1").pk, idle * CARD * HOUR]]
    total = signed_in(lab.operator).get(f"/reports/jobs/?period={period}").context["total"]
    assert total.idle_cost == pytest.approx(overview.waterfall("cost")["Held but idle"])


def test_lists_sort_by_waste_and_show_only_what_is_asked_and_allowed(history, lab):
    def on_page(user, address):
        rows = signed_in(user).get(address).context["table"].paginated_rows
        return "".join(row.record["job"] if "reports" in address else row.record.job_id for row in rows)

    def in_api(user, address):
        return "".join(row.get("job") or row["job_id"] for row in signed_in(user).get(address).json()["results"])

    for listed, address in [
        (on_page, "/reports/jobs/?period=2026-11"),
        (on_page, "/jobs/?period=2026-11&jobs-sort=-idle_card_hours"),
        (in_api, "/api/v1/job-reports/?period=2026-11"),
        (in_api, "/api/v1/jobs/?ordering=-idle_card_hours"),
    ]:
        assert [listed(user, address) for user in (lab.operator, lab.member, lab.rival)] == ["123", "13", "2"]
        assert [listed(user, f"{address}&mine=true") for user in (lab.member, lab.operator)] == ["3", ""]
        assert listed(lab.outsider, address) == ""
    assert on_page(lab.operator, "/reports/jobs/?jobs-sort=-utilization") == "213"
    assert in_api(lab.operator, "/api/v1/job-reports/?ordering=cost") == "213"
    assert on_page(lab.operator, "/reports/jobs/?period=last") == ""
    exported = b"".join(signed_in(lab.rival).get("/reports/jobs/?csv=jobs").streaming_content).decode()
    assert exported.splitlines()[1:] == ["2,,Lab/Speech/birch,bob,main,12.0,0.0,0.5,30.0,0.0"]


def test_a_jobs_page_and_the_api_name_its_idle_cards_and_spare_memory(history, lab):
    GpuModel.objects.filter(name="H100").update(memory_gib=80)
    GpuModel.objects.filter(name="T4").update(memory_gib=16)
    assert advice() == {
        "idle": (
            "8 of 16 cards were idle for 6 h.",
            "Ask for 8, or check that the program starts a process for each card.",
        ),
        "little_memory": ("Memory never rose above 6 of a card's 80 GiB.", "The 16 GiB T4 would hold it."),
    }
    assert "8 of 16 cards were idle for 6 h." in page_of(lab.member, "1").text
    address = f"/api/v1/job-reports/{Job.objects.get(job_id='1').pk}/"
    found = signed_in(lab.member).get(address).json()
    assert [found[name] for name in ("idle_card_hours", "idle_cost", "wait_s", "peak_memory_gib")] == [48, 120, HOUR, 6]
    assert [card["idle_s"] for card in found["cards"]] == [0] * 8 + [6 * HOUR] * 8
    assert signed_in(lab.rival).get(address).status_code == 404
    assert signed_in(lab.member).get(f"{address}?run=0").status_code == 400


def test_with_no_telemetry_use_is_unknown_and_wait_and_cost_are_given(lab):
    price("2")
    load_nodes("n1,8,H100")
    load_jobs(f"1,alder,ann,2,2026-10-31T20:00Z,{START},{END},n1", f"2,alder,ann,2,{START},,,", header=COLUMNS)
    page = page_of(lab.member, "1")
    assert (page.context["report"].totals, page.context["report"].wait_s) == ((12, None, None, 0, 24, None), HOUR)
    assert "none of its cards was measured" in page.text
    assert advice() == {}
    assert page_of(lab.member, "2").context["report"].totals.card_hours == 0


class Stalling(Exporters):
    def activity(self, start_s, end_s):
        return [
            Activity(Device(*key), "", [(at_s, level * (at_s <= seconds(START) + 2 * HOUR)) for at_s, _ in row.levels])
            for (key, level), row in zip(self.levels.items(), super().activity(start_s, end_s), strict=True)
        ]


CASES = {  # each card's activity; the source; what is said of it
    "busy": ([0.9] * 4, Exporters, {}),
    "never began": ([0] * 4, Exporters, {"idle": "All 4 cards were idle for 6 h. No work was seen at all."}),
    "hung": ([0.9] * 4, Stalling, {"idle": "idle for 4 h. No work was seen after 31 Oct 2026 23:00"}),
    "starved of data": ([0.1] * 4, Exporters, {"low_activity": "only 10% active"}),
    "one lags": ([0.9, 0.9, 0.3, 0.9], Exporters, {"uneven": "n1 #2 was 30% active"}),
}


@pytest.mark.parametrize(("levels", "source", "said"), CASES.values(), ids=list(CASES))
def test_advice_follows_what_the_cards_did(lab, site_clock, levels, source, said):
    load_nodes("n1,4,H100")
    load_jobs(f"1,alder,ann,4,{START},{START},{END},n1", header=COLUMNS)
    measure(site_clock, {("n1", card): level for card, level in enumerate(levels)}, source=source)
    found = advice()
    assert found.keys() == said.keys()
    assert all(words in " ".join(found[code]) for code, words in said.items())


def test_advice_on_a_time_limit_needs_no_telemetry(lab):
    load_jobs(f"1,alder,ann,4,{START},{START},{END},n1", header=COLUMNS)
    for limit_hours, state, codes in [(48, "completed", ["long_limit"]), (8, "completed", []), (48, "failed", [])]:
        Job.objects.update(time_limit_s=limit_hours * HOUR, state=state)
        assert list(advice()) == codes
    Job.objects.update(time_limit_s=6 * HOUR, state="timeout")
    assert advice()["timed_out"][0] == "It was ended at its limit of 6 h."


def test_a_large_job_shows_its_least_active_nodes_and_each_opens_its_cards(lab, site_clock):
    load_nodes(*(f"n{number},8,H100" for number in range(1, 65)))
    load_jobs(f'1,alder,ann,512,{START},{START},2026-10-31T22:00Z,"n[1-64]"', header=COLUMNS)
    site_clock.set("2026-10-31T23:00Z")
    measure(site_clock, {(n.name, card): 0.9 * (n.name != "n57") for n in Node.objects.all() for card in range(8)})
    page = page_of(lab.member, "1")
    assert "8 of 512 cards were idle for 1 h." in page.text
    rows = page.context["charts"].rows
    assert (len(rows), rows[0].label) == (32, "n57")
    opened = signed_in(lab.member).get(rows[0].link).context["charts"]
    assert [row.label for row in opened.rows] == [f"n57 #{card}" for card in range(8)]
