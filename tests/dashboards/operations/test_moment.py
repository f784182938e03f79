import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from common.errors import Refused
from common.links import time_in_address
from dashboards.operations.blocks import Map
from dashboards.operations.pages import build_view
from dashboards.summaries.keeping import summarize
from scheduler_bridge.state.moments import past_time_s
from tests.builders import load_jobs, load_nodes, seconds, sign_in_browser, signed_in
from tests.dashboards.operations.support import View

COLUMNS = "job,account,gpus,submit,start,end,node,state"


def at(hour):
    return f"2026-11-09T{hour:02}:00Z"


def load_history(node="n1", other="n2"):
    """From 2:00, five cards stand free behind a job that needs a whole node."""
    load_jobs(
        f"1,alder,6,{at(0)},{at(0)},{at(4)},{node},completed",
        f"2,birch,5,{at(0)},{at(0)},{at(4)},{other},completed",
        f"hidden-3,birch,8,{at(1)},{at(4)},{at(9)},{node},completed",
        f"4,alder,2,{at(2)},{at(5)},{at(6)},{other},completed",
        f"5,alder,4,{at(2)},,{at(3)},,cancelled",
        header=COLUMNS,
    )


@pytest.fixture
def history(lab):
    load_nodes("n[1-2],8,H100")
    load_history()
    return lab


def command(*words):
    call_command(*words, "--format=json", stdout=(output := StringIO()))
    return json.loads(output.getvalue())


def report(time):
    return command("report", "moment", "--cluster=main", f"--at={time}")


def reasons(found):
    return {job["job"]: job["reason"] for job in found["waiting"]}


def test_imported_history_alone_tells_what_ran_and_why_each_job_waited(history):
    found = report(at(2))
    assert (found["free"], found["held"], found["notes"]) == (5, 11, [])
    assert [(job["job"], job["nodes"]) for job in found["running"]] == [("1", ["n1"]), ("2", ["n2"])]
    assert reasons(found) == {"hidden-3": "higher_priority", "4": "head_of_line", "5": "fragmentation"}
    assert [(job["source"], job["behind"]) for job in found["waiting"][:2]] == [
        ("engine", None),
        ("engine", "hidden-3"),
    ]
    assert list(reasons(report(at(3)))) == ["hidden-3", "4"]  # The job that never started has left.
    [fitted] = report(at(4))["waiting"]
    assert (fitted["job"], fitted["reason"], fitted["source"]) == ("4", "unknown", None)


def test_nodes_have_the_health_that_they_had_then(history, site_clock):
    site_clock.set(at(7))
    load_nodes("n2,8,H100,down", "n3,4,H100,up", header="node,gpus,model,state")
    site_clock.set(at(12))
    assert [(found["installed"], found["free"]) for found in map(report, (at(6), at(8)))] == [(16, 8), (20, 4)]
    assert View(history.operator, "moment", at=at(8)).column("outages", "node", "state") == {"n2": "down"}
    for user, hour in ((history.operator, 6), (history.member, 8)):
        assert "outages" not in View(user, "moment", at=at(hour)).json["tables"]


def test_runs_that_name_no_nodes_give_counts_but_no_shapes(lab):
    load_nodes("n[1-2],8,H100")
    load_history("", "")
    found = report(at(2))
    assert (found["free"], found["held"]) == (5, 11)
    assert reasons(found) == {"hidden-3": "higher_priority", "4": "head_of_line", "5": "head_of_line"}
    assert "11 cards on nodes that their records do not name" in found["notes"][0]
    assert View(lab.operator, "moment", at=at(2)).column("nodes", "node", "free") == {"n1": None, "n2": None}


def test_what_no_record_tells_is_unknown(lab):
    load_history()
    found = report(at(2))
    assert (found["free"], found["held"], set(reasons(found).values())) == (None, 11, {"unknown"})
    assert View(lab.operator, "moment", at=at(2)).figures == {"Cards held": 11, "Cards free": None, "Cards wanted": 14}
    load_nodes("n[1-2],8,H100")
    for time in ("2026-11-01", at(20)):
        found = report(time)
        assert (found["free"], found["held"]) == (None, None) and "is unknown" in found["notes"][0]
        assert set(View(lab.operator, "moment", at=time).figures.values()) == {None}


