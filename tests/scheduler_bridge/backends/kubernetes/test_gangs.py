"""Which pods start together, and which jobs come back after a preemption. These need no cluster."""

import pytest

from engine.actions import Cause, Start
from engine.cluster import Spot
from engine.units import CARD
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.accounting import Accounting, Backoff, Run
from scheduler_bridge.backends.kubernetes.operators import JOB, OPERATORS
from scheduler_bridge.backends.kubernetes.planning.starts import Starts
from scheduler_bridge.backends.kubernetes.planning.stops import withdrawals
from scheduler_bridge.backends.kubernetes.reading.controllers import controller_of, link
from scheduler_bridge.backends.kubernetes.reading.pods import ObjectReader
from scheduler_bridge.backends.kubernetes.reading.whole import reading_of
from tests.scheduler_bridge.backends.kubernetes import objects
from tests.scheduler_bridge.backends.kubernetes.operator_objects import owner, replicas, replicated_job, spec_of
from tests.scheduler_bridge.backends.kubernetes.test_parts import START_S, node, site, stamp

READER = ObjectReader(0)
QUEUED = {names.KUEUE_QUEUE: "team"}


def stored(item, kind="", uid="", owned_by=None):
    metadata = item["metadata"] | {"uid": uid or kind, "namespace": "alder", "creationTimestamp": stamp(0)}
    if owned_by:
        metadata["ownerReferences"] = [{"kind": owned_by, "name": "gang", "uid": owned_by, "controller": True}]
    return item | {"metadata": metadata}


def controller(item, owned_by=None):
    kind = item.get("kind", "Job")
    operator = next((each for each in OPERATORS if each.kind == kind), JOB)
    return controller_of(operator, READER, stored(item, kind, owned_by=owned_by))


def gated(owned_by, count=1, gpus=8, name="pod", **options):
    items = (objects.pod(f"{name}-{n}", gpus, schedulingGates=[{"name": names.GATE}], **options) for n in range(count))
    return [READER.pod(stored(item, uid=item["metadata"]["name"], owned_by=owned_by)) for item in items]


def running(owned_by, name, where):
    item = objects.pod(name, 8, nodeName=where) | {"status": {"phase": "Running"}}
    return READER.pod(stored(item, uid=name, owned_by=owned_by))


def read(controllers, pods=(), at_s=0, nodes=None, accounting=None, manager=""):
    found = site(nodes or [node("a"), node("b")], pods, at_s)
    found.jobs, found.opted_in, found.manager = {each.uid: each for each in controllers}, {"alder"}, manager
    link(found.jobs)
    return reading_of(found, accounting or Accounting(), None, enforcing=True)


