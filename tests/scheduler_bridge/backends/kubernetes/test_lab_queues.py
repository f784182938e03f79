"""Keeping a queue manager in step, on a real control plane.

Kueue and KAI themselves do not run here. Their queues are custom resources with no controller, and what is written to
them is judged by the rules in queue_rules.py.
"""

import shlex

import pytest
from kubernetes_lab.lab import MANIFESTS
from lab_base.daemons import wait_for

from budgets.tree import configure_node
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.control import switches
from scheduler_bridge.setup.kubernetes.doctor import diagnose
from tests.builders import HOUR, Q4, load_budgets
from tests.scheduler_bridge.backends.kubernetes import objects, queue_rules
from tests.scheduler_bridge.backends.kubernetes.bench import Bench
from tests.scheduler_bridge.backends.kubernetes.objects import GPU

pytestmark = pytest.mark.kubernetes
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
KUEUE, KAI = ("kueue.x-k8s.io", "v1beta2", "ClusterQueue"), ("scheduling.run.ai", "v2", "Queue")


@pytest.fixture
def kube(kubernetes_lab, db):
    with Bench(kubernetes_lab) as bench:
        yield bench


@pytest.fixture
def queues(kube):
    """Returns a function that makes a manager's queues, and gives one that reads their specs."""
    paths = []

    def make(group, version, kind, specs, projects):
        plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        versions = [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
        spec = {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": versions}
        if not kube.api.items(f"{DEFINITIONS}?fieldSelector=metadata.name={plural}.{group}"):
            kube.api("POST", DEFINITIONS, {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})
            kube.lab.kubectl("wait", "--for=condition=Established", f"crd/{plural}.{group}")
            kube.lab.kubectl("apply", f"--filename={MANIFESTS}/queues.yaml")
        paths.append(path := f"/apis/{group}/{version}/{plural}")
        for name, each in specs.items():
            metadata = {"name": name, "annotations": {names.PROJECT: projects[name]} if name in projects else {}}
            kube.api(
                "POST", path, {"apiVersion": f"{group}/{version}", "kind": kind, "metadata": metadata, "spec": each}
            )
        return lambda: {queue["metadata"]["name"]: queue["spec"] for queue in kube.api.items(path)}

    kube.add_nodes(3)
    yield make
    for path in paths:
        kube.api("DELETE", path)
        wait_for(lambda path=path: not kube.api.items(path), "the queues to go")


def spend(kube, account, when_spent="stop"):
    load_budgets(f"Lab/{account},{Q4},0")
    configure_node(actor=None, node=kube.project(account), when_spent=when_spent)
    kube.cycle()


def test_kueues_queues_follow_the_budgets_and_are_put_back(kube, queues, site_clock):
    def spec(**more):
        resources = [{"name": "cpu", "nominalQuota": 90}, {"name": GPU, "nominalQuota": 8} | more]
        group = {"coveredResources": ["cpu", GPU], "flavors": [{"name": "h100", "resources": resources}]}
        return {"cohortName": "lab", "resourceGroups": [group]}

    def quotas(name):
        return now()[name]["resourceGroups"][0]["flavors"][0]["resources"]

    specs = {"a": spec(), "b": spec(lendingLimit=6) | {"fairSharing": {"weight": "2"}}, "theirs": spec()}
    now = queues(*KUEUE, specs, {"a": kube.alder, "b": kube.birch})
    kube.connect(alder=3000, birch=1000, mode="advise")
    assert now() == specs
    kube.set_mode("enforce")
    kube.cycle()
    assert quotas("a") == [{"name": "cpu", "nominalQuota": 90}, {"name": GPU, "nominalQuota": 12}]
    assert quotas("b")[1] == {"name": GPU, "nominalQuota": 4, "lendingLimit": 4}
    assert [now()[name]["fairSharing"]["weight"] for name in "ab"] == ["7500m", "2500m"]
    assert not diagnose(kube.connection()).faults
    assert not kube.cycle().tried and now()["theirs"] == specs["theirs"]
    assert [kube.rule(name)["status"] for name in ("Order by share", "Protection")] == ["enforced", "scheduler decides"]

    spend(kube, kube.birch)
    assert (now()["b"]["stopPolicy"], quotas("b")[1]["nominalQuota"], quotas("a")[1]["nominalQuota"]) == ("Hold", 0, 16)
    switches.release(actor=None, cluster=kube.cluster)
    assert now() == specs


def test_each_of_kueues_flavors_follows_the_budgets_for_its_model(kube, queues, site_clock):
    def gpus(name):
        return {each["name"]: each["resources"][0] for each in now()[name]["resourceGroups"][0]["flavors"]}

    kube.lab.nodes.add("old", {GPU: 8}, objects.nvidia("A100"))
    flavors = [{"name": name, "resources": [{"name": GPU, "nominalQuota": 4}]} for name in ("fast", "slow")]
    spec = {"cohortName": "lab", "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}]}
    now = queues(*KUEUE, {"a": spec, "b": spec}, {"a": kube.alder, "b": kube.birch})
    kube.connect(alder=0, birch=0)
    kube.fund_models(kube.alder, h100=3000)
    kube.fund_models(kube.birch, h100=1000, a100=3000)
    configure_node(actor=None, node=kube.project(kube.alder), when_spent="stop")
    kube.cycle()
    assert kube.rule("Budgets for a model")["status"] == "not enforced"

    selectors = {name: {"nodeLabels": objects.nvidia(model)} for name, model in [("fast", "H100"), ("slow", "A100")]}
    queues(*KUEUE[:2], "ResourceFlavor", selectors, {})
    kube.cycle()
    assert kube.rule("Budgets for a model")["status"] == "enforced"
    assert [gpus(name)[flavor]["nominalQuota"] for flavor in ("fast", "slow") for name in "ab"] == [6, 2, 0, 8]
    assert [gpus("a")[flavor].get("borrowingLimit") for flavor in ("fast", "slow")] == [None, 0]


def test_kais_queues_follow_the_budgets_and_are_put_back(kube, queues, site_clock):
    def spec(**more):
        return {"resources": {"cpu": {"quota": -1}, "gpu": {"quota": 8, "limit": -1, "overQuotaWeight": 1}}} | more

    specs = {"lab": spec(), "a": spec(parentQueue="lab"), "b": spec(parentQueue="lab"), "theirs": spec()}
    now = queues(*KAI, specs, {"lab": "*", "a": kube.alder, "b": kube.birch})
    kube.connect(alder=3000, birch=1000, policy={"default_min_runtime_s": 2 * HOUR})
    gpus = {
        name: tuple(each["resources"]["gpu"][key] for key in ("quota", "overQuotaWeight"))
        for name, each in now().items()
    }
    assert gpus == {"lab": (16, 100), "a": (12, 75), "b": (4, 25), "theirs": (8, 1)}
    assert now()["a"]["reclaimMinRuntime"] == now()["b"]["preemptMinRuntime"] == "7200s"
    kube.api("PATCH", "/apis/scheduling.run.ai/v2/queues/a", {"spec": {"reclaimMinRuntime": "2h0m0s"}})
    assert not kube.cycle().tried

    spend(kube, kube.birch)
    assert (now()["b"]["resources"]["gpu"]["limit"], now()["b"]["reclaimMinRuntime"]) == (0, "0s")
    switches.release(actor=None, cluster=kube.cluster)
    assert now() == specs


def cluster_queue(flavor="h100", **limits):
    """With the defaults that Kueue's schema fills in."""
    resources = [{"name": GPU, "nominalQuota": 8} | limits]
    return {
        "cohortName": "lab",
        "stopPolicy": "None",
        "preemption": {"reclaimWithinCohort": "Never", "withinClusterQueue": "Never"},
        "resourceGroups": [{"coveredResources": [GPU], "flavors": [{"name": flavor, "resources": resources}]}],
    }


def kai_queue(parent="", quota=8, limit=-1):
    unlimited = {"quota": -1, "limit": -1}
    resources = {"cpu": unlimited, "memory": unlimited, "gpu": {"quota": quota, "limit": limit, "overQuotaWeight": 1}}
    return {"resources": resources} | ({"parentQueue": parent} if parent else {})


@pytest.fixture
def serve(kube):
    """Returns a function that makes a Deployment of birch's, whose pods have two cards each."""
    path = f"/apis/apps/v1/namespaces/{kube.birch}/deployments"

    def pods():
        listed = kube.api.items(f"/api/v1/namespaces/{kube.birch}/pods")
        return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]

    def make(replicas, labels, **spec):
        template = objects.pod("", 2, labels=labels, restartPolicy="Always", **spec)
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        kube.api("POST", path, {"metadata": {"name": "chat"}, "spec": spec})
        wait_for(lambda: len(pods()) == replicas, "the service's pods")
        return pods

    yield make
    kube.api("DELETE", path)


def unmet(kube):
    found = {each.check: each for each in diagnose(kube.connection()).findings if not each.is_met}
    found.pop("Namespaces have projects", None)  # The lab keeps the namespaces of earlier tests.
    return found


def test_beside_kueue_a_spent_queue_borrows_and_a_funded_one_gets_its_cards_back(kube, queues, site_clock):
    specs = {name: cluster_queue(borrowingLimit=0, lendingLimit=0) for name in "ab"}
    now = queues(*KUEUE, specs, {"a": kube.alder, "b": kube.birch})
    kube.connect()
    spend(kube, kube.birch, "borrow")
    assert queue_rules.kueue_admits(now(), "b", 8, used={})
    assert not queue_rules.kueue_admits(now(), "b", 9, used={})  # The admin's ceiling holds.
    assert not queue_rules.kueue_admits(now(), "b", 8, used={"a": 16})
    assert queue_rules.kueue_admits(now(), "a", 16, used={"b": 8})
    assert not kube.cycle().tried

    spend(kube, kube.alder, "borrow")
    assert all(queue_rules.kueue_admits(now(), name, 8, used={}) for name in "ab")
    switches.release(actor=None, cluster=kube.cluster)
    assert now() == specs


def test_beside_kueue_a_stopped_projects_service_replaces_a_pod_and_no_more(kube, queues, serve, site_clock):
    now = queues(*KUEUE, {name: cluster_queue() for name in "ab"}, {"a": kube.alder, "b": kube.birch})
    pods = serve(2, {"kueue.x-k8s.io/queue-name": "main"}, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])

    def admit_all():
        for pod in pods():
            kube.api("PATCH", names.pod_path(kube.birch, pod["metadata"]["name"]), {"spec": {"schedulingGates": None}})
        wait_for(lambda: all(pod["spec"].get("nodeName") for pod in pods()), "the binding")

    admit_all()
    kube.connect()
    spend(kube, kube.birch)
    assert now()["b"]["stopPolicy"] == "Hold"

    kube.delete_pod(kube.birch, pods()[0]["metadata"]["name"])
    wait_for(lambda: len(pods()) == 2, "the replacement")
    kube.cycle()
    assert queue_rules.kueue_admits(now(), "b", 2, used={"a": 14, "b": 2})
    assert not queue_rules.kueue_admits(now(), "b", 1, used={"b": 4})
    admit_all()
    kube.cycle()
    assert now()["b"]["stopPolicy"] == "Hold"


def test_beside_kai_a_spent_projects_service_replaces_a_pod_and_its_jobs_borrow(kube, queues, serve, site_clock):
    specs = {"lab": kai_queue(), "a": kai_queue("lab", limit=8), "b": kai_queue("lab")}
    now = queues(*KAI, specs, {"lab": "*", "a": kube.alder, "b": kube.birch})
    kube.connect()
    pods = serve(5, {"kai.scheduler/queue": "b"}, schedulerName="kai-scheduler")  # More than its original quota.
    spend(kube, kube.birch, "borrow")
    assert queue_rules.kai_starts(now(), "b", 2, used=8, priority=125)
    assert queue_rules.kai_starts(now(), "b", 14, used=10, priority=50)
    assert queue_rules.kai_starts(now(), "a", 14, used=0, priority=125)  # All the rest is the funded queue's own.

    kube.api("PATCH", f"/apis/apps/v1/namespaces/{kube.birch}/deployments/chat", {"spec": {"replicas": 6}})
    wait_for(lambda: len(pods()) == 6, "another pod")
    spend(kube, kube.birch)
    assert queue_rules.kai_starts(now(), "b", 2, used=8, priority=125)
    assert not any(queue_rules.kai_starts(now(), "b", 2, used=10, priority=priority) for priority in (50, 125))
    assert unmet(kube).keys() == {"Services fit their quota"}
    switches.release(actor=None, cluster=kube.cluster)
    assert now() == specs


def test_the_doctor_checks_kueues_settings_and_its_commands_mend_them(kube, queues, serve):
    specs = {"a": cluster_queue("a100"), "b": cluster_queue()}
    queues(*KUEUE, specs, {"a": kube.alder, "b": kube.birch})
    serve(1, {"kueue.x-k8s.io/queue-name": "main"})
    kube.fund(1000, 1000)
    kube.api("PATCH", "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/a", {"status": {"pendingWorkloads": 0}})
    assert unmet(kube).keys() == {
        "Queues share a flavor",
        "Queues take back what they lend",
        "Fair sharing",
        "Services come first",
    }
    for check in ("Queues take back what they lend", "Queues take back what they lend", "Services come first"):
        kube.lab.kubectl(*shlex.split(unmet(kube)[check].fix)[1:])
    mended = {"spec": {"resourceGroups": specs["b"]["resourceGroups"]}, "status": {"fairSharing": {"weightedShare": 0}}}
    kube.api("PATCH", "/apis/kueue.x-k8s.io/v1beta2/clusterqueues/a", mended)
    assert not unmet(kube)


def test_the_doctor_checks_kais_settings_and_its_commands_mend_them(kube, queues):
    specs = {"lab": kai_queue(limit=8), "a": kai_queue("lab"), "b": kai_queue("lab")}
    queues(*KAI, specs, {"a": kube.alder, "b": kube.birch})
    kube.fund(1000, 1000)
    kube.api("PATCH", "/apis/scheduling.run.ai/v2/queues/b", {"status": {"allocatedNonPreemptible": {GPU: "9"}}})
    for check in ("Parent queues cover their children", "Limits leave room"):
        kube.lab.kubectl(*shlex.split(unmet(kube)[check].fix)[1:])
    assert unmet(kube).keys() == {"Lent cards can be taken back"}
