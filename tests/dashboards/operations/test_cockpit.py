import json

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from common.errors import Refused
from dashboards.operations.pages import VIEWS, build_view
from dashboards.summaries.keeping import summarize
from dashboards.summaries.sweep import PARTS
from importing.snapshots import import_snapshot
from scheduler_bridge.models import Cluster, Job
from scheduler_bridge.telemetry.collecting import collect
from scheduler_bridge.telemetry.idle import options_of
from tests.builders import load_jobs, load_nodes, sign_in_browser, signed_in, source
from tests.dashboards.operations.support import JOB_COLUMNS, Exporters, View, configure, price, ran

SECRETS = ["birch", "Speech", "secret-run", "hidden-user"]
HOSTILE = "<a href='https://example.org'>n2</a>"


def load_floor(pairs=1):
    """On each pair of nodes, alder and birch leave eight cards free, in shapes useless to alder's waiting job."""
    running = {"submit": "2026-11-10T09:00Z", "start": "2026-11-10T09:00Z"}
    nodes, jobs = [], []
    for pair in range(pairs):
        one, two = (f"{name}-{pair}" if pair else name for name in ("n1", HOSTILE))
        nodes += [{"node": name, "gpus": 8, "model": "H100"} for name in (one, two)]
        secret = {"account": "birch", "name": "secret-run", "user": "hidden-user"}
        jobs += [
            {"job": f"b{pair}", "gpus": 3, "nodes": {one: 3}} | secret | running,
            {"job": f"a{pair}", "account": "alder", "gpus": 5, "nodes": {two: 5}} | running,
            {"job": f"w{pair}", "account": "alder", "gpus": 8, "model": "H100", "submit": "2026-11-10T10:00Z"},
        ]
    text = json.dumps({"time": "2026-11-10T12:00Z", "nodes": nodes, "jobs": jobs})
    import_snapshot(actor=None, source=source(text), cluster="main")
    return Cluster.objects.get(name="main")


@pytest.fixture
def floor(lab, site_clock):
    price("2")
    exporters = Exporters(load_floor(), site_clock)
    exporters.levels = {("n1", card): 0 for card in range(8)}
    collect(exporters.cluster, exporters)
    summarize()
    return lab


def call(client, view, query=""):
    """As Dash's renderer calls the server."""
    address = {"id": "address", "property": "data", "value": {"view": view, "query": query}}
    body = {"output": "drawing.data", "outputs": {"id": "drawing", "property": "data"}, "inputs": [address]}
    return client.post("/operations/dash/_dash-update-component", body, "application/json")


def everything(user):
    client, cluster = signed_in(user), Cluster.objects.get()
    queries = [f"job={job.pk}" for job in Job.objects.all()] + [f"node=n1&of={cluster.pk}", "table=nodes"]
    replies = [call(client, "fragmentation", query) for query in queries]
    for view in VIEWS:
        replies += [call(client, view), client.get(f"/operations/{view}/"), client.get(f"/api/v1/operations/{view}/")]
    for part in PARTS:
        replies += [call(client, "losses", f"part={part}"), client.get(f"/operations/losses/?part={part}&csv=behind")]
    replies += [call(client, "idle", "table=by-project"), client.get("/operations/cost/?csv=statement")]
    assert all(reply.status_code in (200, 403) for reply in replies)
    return b"".join(reply.getvalue() for reply in replies).decode()


def test_another_projects_job_shows_only_as_occupied_cards(floor):
    seen = everything(floor.operator)
    assert [secret for secret in SECRETS if secret not in seen] == []
    for user in (floor.member, floor.outsider):
        seen = everything(user)
        assert [secret for secret in SECRETS if secret in seen] == []
    waiting = Job.objects.get(job_id="w0")
    assert View(floor.member, "fragmentation", job=str(waiting.pk)).column("holders", "job", "cards") == {"occupied": 3}


def test_the_callback_checks_the_role_itself(floor):
    assert b"Only an operator" in call(signed_in(floor.lead), "health").content
    assert b"Out of service" in call(signed_in(floor.operator), "health").content
    assert b"no project" in call(signed_in(floor.lead), "cost", "project=Lab/Speech/birch").content
    assert call(signed_in(floor.outsider), "overview").status_code == 403
    assert call(Client(), "overview").status_code == 302
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(floor.operator)
    assert call(forged, "overview").status_code == 403


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("period=ever", "not a period"),
        ("from=0001-01-01", "not a day"),
        ("from=2020-01-01", "at most 400 days"),
        ("cluster=%00", "NUL"),
        ("model=B200", "no model"),
        ("job=" + "9" * 30, "no longer waits"),
        ("node=n1&of=x", "not among these"),
        ("stuck-page=99&stuck-sort=-nothing&view=x", "w0"),
    ],
)
def test_an_odd_address_gets_a_plain_answer(floor, query, said):
    assert said in call(signed_in(floor.operator), "fragmentation", query).content.decode()


