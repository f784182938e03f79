"""Against a real Prometheus. Every figure was worked out by hand from the samples below."""

import json
import re
import signal
import subprocess
from datetime import date
from io import StringIO
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command

from common import clock
from common.errors import Conflict
from dashboards.summaries.keeping import summarize
from engine.units import CARD
from people.tokens import issue_token
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import Card, Cluster, Job
from scheduler_bridge.telemetry.collecting import collect
from scheduler_bridge.telemetry.models import PoolHour
from scheduler_bridge.web.job_report.report import JobReport
from tests.builders import HOUR, load_jobs, load_nodes, seconds, signed_in
from tests.conftest import ROOT
from tests.dashboards.operations.support import JOB_COLUMNS, Exporters, View, configure, price, ran
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit
from tests.scheduler_bridge.telemetry.prometheus import require, running_prometheus, series, serving, wait_for

pytestmark = pytest.mark.prometheus
TEN, ELEVEN = "2025-10-01T10:00Z", "2025-10-01T11:00Z"
MINUTES = range(seconds(TEN), seconds(ELEVEN) + 1, 60)
QUARTER = range(seconds("2025-07-01T00:00Z") + 300, seconds("2025-10-01T00:00Z") + 1, 300)  # 26,496 steps.
GAP = range(seconds("2025-08-10T00:00Z") + 1, seconds("2025-08-12T00:00Z") + 1)
UTIL, ENGINE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
MEMORY = "DCGM_FI_DEV_FB_USED"


def steady(name, value, case, **labels):
    return series(name, [(at_s, value) for at_s in MINUTES], case=case, **labels)


def counter(name, before, after, case, **labels):
    """It changes once, half way through the hour."""
    return series(name, [(at_s, before if at_s < MINUTES[30] else after) for at_s in MINUTES], case=case, **labels)


def history():
    yield from steady(UTIL, 90, "memory", Hostname="n1", gpu=0)
    yield from counter(UTIL, 60, 0, "memory", Hostname="n1", gpu=1)
    spike = [(at_s, 8192 if at_s == MINUTES[12] else 2**40 if at_s == MINUTES[22] else 2048) for at_s in MINUTES]
    yield from series(MEMORY, spike, case="memory", Hostname="n1", gpu=0)
    for job, mib, minutes in ((1, 71_680, MINUTES[:33]), (2, 1024, MINUTES[33:])):
        for name, value in ((UTIL, 50), (MEMORY, mib)):
            labels = {"case": "successor", "Hostname": "n1", "gpu": 0, "namespace": "ml", "pod": f"train{job}-x7k2p"}
            yield from series(name, [(at_s, value) for at_s in minutes], **labels)
    yield from steady(UTIL, 90, "nine", Hostname="n1", gpu=0)
    yield from steady(UTIL, 0, "nine", Hostname="n1", gpu=1)
    mig = {"Hostname": "n1", "gpu": 0, "GPU_I_ID": 1, "GPU_I_PROFILE": "3g.40gb", "hpc_job": 1}
    yield from steady(UTIL, 0, "mig", **mig)
    yield from steady(ENGINE, 0.8, "mig", **mig)
    for card, (job, level) in enumerate([(1, 80), (2, 0), (3, None)]):
        labels = {"hostname": "n1.example.org", "gpu": card, "hpc_job": job}
        yield from steady(ENGINE, 0, "mapped", **labels)  # Stuck.
        yield from steady(UTIL, level, "mapped", **labels) if level is not None else ()
    yield from steady("npu_utilization", 50, "npu", host="n1", chip="npu0")
    for replica, counts in (("a", (500, 40)), ("b", (200, 900))):
        labels = {"model_name": "chat", "namespace": "alder", "instance": replica}
        yield from counter("vllm:generation_tokens_total", *counts, "ten", **labels)
    yield from counter("sglang:prompt_tokens_total", 0, 4e6, "servers", model_name="code", hpc_job=1)
    yield from counter("sglang:generation_tokens_total", 0, 1e6, "servers", model_name="code", hpc_job=1)
    yield from counter("tgi_request_generated_tokens_sum", 0, 2e6, "servers", hpc_job=2)
    yield from counter("gpufolio_training_tokens_total", 1e6, 9e6, "servers", model="base", hpc_job=3)
    yield from counter("vllm:prompt_tokens_total", 0, 3e6, "servers", model_name="stray")
    yield from counter(UTIL, 0, 60, "servers", Hostname="n1", gpu=0, hpc_job=1)
    for card, level in enumerate((80, 0)):
        samples = [(at_s, level) for at_s in QUARTER if at_s not in GAP]
        yield from series(UTIL, samples, case="quarter", Hostname="n1", gpu=card)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus"), history()) as running:
        yield running


