"""Gates, releases, preemption and failing open, on a real control plane and under the shipped rights."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from datetime import date
from decimal import Decimal

import pytest
from kubernetes_lab.client import Refusal
from kubernetes_lab.nodes import IGNORES_TERM
from lab_base.daemons import wait_for

from assistant.asker import Asker
from assistant.quoting.asking import quote_asked
from budgets.pricing import set_rate
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.api import Api
from scheduler_bridge.control import switches
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.control.loop import cycle_unattended
from scheduler_bridge.models import NodeOutage
from scheduler_bridge.repacks.deciding import approve, propose_for_job
from tests.builders import HOUR, card_hours
from tests.conftest import ROOT
from tests.scheduler_bridge.backends.kubernetes import objects

pytestmark = pytest.mark.kubernetes
FREE = {"unfunded": "true"}


class Killed(BaseException):
    pass


def about(hours):
    return pytest.approx(hours, abs=0.05)  # The cluster's own timestamps are real, and have whole seconds.


def test_pods_land_where_the_engine_chose_and_sixteen_gpus_start_together(kube, site_clock):
    kube.add_nodes(3)
    kube.connect()
    for name, gpus in (("first", 3), ("second", 3), ("whole", 8)):
        kube.start(kube.alder, name, gpus)
    assert kube.nodes_of("first") == kube.nodes_of("second")  # Left to itself, the scheduler spreads them.
    kube.submit(kube.birch, "large", 4, pods=4, says={"min-runtime": "soon"})
    kube.cycle()
    kube.cycle()
    assert kube.gated("large") == 4  # Two of them would fit.
    described = kube.lab.kubectl("describe", "pods", f"--namespace={kube.birch}")
    assert " ".join(described.split()).count("min-runtime is ignored") == 4
    told = " ".join(kube.job("large")["metadata"]["annotations"][names.WAITING].split())
    assert told.startswith(kube.stored("large").reasons[0]["text"]) and "min-runtime is ignored" in told
    assert not kube.cycle().tried

    with pytest.raises(Refusal, match="Only gpufolio lifts"):
        path = names.pod_path(kube.birch, kube.pods("large")[0]["metadata"]["name"])
        kube.lab.tenant("PATCH", path, {"spec": {"schedulingGates": None}})

    kube.finish("whole")
    kube.cycle()
    kube.wait_until_running("large", 4)
    for change in kube.cluster.changes.filter(kind="start").exclude(job__name="whole"):
        assert set(kube.nodes_of(change.job.name)) == {node for node, *_ in change.change["data"]["spots"]}
    site_clock.advance(HOUR)
    kube.cycle()
    assert (kube.used_hours(kube.birch), kube.stored("large").user.name) == (about(16), "member")


def test_a_release_that_a_crash_cuts_short_is_finished_and_charged_once(kube, site_clock, monkeypatch):
    kube.add_nodes(2)
    kube.connect()
    kube.submit(kube.alder, "large", 8, pods=2)
    call = Api.call

    def dies_after_one_pod(api, method, path, *arguments, **query):
        answer = call(api, method, path, *arguments, **query)
        if method == "PATCH" and not query:
            raise Killed
        return answer

    with monkeypatch.context() as patched, pytest.raises(Killed):
        patched.setattr(Api, "call", dies_after_one_pod)
        kube.cycle()
    assert kube.gated("large") == 1
    kube.cycle()
    kube.wait_until_running("large", 2)
    site_clock.advance(HOUR)
    kube.cycle()
    assert (len(kube.runs_of("large")), kube.used_hours(kube.alder)) == (1, about(16))


def test_selectors_and_taints_hold_and_a_job_that_cannot_bind_whole_is_taken_back(kube, site_clock):
    kube.add_nodes(3)
    kube.api("PATCH", f"{names.NODES}/n1", {"spec": {"taints": [{"key": "mine", "effect": "NoSchedule"}]}})
    kube.api("PATCH", f"{names.NODES}/n3/status", {"status": {"allocatable": {"pods": "0"}}})  # The engine cannot know.
    kube.connect()
    kube.submit_pod(kube.birch, "nowhere", nodeSelector={"disk": "fast"})
    kube.submit(kube.alder, "large", 8, pods=2)
    kube.cycle()
    kube.wait_until_running("large", 1)
    assert kube.nodes_of("large") == ["n2"]
    assert "No node offers nvidia.com/gpu" in kube.pods("nowhere")[0]["metadata"]["annotations"][names.WAITING]

    site_clock.advance(90)
    kube.cycle_until(lambda: kube.gated("large") == 2 and kube.stored("large").state == "waiting", "the withdrawal")
    assert not kube.nodes_of("large") and not kube.job("large")["status"].get("failed")
    kube.api("PATCH", f"{names.NODES}/n1", {"spec": {"taints": None}})
    kube.cycle_until(lambda: kube.nodes_of("large") == ["n1", "n2"], "another start")


def test_preemption_gives_grace_uses_no_retry_and_ends_a_bare_pod(kube, site_clock):
    kube.add_nodes(1)
    kube.connect()
    kube.start(kube.alder, "gang", 2, pods=2, says=FREE | {IGNORES_TERM: "true"})
    kube.start(kube.alder, "loose", 1, pods=2, says=FREE | {"independent": "true"})
    kube.submit_pod(kube.alder, "bare", 2, says=FREE)
    kube.cycle_until(lambda: kube.nodes_of("bare"), "the bare pod")
    site_clock.advance(HOUR)
    kube.submit(kube.birch, "funded", 8)
    kube.cycle_until(lambda: kube.gated("gang") == kube.gated("loose") == 2 and not kube.pods("bare"), "the evictions")
    leaving = [pod["metadata"] for pod in kube.pods("gang") if "deletionTimestamp" in pod["metadata"]]
    assert [each["deletionGracePeriodSeconds"] for each in leaving] == [120, 120]
    assert kube.gated("funded") == 1

    site_clock.advance(120)
    kube.cycle_until(lambda: kube.nodes_of("funded"), "the funded job")
    assert [kube.stored(name).state for name in ("gang", "bare")] == ["waiting", "preempted"]
    assert [(run.state, run.stopped_for.name) for run in kube.runs_of("gang")] == [("preempted", "funded")]
    kube.finish("funded")
    kube.cycle_until(lambda: len(kube.nodes_of("gang") + kube.nodes_of("loose")) == 4, "the victims to resume")
    assert [kube.job(name)["status"].get("failed") for name in ("gang", "loose")] == [None, None]
    assert kube.used_hours(kube.alder) == 0


def test_a_debug_job_that_overstays_is_ended_for_good(kube, site_clock):
    kube.add_nodes(1)
    kube.connect()
    kube.start(kube.alder, "debug", says={"class": "debug"})
    site_clock.advance(16 * 60)
    kube.cycle_until(lambda: kube.stored("debug").state == "cancelled", "its end")
    kube.cycle()
    assert kube.job("debug")["spec"]["suspend"] and not kube.pods("debug")


def test_a_disruption_budget_is_reported_and_its_pod_pays(kube, site_clock):
    kube.add_nodes(1)
    kube.connect()
    kube.start(kube.alder, "shielded", 8, says=FREE, labels={"app": "mine"})
    budgets = f"/apis/policy/v1/namespaces/{kube.alder}/poddisruptionbudgets"
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "mine"}}}
    kube.api("POST", budgets, {"metadata": {"name": "keep"}, "spec": spec})
    kube.submit(kube.birch, "funded", 8)
    kube.cycle()
    site_clock.advance(10 * HOUR)
    kube.cycle()
    assert (kube.nodes_of("shielded"), kube.used_hours(kube.alder)) == (["n1"], about(80))
    assert "disruption budget keep forbids" in kube.cluster.changes.get(kind="set_funding").reason
    assert kube.rule("Preemption")["detail"].endswith("pay as funded: 1.")
    assert not kube.cluster.changes.filter(kind="preempt")

    kube.api("DELETE", f"{budgets}/keep")
    kube.cycle_until(lambda: kube.nodes_of("funded"), "the funded job")


def test_a_running_job_keeps_its_cards_for_its_next_pod_and_gives_back_the_rest(kube, site_clock):
    kube.add_nodes(1)
    kube.connect()
    kube.start(kube.alder, "steps", 4, pods=2, completions=3)
    kube.submit(kube.birch, "rival", 4)

    def finish_one(succeeded):
        site_clock.advance(HOUR)
        kube.lab.nodes.finish(kube.pods("steps")[0])
        wait_for(lambda: kube.job("steps")["status"].get("succeeded") == succeeded, "the Job's count")

    finish_one(1)
    kube.cycle_until(lambda: len(kube.nodes_of("steps")) == 2, "the third pod")
    assert kube.gated("rival") == 1
    finish_one(2)
    kube.cycle_until(lambda: kube.nodes_of("rival"), "the rival")
    finish_one(3)
    kube.cycle()
    first, second = kube.runs_of("steps")
    assert (kube.used_hours(kube.alder), second.funded_since_s) == (about(20), first.start_s)
    assert kube.stored("steps").state == "completed"


def test_other_namespaces_are_charged_and_never_touched(kube, site_clock):
    kube.add_nodes(1)
    outside = kube.add_namespace(f"outside-{kube.alder}", opted_in=False)
    kube.connect()
    kube.submit_pod(outside, "theirs", 8, says=FREE | {"class": "debug", "user": "admin"})
    assert "schedulingGates" not in kube.submit_pod(kube.alder, "no-gpu", 0)["spec"]
    kube.wait_until_running("theirs")
    before = kube.pods("theirs")
    kube.submit(kube.alder, "funded", 8)
    kube.cycle()
    site_clock.advance(10 * HOUR)
    kube.cycle()
    assert (kube.pods("theirs"), kube.gated("funded"), card_hours()[outside]) == (before, 1, about(80))
    assert kube.stored("theirs").user is None


def test_a_sick_node_is_cordoned_a_dead_one_refunds_and_release_puts_all_back(kube, site_clock):
    def closed():
        return [each["metadata"]["name"] for each in kube.api.items(names.NODES) if each["spec"].get("unschedulable")]

    kube.add_nodes(4)
    kube.api("PATCH", f"{names.NODES}/n2", {"spec": {"unschedulable": True}})
    for name in ("n1", "n2"):
        kube.api("PATCH", f"{names.NODES}/{name}", {"metadata": {"annotations": {names.SICK: "Xid 79"}}})
    kube.api("PATCH", f"{names.NODES}/n3/status", {"status": {"allocatable": {objects.GPU: "7"}}})
    before = [(each["spec"], each["metadata"].get("annotations")) for each in kube.api.items(names.NODES)]
    kube.connect(policy={"cordon_cap": 1})
    kube.start(kube.alder, "doomed", 8, retries=1)
    assert (closed(), kube.nodes_of("doomed")) == (["n1", "n2"], ["n4"])

    site_clock.advance(HOUR)
    kube.api("PATCH", f"{names.NODES}/n4/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    kube.delete_pod(kube.alder, kube.pods("doomed")[0]["metadata"]["name"])
    kube.submit(kube.birch, "waits", 8)
    kube.cycle()
    assert kube.runs_of("doomed")[0].state == "node_failed"
    outages = NodeOutage.objects.values_list("node__name", "state", "reason", "needed_person")
    assert list(outages) == [("n2", "draining", "Cordoned", True), ("n4", "down", "NotReady", False)]
    assert kube.project(kube.alder).lines.get(entry__kind="refund").gpu_seconds / HOUR == about(8)

    switches.release(actor=None, cluster=kube.cluster)
    assert [(each["spec"], each["metadata"].get("annotations")) for each in kube.api.items(names.NODES)] == before
    assert not kube.gated("waits") and names.WAITING not in kube.job("waits")["metadata"]["annotations"]
    wait_for(lambda: not kube.is_gating(), "the webhook to stop gating")


def test_an_approved_repack_moves_a_protected_job(kube, site_clock):
    kube.add_nodes(2)
    kube.connect()
    for name in ("left", "filler", "right"):
        kube.start(kube.alder, name, 4)
    kube.finish("filler")
    kube.submit(kube.birch, "whole", 8)
    site_clock.advance(600)
    kube.cycle()
    assert kube.stored("whole").reasons[0]["code"] == "fragmentation"

    repack = propose_for_job(actor=None, job=kube.stored("whole"))
    approve(actor=None, repack=repack)
    kube.cycle_until(lambda: kube.cluster.repacks.get().status == "done" and kube.nodes_of("whole"), "the repack")
    wait_for(lambda: kube.nodes_of("left") == kube.nodes_of("right") != [], "both on one node")
    assert [kube.job(name)["status"].get("failed") for name in ("left", "right")] == [None, None]


def test_with_the_webhook_down_pods_start_and_are_charged(kube, site_clock):
    kube.add_nodes(1)
    kube.connect()
    kube.lab.stop("webhook")
    try:
        kube.submit_pod(kube.alder, "through", 2, says=FREE | {"funding": "unfunded"})
        kube.wait_until_running("through")
    finally:
        kube.lab.start("webhook")
    kube.cycle()
    site_clock.advance(HOUR)
    kube.cycle()
    assert kube.used_hours(kube.alder) == about(2)


def test_the_loop_is_woken_when_a_job_arrives_or_cards_come_free_and_by_nothing_else(kube):
    kube.add_nodes(1)
    kube.connect()
    woken = threading.Event()
    cycle_unattended(kube.cluster.pk, woken.set, time.time() + 600)
    kube.submit(kube.alder, "first", 8)
    assert woken.wait(120)

    kube.cycle()
    kube.wait_until_running("first")
    kube.submit(kube.birch, "second", 8)
    watcher = kube.cycle().watcher
    kube.submit_pod(kube.alder, "without-cards", 0)
    kube.wait_until_running("without-cards")
    kube.finish("without-cards")
    assert not watcher.wait_for_work(time.time() + 1)
    kube.finish("first")
    assert watcher.wait_for_work(time.time() + 60)

    kube.set_mode("advise")
    assert kube.cycle().watcher is None


def test_with_the_bridge_killed_pods_start_and_its_restart_doubles_nothing(kube, gpufolio, site_variables):
    """The real commands, on the real clock. GPUFOLIO_TEST_LEASE_S=75 runs it with the default lease."""
    kube.add_nodes(1)
    lease_s = os.environ.get("GPUFOLIO_TEST_LEASE_S", "12")
    gpufolio("connect", "kube", "--kubeconfig", kube.lab.kubeconfig("bridge"), "--lease", lease_s)
    assert "FAULT" not in gpufolio("doctor", GPUFOLIO_CYCLE_S="1").stdout
    gpufolio("cluster", "kube", "--mode", "enforce")
    variables = site_variables | {"GPUFOLIO_CYCLE_S": "1"}
    command = [sys.executable, ROOT / "manage.py", "serve", "--port", "0"]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as bridge:
        try:
            wait_for(kube.is_gating, "the bridge's lease")
            kube.submit_pod(kube.alder, "first", 4)
            kube.wait_until_running("first")
            released = time.time()
        finally:
            bridge.send_signal(signal.SIGKILL)
    killed = time.monotonic()
    assert "schedulingGates" in kube.submit_pod(kube.birch, "gated", 2)["spec"]
    wait_for(lambda: kube.nodes_of("gated"), "the watchdog")
    print(f"with a lease of {lease_s} s, a gated pod ran {time.monotonic() - killed:.0f} s after the kill")
    wait_for(lambda: not kube.is_gating(), "the webhook to stop gating")
    kube.submit_pod(kube.birch, "new", 2)
    kube.wait_until_running("new")

    kube.finish("first")
    ran_s = time.time() - released
    gpufolio("shell", "-c", "LeaseRecord.objects.update(until_s=0)")  # Or wait three minutes.
    for _ in range(2):
        gpufolio("cycle", "--cluster", "kube")
    used = {
        row["name"]: row["gpu_hours"]
        for row in json.loads(gpufolio("report", "usage", "--by=account", "--format=json").stdout)
    }
    assert used[kube.alder] * HOUR / 4 == pytest.approx(ran_s, abs=ran_s / 2)
    assert kube.birch in used


def test_an_outage_of_the_api_server_doubles_nothing_and_its_gap_is_told(kube, site_clock):
    """Last, since the watchdog then holds back for a while."""
    kube.add_nodes(1)
    kube.connect()
    kube.start(kube.alder, "stays", 4)
    kube.submit_pod(kube.birch, "vanishes", 2)
    kube.cycle_until(lambda: kube.nodes_of("vanishes"), "the bare pod")
    site_clock.advance(HOUR)
    kube.cycle()
    kube.delete_pod(kube.birch, "vanishes")
    kube.lab.stop("kube-apiserver")
    site_clock.advance(HOUR)
    assert "gave no usable answer" in run_cycle(kube.cluster).problem

    kube.lab.start("kube-apiserver")
    for _ in range(2):
        kube.cycle()
        assert (kube.used_hours(kube.alder), kube.used_hours(kube.birch)) == (about(8), about(2))
    assert [run.state for run in kube.runs_of("stays") + kube.runs_of("vanishes")] == ["running", "lost"]
    assert kube.rule("A whole record")["detail"].endswith("until they were last seen: 1.")


def test_a_submitter_is_told_the_cost_and_only_their_own_balance(kube):
    def told(namespace, kind, item):
        path = (
            f"/apis/batch/v1/namespaces/{namespace}/jobs" if kind == "Job" else f"/api/v1/namespaces/{namespace}/pods"
        )
        return kube.lab.tenant.warnings("POST", f"{path}?dryRun=All", item)

    kube.add_nodes(1)
    kube.lab.nodes.add("shared", {objects.GPU: 8}, objects.nvidia("T4-SHARED", count=2, replicas=4))
    set_rate(actor=None, model="H100", weight=Decimal(2), price=Decimal("3.5"), since=date(2020, 1, 1))
    kube.connect(alder=100, birch=0)
    sweep = objects.job(
        "sweep", 2, pods=2, completions=6, activeDeadlineSeconds=5400, labels={names.PROJECT: kube.birch}
    )
    line = f"gpufolio: this job takes up to 36 GPU-hours (63.00 USD). Lab/{kube.alder} has 100 GPU-hours left."
    wait_for(lambda: told(kube.alder, "Job", sweep) == [line], "the webhook to read the prices")
    assert told(kube.birch, "Pod", objects.pod("bare", 4)) == [
        f"gpufolio: this job takes 8 GPU-hours (14.00 USD) an hour, with no time limit. "
        f"Lab/{kube.birch} has 0 GPU-hours left.",
        "gpufolio: the budget is spent, so this job runs unfunded, and can be preempted at once.",
        "gpufolio: it cannot be requeued, since no controller would make its pod again. A preemption may end it.",
    ]
    large = objects.job("large", 8, activeDeadlineSeconds=10 * 3600)
    assert "this is 60 GPU-hours more than the budget can cover" in told(kube.alder, "Job", large)[1]
    assert told(kube.alder, "Pod", objects.pod("cpu", 0)) == []

    turns = objects.job(
        "turns", 1, activeDeadlineSeconds=8 * 3600, nodeSelector={"nvidia.com/gpu.product": "T4-SHARED"}
    )
    manifest = json.dumps(turns | {"apiVersion": "batch/v1", "kind": "Job"})
    assert "up to 2 GPU-hours. " in told(kube.alder, "Job", turns)[0]
    assert quote_asked(Asker(None), project=kube.alder, script=manifest).gpu_hours == 2

    kube.api("PATCH", names.BRIDGE_LEASE, {"metadata": {"annotations": {names.PRICES: "damaged"}}})
    wait_for(lambda: told(kube.alder, "Job", sweep) == [], "the webhook to read the damage")
    assert kube.is_gating()
