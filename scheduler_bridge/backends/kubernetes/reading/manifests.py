"""What an object asks for, read before the cluster has stored it: from a user's file, or at admission."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import ceil

from engine.units import CARD
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.names import Json
from scheduler_bridge.backends.kubernetes.operators import JOB, LEADER_WORKER_SET, OPERATORS, Operator, Role
from scheduler_bridge.backends.kubernetes.reading.controllers import Controller, controller_of
from scheduler_bridge.backends.kubernetes.reading.nodes import MODEL_LABELS
from scheduler_bridge.backends.kubernetes.reading.pods import ObjectReader, Pod
from scheduler_bridge.backends.kubernetes.reading.workloads import Workload, warning_for, whole_workload
from scheduler_bridge.gres import split_type

_NOT_STORED = {"uid": "new", "creationTimestamp": "1970-01-01T00:00:00Z"}


class NotUnderstood(Exception):
    """The message ends a sentence about the object."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Ask:
    """An object's pods that ask for the same kind of GPU, as so many like jobs."""

    resource: str  # Empty for portions of cards.
    units: float  # In each job.
    jobs: int
    at_once: int
    time_limit_s: int | None  # Of each job.
    models: tuple[str, ...]  # Any of these. Empty, as with pools, is any at all.
    pools: tuple[str, ...]
    other_labels: tuple[str, ...]  # It also selects nodes by these.
    account: str  # By its label, or else its namespace.
    job_class: str
    wants_unfunded: bool
    warning: str  # Why it cannot be requeued.


def asks_of(item: Json, more_resources: Collection[str] = ()) -> list[Ask]:
    """Empty if it asks for no GPU."""
    try:
        return list(_asks(item, ObjectReader(0, more_resources)))
    except KeyError as error:
        raise NotUnderstood(f"it lacks the field {error}") from error
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise NotUnderstood("one of its fields has a value that Kubernetes would refuse") from error


def _asks(item: Json, reader: ObjectReader) -> Iterator[Ask]:
    given = item.get("metadata") or {}
    item = item | {
        "metadata": {"name": given.get("generateName", ""), "namespace": ""} | given | _NOT_STORED,
        "status": {},
    }
    operator = None if item["kind"] == "Pod" else _operator_of(item)
    job = controller_of(operator, reader, item) if operator else None
    roles = list(operator.roles(item["spec"])) if operator else [Role(1, item)]
    if not roles:
        raise NotUnderstood("its pods are described elsewhere")
    alike: dict[tuple, list[tuple[Pod, int]]] = {}
    for role in roles:
        metadata = {key: item["metadata"][key] for key in ("name", "namespace", *_NOT_STORED)}
        template = role.template.get("metadata") or {}
        metadata |= {key: template.get(key) for key in ("labels", "annotations")}
        pod = reader.pod({"metadata": metadata, "spec": role.template["spec"]})
        if isinstance(pod, Pod) and (pods := int(role.pods) * int(role.jobs)) > 0:
            if pod.claims and not pod.wants_gpus:
                raise NotUnderstood("it asks for devices by a resource claim, whose GPUs only the cluster knows")
            if len(pod.devices) > 1:
                raise NotUnderstood(f"one pod asks for both {' and '.join(pod.devices)}")
            if pod.wants_gpus:
                alike.setdefault((*pod.devices, bool(pod.portions), repr(_selected(pod))), []).append((pod, pods))
    for pod_sets in alike.values():
        yield _ask(pod_sets, job, item["spec"])


def _operator_of(item: Json) -> Operator:
    for operator in OPERATORS:
        if (operator.kind, operator.group) == (item["kind"], str(item.get("apiVersion")).partition("/")[0]):
            return operator
    raise NotUnderstood("gpufolio does not read that kind")


def _ask(pod_sets: list[tuple[Pod, int]], job: Controller | None, spec: Json) -> Ask:
    pod = pod_sets[0][0]
    units = sum(pods * (p.parts_anywhere / CARD if p.portions else sum(p.devices.values())) for p, pods in pod_sets)
    pod_limit_s = int(pod.time_limit_s or 0) or None
    job_limit_s = job.time_limit_s if job else None
    limit_s = min(filter(None, (pod_limit_s, job_limit_s)), default=None)
    jobs = at_once = 1
    if job and job.operator is LEADER_WORKER_SET:
        jobs = at_once = int(spec.get("replicas", 1))
    elif job and job.operator is JOB and (completions := int(spec.get("completions") or 0)) > (pods := pod_sets[0][1]):
        # Its pods run in waves, and its own deadline ends them all.
        if job_limit_s and not (pod_limit_s and ceil(completions / pods) * pod_limit_s <= job_limit_s):
            limit_s = job_limit_s
        else:
            units, jobs, at_once = units / pods, completions, pods
    declared = (job.annotations if job else {}) | pod.annotations
    labels = (job.labels if job else {}) | pod.labels
    selected = _selected(pod)
    models = [value for label in MODEL_LABELS for value in selected.get(label, ())]
    workload = whole_workload(job) if job else Workload(id="", name=pod.name, job=None, is_whole_job=False, size=1)
    return Ask(
        resource="" if pod.portions else next(iter(pod.devices)),
        units=units,
        jobs=jobs,
        at_once=at_once,
        time_limit_s=limit_s,
        models=tuple(dict.fromkeys(split_type(name.removesuffix("-SHARED"))[0] for name in models)),
        pools=tuple(selected.get(names.POOL, ())),
        other_labels=tuple(
            key for key, values in selected.items() if key not in (*MODEL_LABELS, names.POOL) or not values
        ),
        account=str(labels.get(names.PROJECT, pod.namespace)).casefold(),
        job_class=str(declared.get(names.CLASS, "")),
        wants_unfunded=declared.get(names.UNFUNDED) == "true",
        warning=warning_for(workload, pod, {}),
    )


def _selected(pod: Pod) -> dict[str, list[str]]:
    """Each label by which it selects nodes, with the values that it accepts where all its terms list them."""
    terms = [{each["key"]: each for each in term.get("matchExpressions") or ()} for term in pod.terms]
    found: dict[str, list[str]] = {}
    for key in sorted({key for term in terms for key in term}):
        is_listed = all(key in term and term[key]["operator"] == "In" for term in terms)
        found[key] = [str(value) for term in terms for value in term[key]["values"]] if is_listed else []
    return found | {key: [str(value)] for key, value in pod.selector.items()}