def asked(reading):
    """The cards of each job that may start."""
    return [job.holdings[0].parts // CARD for job in reading.jobs if job.needs and not job.needs.scheduler_blocks]


def job_with(**spec):
    job = objects.job("gang", 8)
    return job | {"spec": job["spec"] | spec}


def failing_on(operator, *codes):
    rule = {"action": "FailJob", "onExitCodes": {"operator": operator, "values": list(codes)}}
    return job_with(podFailurePolicy={"rules": [rule]})


OWNERS = {  # The pod's owner; what is read of it, with its own owner; whether the job can be requeued.
    "a bare pod": (None, [], False),
    "an Argo step": ("Workflow", [], False),
    "a Deployment's pod": ("ReplicaSet", [], True),
    "a Job of another API group": ("Job", [], False),
    "a CronJob's Job with no retries": ("Job", [(job_with(), "CronJob")], True),
    "a Job of an unknown owner": ("Job", [(job_with(), "Trial")], False),
    "a Job that fails on any exit code": ("Job", [(failing_on("NotIn", 0), None)], False),
    "a Job that fails on one code of its own": ("Job", [(failing_on("In", 42), None)], True),
    "a JobSet of strict Jobs": ("Job", [(failing_on("In", 143), "JobSet"), (owner("JobSet"), None)], False),
    "a Ray cluster of no RayJob": (
        "RayCluster",
        [({"kind": "RayCluster", "metadata": {"name": "ray"}, "spec": spec_of("RayJob")["rayClusterSpec"]}, None)],
        False,
    ),
    "a RayJob that keeps its cluster": (
        "RayJob",
        [(owner("RayJob", spec={"shutdownAfterJobFinishes": False}), None)],
        False,
    ),
}


@pytest.mark.parametrize(("owned_by", "items", "requeueable"), OWNERS.values(), ids=list(OWNERS))
def test_only_what_is_known_to_come_back_can_be_requeued(owned_by, items, requeueable):
    (pod,) = gated(owned_by)
    (job,) = read([controller(*each) for each in items], [pod]).jobs
    assert job.needs.requeueable == requeueable
    assert any("cannot be requeued" in note for note in pod.notes) != requeueable


def test_a_job_whose_pods_stop_coming_starts_them_one_by_one_and_goes_on_so():
    job, accounting = controller(objects.job("gang", pods=10)), Accounting()
    pods = gated("Job", 3, gpus=1)
    assert asked(read([job], pods, 59, accounting=accounting)) == []
    assert asked(read([job], pods, 60, accounting=accounting)) == [1, 1, 1]
    assert asked(read([job], gated("Job", 10, gpus=1), 61, accounting=accounting)) == [1] * 10


def test_a_job_larger_than_the_cluster_runs_in_waves_unless_its_pods_address_each_other():
    assert asked(read([controller(objects.job("gang", 8, pods=3))], gated("Job", 3))) == [8, 8, 8]
    assert asked(read([controller(objects.job("gang", 8, pods=3, subdomain="ring"))], gated("Job", 3))) == [24]


def test_a_gang_that_waits_for_its_first_pod_starts_with_cards_for_all():
    pods = gated("StatefulSet", labels={names.GROUP: "ring"}, says={"group-size": "2"})
    assert [asked(read([], pods, at_s)) for at_s in (0, 60)] == [[], [16]]
    pods = gated(None, labels={names.GROUP: "ring"}, says={"group-size": "2"})
    assert asked(read([], pods, 60)) == []


def test_an_elastic_job_starts_with_what_fits():
    spec = {"elasticPolicy": {"minReplicas": 2}, "pytorchReplicaSpecs": {"Worker": replicas(4)}}
    job = controller(owner("PyTorchJob", spec=spec))
    assert asked(read([job], gated("PyTorchJob", 4))) == [16]
    assert asked(read([job], gated("PyTorchJob", 1))) == []


def test_unlike_pods_that_no_node_suits_together_go_shape_by_shape():
    nodes = [node("small", {"gpu": "t4"}), node("large", {"gpu": "h100"})]
    head = gated("PyTorchJob", gpus=1, name="head", nodeSelector={"gpu": "t4"})
    worker = gated("PyTorchJob", nodeSelector={"gpu": "h100"})
    assert asked(read([controller(owner("PyTorchJob"))], head + worker, nodes=nodes)) == [8]


def test_a_later_stage_of_a_job_set_is_not_waited_for():
    later = replicated_job(1, name="judge") | {"dependsOn": [{"name": "node", "status": "Complete"}]}
    job_set = controller(owner("JobSet", spec={"replicatedJobs": [replicated_job(1), later]}))
    assert asked(read([job_set], gated("JobSet"))) == [8]


def test_a_run_begins_when_the_last_of_its_first_pods_does():
    job, accounting = controller(owner("PyTorchJob")), Accounting()

    def begun_s(at_s, **starts_s):
        pods = [running("PyTorchJob", "first", "a"), running("PyTorchJob", "second", "b")]
        for pod in pods:
            pod.begun_s = starts_s.get(pod.name) and START_S + starts_s[pod.name]
        (run,) = read([job], pods, at_s, accounting=accounting).jobs
        return run.needs.begun_s - START_S

    begun_s(0)
    assert (begun_s(10, first=4), begun_s(50, first=4, second=40), begun_s(900, first=800, second=40)) == (4, 40, 40)


def test_pods_that_joined_a_training_job_later_cannot_bring_down_its_protected_run():
    job, accounting = controller(owner("PyTorchJob")), Accounting()
    pods = [running("PyTorchJob", "first", "a"), running("PyTorchJob", "second", "b")]
    (main,) = read([job], pods, accounting=accounting).jobs
    run = accounting.runs[main.job_id]
    more = Run(workload=run.workload, start_s=run.start_s, seats={"second": run.seats.pop("second")})
    accounting.runs[f"{main.job_id}+1"], accounting.terms[f"{main.job_id}+1"] = more, accounting.terms[main.job_id]
    reading = read([job], pods, 1, accounting=accounting)
    assert [each.needs.unstoppable for each in reading.jobs] == [False, True]
    assert reading.details.suspended_with(main.job_id) == [main.job_id, f"{main.job_id}+1"]

    (unbound,) = gated("PyTorchJob")
    unbound.is_gated = False
    accounting.setbacks[f"{main.job_id}+2"] = Backoff(until_s=2**40, stranded=[unbound.uid])
    (change,) = withdrawals(read([job], [*pods, unbound], 2, accounting=accounting).details, 120)
    assert (change.data["job"], [pod["uid"] for pod in change.data["pods"]]) == (None, [unbound.uid])


def test_a_job_set_that_runs_in_waves_is_not_also_listed_as_waiting():
    job_set, accounting = owner("JobSet", spec={"replicatedJobs": [replicated_job(1, 3)]}), Accounting()
    read([controller(suspended(job_set | {"metadata": {"name": "gang", "labels": QUEUED}}))], accounting=accounting)
    controllers = [controller(job_set), controller(objects.job("gang-node-0", 8, pods=3), "JobSet")]
    reading = read(controllers, gated("Job", 3), 1, accounting=accounting)
    assert [job.name for job in reading.jobs if job.state == "waiting"] == ["pod-0", "pod-1", "pod-2"]


@pytest.mark.parametrize(("owned_by", "is_pinned"), [("Workflow", False), ("ReplicaSet", True)])
def test_a_pod_with_a_volume_is_pinned_only_if_a_wrong_node_can_be_taken_back(owned_by, is_pinned):
    reading = read([], gated(owned_by, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    job_id, spots = reading.jobs[0].job_id, (Spot("a", 8 * CARD),)
    start = Start(job_id=job_id, spots=spots, funded=True, protected_until_s=0, cause=Cause.IN_ORDER)
    assert [pod["pin"] for pod in Starts(reading.details).change_for(start).data["pods"]] == [is_pinned]


HELD = {
    "Job": objects.job("gang", 8, pods=2) | {"metadata": {"name": "gang", "labels": QUEUED}},
    "PyTorchJob": owner("PyTorchJob", labels=QUEUED),
    "RayJob": owner("RayJob", labels=QUEUED),
    "JobSet": owner("JobSet", labels=QUEUED),
}


def suspended(item):
    return item | {"spec": item["spec"] | {"suspend": True, "runPolicy": {"suspend": True}}}


@pytest.mark.parametrize("kind", HELD)
def test_a_job_that_kueue_holds_waits_and_is_the_same_job_when_it_runs(kind):
    accounting = Accounting()
    reading = read([controller(suspended(HELD[kind]))], accounting=accounting, manager="kueue")
    (held,) = reading.jobs
    assert (held.state, asked(reading)) == ("waiting", [16])
    assert held.needs.scheduler_reason == "Kueue has not admitted it from the queue team"
    admitted = controller(HELD[kind])
    for at_s, pods, state in ((1, [], "waiting"), (2, [running(kind, "pod", "a")], "running")):
        (job,) = read([admitted], pods, at_s, accounting=accounting, manager="kueue").jobs
        assert (job.job_id, job.state) == (held.job_id, state)


def test_a_train_job_that_kueue_holds_is_sized_by_its_job_set():
    trainers = replicated_job() | {"dependsOn": [{"name": "data", "status": "Complete"}]}
    stages = {"replicatedJobs": [replicated_job(gpus=0, name="data"), trainers]}
    job_set = controller(suspended(owner("JobSet", labels=QUEUED, spec=stages)), "TrainJob")
    assert asked(read([job_set, controller(suspended(owner("TrainJob", labels=QUEUED)))], manager="kueue")) == [16]


def test_a_job_that_its_user_suspended_is_not_listed():
    assert not read([controller(suspended(owner("JobSet")))], manager="kueue").jobs


@pytest.mark.parametrize(
    "workers",
    [None, {}, {"replicas": "two", "template": {}}, replicas(2, "many"), replicas(-1), replicas(2, nodeSelector=[1])],
)
def test_a_malformed_object_stops_no_reading(workers):
    item = suspended(owner("PyTorchJob", labels=QUEUED, spec={"pytorchReplicaSpecs": {"Worker": workers}}))
    assert asked(read([controller(item)], gated(None), manager="kueue")) == [8]