def test_malformed_calls_are_refused(floor):
    client = signed_in(floor.operator)
    for body in ("", "[]", '{"output": "view.children", "inputs": []}', '{"output": "drawing.data", "inputs": [1]}'):
        assert client.post("/operations/dash/_dash-update-component", body, "application/json").status_code == 400
    for path in ("_reload-hash", "_dash-component-suites/dash/missing.js"):
        assert client.get(f"/operations/dash/{path}").status_code == 404


def test_every_view_opens_with_nothing_with_nodes_alone_and_with_jobs_alone(lab):
    for view in VIEWS:
        assert "No cluster is known" in View(lab.operator, view).notes
    load_nodes("n1,8,H100")
    load_jobs(ran(1, "alder", 2, "2026-03-01T00:00Z", "2026-03-01T02:00Z", ""), header=JOB_COLUMNS, cluster="other")
    summarize()
    for view in VIEWS:
        for query in ("cluster=main", "cluster=other", "model=h100&project=Lab&period=previous"):
            assert b"note error" not in (reply := call(signed_in(lab.operator), view, query)).content
            assert reply.status_code == 200
    assert View(lab.operator, "cost").figures == {"Card-hours": 4, "Cost, USD": None, "Of that idle, USD": None}


def test_the_statement_is_a_download(floor):
    reply = signed_in(floor.operator).get("/operations/cost/?csv=statement&period=1d")
    assert reply.getvalue().decode("utf-8-sig").splitlines()[1:] == [
        "Lab/Speech/birch,H100,2026-11-10,2026-11-10,9.0,9.0,18.0,17.5,0.972222",
        "Lab/Vision/alder,H100,2026-11-10,2026-11-10,15.0,15.0,30.0,unknown,0.0",
    ]


def test_an_idle_mig_slice_shows_as_exempt(floor):
    Job.objects.update(needs={"slice_profile": "3g.40gb"})
    assert View(floor.operator, "idle").column("jobs", "job", "status") == {
        "b0": "exempt: no second signal confirms an idle MIG slice"
    }


def test_readings_are_sorted_by_the_database(floor, site_clock):
    exporters = Exporters(Cluster.objects.get(), site_clock)
    exporters.readings = {("n1", 0): {"temperature": 9, "power": 300}, ("n1", 1): {"temperature": 60.5}}
    exporters.readings["n1", 2] = {"power": 70}
    collect(exporters.cluster, exporters)
    rows = build_view(floor.operator, "health", {})[1][-1].rows
    orders = rows, rows.sorted_by("power", False), rows.sorted_by("power", True), rows.sorted_by("card", True)
    assert ["".join(row["card"] for row in order) for order in orders] == ["102", "201", "021", "210"]


def test_waits_and_the_advice_on_slices(lab):
    load_nodes("n1,8,H100")
    day = "2026-11-09T{:02}:00Z".format
    whole = [ran(f"w{hour}", "alder", 1, day(hour), day(hour + 1), submit=day(0)) for hour in range(1, 11)]
    halves = [ran(f"s{n}", "alder", 0.5, day(0), day(11), job_class="interactive") for n in range(4)]
    load_jobs(*whole, *halves, header=JOB_COLUMNS)
    queue = View(lab.operator, "queue")
    assert {row["class"]: (row["median"], row["p90"]) for row in queue.rows("wait-by-class")} == {
        "training": (5.5 * 3600, 9 * 3600),
        "interactive": (0, 0),
    }
    assert queue.column("wait-by-spec", "spec", "started") == {"h100-1": 10, "0.5 × H100": 4}
    assert queue.column("split", "model", "advice") == {"H100": "Open 2 cards to slices"}