@pytest.mark.parametrize(("time", "complaint"), [("noonish", "is not a time"), ("2027-01-01", "has not come yet")])
def test_a_bad_time_is_refused(history, time, complaint):
    with pytest.raises(CommandError, match=complaint):
        report(time)
    with pytest.raises(Refused, match=complaint):
        View(history.operator, "moment", at=time)
    assert signed_in(history.operator).get("/api/v1/why/", {"job": "4", "at": time}).status_code == 400


def test_an_address_tells_apart_the_hour_that_comes_twice(site_clock, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    for at_s in map(seconds, ("2026-10-25T00:30Z", "2026-10-25T01:30Z", "2026-10-25T03:30:07Z")):
        assert past_time_s(time_in_address(at_s)) == at_s


def test_why_tells_of_a_job_that_waited_then(history):
    found = command("why", "4", f"--at={at(2)}")
    assert found.keys() >= command("why", "4").keys()
    assert (found["state"], found["place"], found["source"]) == ("waiting", 2, "engine")
    assert [reason["code"] for reason in found["reasons"]] == ["head_of_line"]
    assert "head of the line was hidden-3" in found["answer"] and "started at 9 Nov 2026 05:00" in found["answer"]
    assert signed_in(history.operator).get("/api/v1/why/", {"job": "4", "at": at(2)}).json() == found
    others = [command("why", "4", f"--at={at(hour)}") for hour in (1, 5, 7)]
    assert [(each["state"], each["reasons"]) for each in others] == [(None, []), ("running", []), (None, [])]


def test_a_hidden_job_reads_like_one_that_does_not_exist(history):
    client = signed_in(history.member)
    found = client.get("/api/v1/moment/", {"cluster": "main", "at": at(2)}).json()
    assert (found["free"], found["held"]) == (5, 11)
    assert [job["job"] for job in (*found["running"], *found["waiting"])] == ["1", "4", "5"]
    seen = [found, client.get("/api/v1/why/", {"job": "4", "at": at(2)}).json()]
    for hour in (2, 5):
        seen.append(View(history.member, "moment", at=at(hour), node="n1", of="1").json)
        seen += [b.html for b in build_view(history.member, "moment", {"at": at(hour)})[1] if isinstance(b, Map)]
    assert "occupied" in str(seen) and "hidden-3" not in str(seen) and "birch" not in str(seen)
    hidden, missing = (client.get("/api/v1/why/", {"job": job, "at": at(2)}) for job in ("hidden-3", "hidden-9"))
    assert (hidden.status_code, hidden.text) == (404, missing.text.replace("hidden-9", "hidden-3"))


def test_a_large_clusters_map_has_a_tile_for_each_node(lab):
    load_nodes("n[1-100],8,H100")
    load_history()
    [html] = [block.html for block in build_view(lab.operator, "moment", {"at": at(5)})[1] if isinstance(block, Map)]
    assert [html.count(f'class="tile {state}" title') for state in ("full", "partial", "vacant")] == [1, 1, 98]


@pytest.mark.browser
def test_from_a_chart_to_a_moment_and_a_step_on(transactional_db, history, live_server, page):
    summarize()
    sign_in_browser(page, live_server, history.operator)
    page.goto(f"{live_server.url}/operations/?period=1d")
    point = page.locator(".js-plotly-plot").nth(1).locator(".scatterlayer .point").nth(2)
    expect(point).to_be_visible(timeout=60_000)
    point.click(force=True)
    expect(page.locator(".lead")).to_contain_text("At 9 Nov 2026 02:00 UTC, jobs held 11 cards", timeout=60_000)
    expect(page.locator("#table-waiting")).to_contain_text("It fits, but is behind job hidden-3")
    expect(page.locator("#node-map .map-cards .gpu.free")).to_have_count(5)
    page.get_by_role("link", name="1 h ›").click()
    expect(page.locator("#table-waiting tbody tr")).to_have_count(2, timeout=60_000)
    page.get_by_label("Time", exact=True).fill("2026-11-09T05:30")
    expect(page.locator(".lead")).to_contain_text("05:30 UTC, jobs held 10 cards", timeout=60_000)

    page.goto(f"{live_server.url}{history.alder.get_absolute_url()}")
    chart = page.locator("#burn-down .chart[data-drawn]")
    page.goto(live_server.url + chart.evaluate("c => c.data.find(trace => trace.name === 'Left').customdata.at(-2)"))
    expect(page.get_by_label("Project", exact=True)).to_have_value("Lab/Vision/alder", timeout=60_000)
    expect(page.locator(".steps")).to_be_visible(timeout=60_000)