@pytest.fixture
def monitored(prometheus, lab, site_clock):
    def make(case, node, *jobs, **settings):
        site_clock.set("2025-10-01T12:00Z")
        load_nodes(node)
        load_jobs(*jobs, header=JOB_COLUMNS)
        cluster = Cluster.objects.get()
        configure(cluster, url=prometheus.url, selector=f'case="{case}"', backfill_days=100, **settings)
        return cluster

    return make


def command(*arguments):
    call_command("telemetry", *arguments, stdout=(output := StringIO()), stderr=StringIO())
    return output.getvalue()


def test_a_card_that_reports_nothing_is_unknown_and_not_idle(monitored, lab):
    price("2")
    monitored("nine", "n1,3,H100", ran(1, "alder", 3, TEN, ELEVEN))
    assert "read up to 1 Oct 2025 11:00" in command("read", "--cluster", "main")
    command("read", "--cluster", "main")  # Adds nothing.
    overview = View(lab.operator, "overview")
    assert overview.waterfall() == {"Installed": 3, "Busy": 1, "Held but idle": 1, "Held, use unknown": 1}
    assert overview.waterfall("cost")["Held but idle"] == 2
    assert overview.figures["Utilization"] == 0.45
    [row] = View(lab.operator, "idle").rows("by-project")
    assert (row["idle_rate"], row["coverage"]) == (0.5, pytest.approx(2 / 3))


def test_a_job_keeps_each_cards_activity_and_the_peak_of_its_memory(monitored):
    cluster = monitored("memory", "n1,2,H100", ran(1, "alder", 2, TEN, ELEVEN))
    for since in (None, date(2025, 10, 1)):
        assert not collect(cluster, since=since).problem
        use = JobReport(Job.objects.get()).cards
        first, second = use.cards
        assert first == ("n1", "#0", CARD, HOUR, 0, 0.9, 8)
        assert (second.card, second.idle_s, second.peak_gib) == ("#1", HOUR / 2, None)
        # The spike lasted one sample. The step with an impossible one is unknown.
        assert use.points["peak_mib"][0].tolist() == [2048, 2048, 8192, 2048, -1, *[2048] * 7]


def test_a_pod_is_not_given_the_memory_of_the_one_before_it(monitored):
    turn = "2025-10-01T10:32:30Z"
    jobs = ran("ml/train1", "alder", 1, TEN, turn), ran("ml/train2", "alder", 1, turn, ELEVEN)
    collect(monitored("successor", "n1,1,H100", *jobs))
    assert [JobReport(job).peak_gib for job in Job.objects.order_by("job_id")] == [70, 1]


def test_a_failing_query_for_memory_holds_up_no_activity(monitored):
    cluster = monitored("memory", "n1,2,H100", ran(1, "alder", 2, TEN, ELEVEN), **{"vitals.memory_mib": "sum(("})
    assert "400" in collect(cluster).problem
    report = JobReport(Job.objects.get())
    assert (report.totals.idle_card_hours, report.peak_gib) == (0.5, None)


def test_a_mig_slice_is_judged_by_its_engine(monitored, lab):
    assert not collect(monitored("mig", "n1,gpu:h100_3g.40gb:2,", ran(1, "alder", 1, TEN, ELEVEN))).problem
    assert View(lab.operator, "overview").waterfall() == pytest.approx(
        {"Installed": 6 / 7, "No demand": 3 / 7, "Busy": 3 / 7}, abs=1e-6
    )


def test_job_labels_part_jobs_on_one_node_and_stuck_profiling_proves_nothing(monitored, lab):
    jobs = [ran(job, account, 1, TEN, ELEVEN) for job, account in ((1, "alder"), (2, "birch"), (3, "nobody"))]
    collect(monitored("mapped", "n1,8,H100", *jobs))
    rates = View(lab.operator, "idle").column("by-project", "project", "idle_rate")
    assert rates == {"Lab/Vision/alder": 0, "Lab/Speech/birch": 1, "Unassigned": None}