def test_a_training_job_reports_its_tokens_through_the_api(floor):
    def report(user, tokens):
        body = {"cluster": "main", "job": "a0", "model": "base", "input_tokens": tokens}
        return signed_in(user).post("/api/v1/token-reports/", body, "application/json").status_code

    assert [report(user, 1) for user in (floor.outsider, floor.rival, floor.viewer)] == [404, 404, 403]
    assert [report(floor.member, millions * 10**6) for millions in (10, 60, 60, 5)] == [200, 200, 200, 409]
    [row] = View(floor.member, "cost").rows("tokens")
    assert (row["input"], row["cost"], row["per_million"]) == (60, 30, 0.5)
    assert View(floor.member, "cost").rows("tokens-by-day") == [
        {"day": "2026-11-10", "served_model": "base", "per_million": 0.5}
    ]
    assert "tokens-by-day" not in View(floor.rival, "cost").json["tables"]


def test_operators_set_the_policy_and_only_admins_the_address(floor):
    cluster = Cluster.objects.get()
    url = f"/clusters/{cluster.pk}/telemetry/"
    form = signed_in(floor.operator).get(url).context["form"].initial
    form |= {"reclaim": True, "warn_after_s": 30, "url": "http://127.0.0.1:1"}
    assert signed_in(floor.lead).post(url, form).status_code == 403
    signed_in(floor.operator).post(url, form)
    assert Cluster.objects.get().monitor.settings == {"reclaim": True, "warn_after_s": 1800}
    signed_in(floor.admin).post(url, form)
    assert options_of(cluster).url == "http://127.0.0.1:1"


BAD_SETTINGS = {
    "is not a setting": {"colour": "red"},
    "Prometheus's address": {"url": "prometheus:9090"},
    "keep secrets out": {"url": "http://me:secret@localhost"},
    "begins with GPUFOLIO_PROMETHEUS_": {"token_variable": "GPUFOLIO_SECRET_KEY"},
    "use one of: 60": {"step_s": "7"},
    "number from": {"idle_below": "nan"},
    "names no label": {"labels.node": "Hostname"},
    "is not one of": {"vitals.mood": "up"},
}


@pytest.mark.parametrize(("said", "changes"), BAD_SETTINGS.items(), ids=list(BAD_SETTINGS))
def test_a_bad_setting_is_refused(db, said, changes):
    with pytest.raises(Refused, match=said):
        configure(Cluster.objects.create(name="main"), **changes)


def test_queries_do_not_grow_with_nodes_and_jobs(floor):
    def queries():
        summarize()
        counts = {}
        for view in VIEWS:
            with CaptureQueriesContext(connection) as captured:
                build_view(floor.operator, view, {})
            counts[view] = len(captured)
        return counts

    few = queries()
    load_floor(pairs=48)
    assert queries() == few
    load_floor(pairs=100)  # The node map now has tiles, for which it reads no jobs.
    assert [view for view, count in queries().items() if count > few[view]] == []


@pytest.mark.browser
def test_from_a_warning_to_the_job_behind_it(transactional_db, floor, live_server, page):
    sign_in_browser(page, live_server, floor.operator)
    page.goto(f"{live_server.url}/operations/")
    expect(page.locator(".js-plotly-plot")).to_have_count(2, timeout=60_000)
    page.get_by_label("Cluster", exact=True).select_option("main")
    page.locator("a[href*='cluster=main']", has_text="See what is in its way").click()
    page.locator("#table-holders").get_by_role("link", name="b0").click()
    expect(page.locator("main")).to_contain_text("secret-run", timeout=60_000)

    page.go_back()
    expect(page.get_by_label("Cluster", exact=True)).to_have_value("main", timeout=60_000)
    page.locator("#node-map header a", has_text=HOSTILE).click()
    expect(page.get_by_role("heading", name=f"{HOSTILE}: 3 of 8")).to_be_visible(timeout=60_000)
    expect(page.locator("#table-wanting")).to_contain_text("w0")
    assert page.locator("a[href*='//example.org']").count() == 0

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#node-map")).to_have_count(0, timeout=60_000)
    bar = page.locator(".js-plotly-plot").first.locator(".barlayer .point").nth(2)  # Fragmented.
    bar.click(force=True)
    expect(page.locator("#table-behind")).to_contain_text("w0", timeout=60_000)
    page.get_by_role("link", name="As it is now").click()
    expect(page.locator("#node-map .map-node")).to_have_count(2, timeout=60_000)
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="See the idle jobs").click()
    page.locator("#table-jobs").get_by_role("link", name="b0").click()
    expect(page.locator("h1")).to_contain_text("Job b0", timeout=60_000)


def test_the_queue_names_reasons_in_words(floor):
    shown = call(signed_in(floor.operator), "queue", "").content.decode()
    assert "Scattered cards" in shown