def test_another_vendors_exporter_fits_by_settings_alone(monitored, lab):
    monitored("npu", "n1,1,910B", ran(1, "alder", 1, TEN, ELEVEN))
    query = "activity=avg_over_time(npu_utilization{$selector}[$step]) / 100"
    command("set", query, "labels.node=$host", "labels.card=$chip", "--cluster", "main")
    command("read", "--cluster", "main")
    assert View(lab.operator, "overview").figures["Utilization"] == 0.5


def test_a_replicas_restart_is_not_hidden_by_the_sum(monitored, lab):
    price("3.70")
    collect(monitored("ten", "n1,2,H100", *(ran(job, "alder", 1, TEN, ELEVEN, job_class="serving") for job in "ab")))
    [row] = View(lab.operator, "cost").rows("tokens")
    assert (row["served_model"], row["project"], row["coverage"]) == ("chat", "Lab/Vision/alder", 1)
    assert (row["output"] * 1e6, row["cost"], row["per_million"] / 1e6) == pytest.approx((740, 7.40, 0.01))


def test_each_server_and_a_training_counter_are_costed(monitored, lab):
    price("4")
    collect(monitored("servers", "n1,8,H100", *(ran(job, "alder", 1, TEN, ELEVEN) for job in (1, 2, 3))))
    rows = {row["served_model"]: row for row in View(lab.operator, "cost").rows("tokens")}
    # 4.00 for 4 million in and 1 million out, at four to one. The card read 0 for five of twelve steps.
    code = [rows["code"][key] for key in ("per_million", "per_million_input", "per_million_output", "idle_share")]
    assert code == pytest.approx([0.8, 0.5, 2, 5 / 12], abs=1e-6)
    assert (rows["unnamed"]["per_million_output"], rows["unnamed"]["idle_share"]) == (2, None)
    assert (rows["base"]["kind"], rows["base"]["per_million"]) == ("training", 0.5)
    assert (rows["stray"]["input"], rows["stray"]["cost"], rows["stray"]["project"]) == (3, None, None)
    assert "stray" not in View(lab.member, "cost").column("tokens", "served_model", "cost")


def test_a_whole_quarter_with_a_gap_outlives_prometheus(monitored, lab):
    cluster = monitored("quarter", "n1,2,H100", ran(1, "alder", 2, "2025-07-01T00:00Z", "2025-10-01T00:00Z"))
    assert not collect(cluster).problem
    days = {"Installed": 2 * 92, "Busy": 90, "Held but idle": 90, "Held, use unknown": 2 * 2}
    expected = {part: 24 * count for part, count in days.items()}
    overview = View(lab.operator, "overview", period="quarter")
    assert overview.waterfall() == expected
    by_day = overview.column("over-time", "from", "utilization")
    assert [by_day[f"2025-08-{day:02}T00:00:00+00:00"] for day in (9, 10, 11, 12)] == [0.4, None, None, 0.4]

    collect(cluster, since=date(2025, 9, 29))
    assert View(lab.operator, "overview", period="quarter").waterfall() == expected
    configure(cluster, selector='case="forgotten"')
    with pytest.raises(Conflict, match="no longer has"):
        collect(cluster, since=date(2025, 7, 1))
    assert View(lab.operator, "overview", period="quarter").waterfall() == expected


def test_a_time_out_stores_nothing_says_so_and_is_made_good(monitored, prometheus, lab):
    cluster = monitored("nine", "n1,3,H100", ran(1, "alder", 3, TEN, ELEVEN), timeout_s=1)
    prometheus.process.send_signal(signal.SIGSTOP)
    try:
        monitor = collect(cluster)
    finally:
        prometheus.process.send_signal(signal.SIGCONT)
    assert (monitor.problem, monitor.read_until_s) == ("Prometheus did not answer within 1 s.", None)
    overview = View(lab.operator, "overview")
    assert "did not answer" in overview.notes
    assert overview.waterfall() == {"Installed": 3, "Held, use unknown": 3, "Busy": None, "Held but idle": None}
    configure(cluster, timeout_s=60)
    assert not collect(cluster).problem
    assert View(lab.operator, "overview").waterfall()["Busy"] == 1


def test_a_bad_selector_is_named_and_stores_nothing(monitored):
    cluster = monitored("nine", "n1,3,H100", ran(1, "alder", 3, TEN, ELEVEN))
    configure(cluster, selector="case=")
    monitor = collect(cluster)
    assert re.search(r"answered 400.*parse error.*The query was DCGM", monitor.problem)
    assert (monitor.read_until_s, PoolHour.objects.exists()) == (None, False)


def test_a_scraped_fault_cordons_its_card(prometheus, lab):
    clock.use(None)
    cluster = simulated_cluster(nodes=4)
    run_cycle(cluster)
    configure(cluster, url=prometheus.url, selector='job="live"')
    with pytest.raises(CommandError, match="No card of this cluster reports"):
        command("check", "--cluster", "sim")
    readings = [("XID_ERRORS", 0, 79), ("XID_ERRORS", 1, 43), ("GPU_TEMP", 2, 70), ("GPU_UTIL", 2, 10)]
    prometheus.exporter.text = "".join(f'DCGM_FI_DEV_{n}{{Hostname="n1",gpu="{c}"}} {v}\n' for n, c, v in readings)
    wait_for(lambda: prometheus.query(f'{UTIL}{{job="live"}} offset 2s'))
    found = {
        row["signal"]: row["series"] for row in json.loads(command("check", "--cluster", "sim", "--format", "json"))
    }
    assert (found["activity"], found["xid"], found["power"]) == (1, 2, 0)
    collect(cluster)
    assert list(Card.objects.exclude(degraded_since_s=None).values_list("index", "reason")) == [(0, "XID 79")]
    run_cycle(cluster)
    assert cluster.nodes.get(name="n1").cordoned_cards == [0]


REPLIES = {
    "may be partial": (200, '{"status": "success", "warnings": ["a store is down"], "data": {"result": []}}'),
    "does not answer .* with Prometheus's series": (200, "<html>Sign in</html>"),
    "answered 401": (401, ""),
}


@pytest.mark.parametrize(("problem", "answer"), REPLIES.items(), ids=list(REPLIES))
def test_a_proxys_reply_is_not_taken_for_data(lab, monkeypatch, problem, answer):
    monkeypatch.setenv("GPUFOLIO_PROMETHEUS_TOKEN", "sesame")
    reply, cluster = SimpleNamespace(status=answer[0], text=answer[1]), simulated_cluster()
    with serving(reply) as address:
        configure(cluster, url=f"http://{address}", token_variable="GPUFOLIO_PROMETHEUS_TOKEN")
        said = collect(cluster).problem
    assert re.search(problem, said) and "sesame" not in said
    assert reply.headers["Authorization"] == "Bearer sesame"


def test_the_example_alerts_are_sound_and_name_only_metrics_that_are_exported(lab, site_clock, client):
    cluster = simulated_cluster()
    for gpus in (3, 8):
        submit(cluster, "alder", gpus)
    exporters = Exporters(cluster, site_clock)
    exporters.levels = {("n1", card): 0 for card in range(8)}
    exporters.run(30)
    site_clock.advance(HOUR // 60)

    def scrape(user):
        secret = issue_token(user=user, name="scrape", scope="read", days=None)
        return client.get("/metrics", headers={"Authorization": f"Bearer {secret}", "Accept": "text/plain"})

    assert (client.get("/metrics").status_code, scrape(lab.lead).status_code) == (401, 403)
    summarize()
    text, rules = scrape(lab.operator).content.decode(), ROOT / "docs/examples/alerts.yml"
    assert 'gpufolio_idle_cards{cluster="sim"} 3.0' in text
    assert 'gpufolio_free_cards{cause="fragmented",cluster="sim",model="H100"} 5.0' in text
    occupancy = float(re.search(r'gpufolio_occupancy_ratio{cluster="sim"} (.+)', text)[1])
    figures = signed_in(lab.operator).get("/api/v1/operations/overview/").json()["figures"]
    assert [figure["value"] for figure in figures if figure["name"] == "Occupancy"] == [occupancy]
    assert 'gpufolio_utilization_ratio{cluster="sim"} 0.0' in text
    assert 'gpufolio_delivered_of_owed_ratio{path="Lab/Vision/alder"}' in text
    assert "gpufolio_cost{" not in text  # With no price it is unknown, not 0.
    assert set(re.findall(r"gpufolio_\w+", rules.read_text())) <= set(re.findall(r"# TYPE (\w+)", text))
    subprocess.run([require("promtool"), "check", "rules", rules], check=True, capture_output=True)
