"""Reads a whole cluster: a list of what is there, and a watch for what came and went since the last reading."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from common import clock
from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.kubernetes import leases, names, suspension
from scheduler_bridge.backends.kubernetes.accounting import Accounting
from scheduler_bridge.backends.kubernetes.api import AWAITED_S, QUIET_S, Api, Refusal
from scheduler_bridge.backends.kubernetes.connection import Connection
from scheduler_bridge.backends.kubernetes.managers import MANAGERS
from scheduler_bridge.backends.kubernetes.names import Json, annotations_of, labels_of
from scheduler_bridge.backends.kubernetes.operators import JOB
from scheduler_bridge.backends.kubernetes.reading.claims import API, CLAIMS, Claims, brief_pods
from scheduler_bridge.backends.kubernetes.reading.controllers import Controller, controller_of, link
from scheduler_bridge.backends.kubernetes.reading.nodes import Node, node_of
from scheduler_bridge.backends.kubernetes.reading.pods import Load, ObjectReader, Pod
from scheduler_bridge.backends.kubernetes.rights import may

T = TypeVar("T")


@dataclass(kw_only=True)
class Site:
    at_s: int
    identity: str
    nodes: dict[str, Node]
    pods: dict[str, Pod]  # By uid, with those deleted since the last reading.
    jobs: dict[str, Controller]  # By uid, with the operators' objects.
    namespaces: dict[str, set[str]]  # The accounts that each one's pods may choose.
    opted_in: set[str]
    disruption_budgets: dict[str, list[Json]]  # By namespace.
    quotas: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))  # By namespace.
    unlisted: list[str] = field(default_factory=list)  # The resources that gpufolio may not list, and does without.
    unpatched: list[str] = field(default_factory=list)  # The operators' resources in use that it may not patch.
    manager: str = ""
    queues: list[Json] = field(default_factory=list)
    flavors: dict[str, dict[str, str]] = field(default_factory=dict)  # Kueue's, each with the labels of its nodes.
    has_webhook: bool = False
    has_watchdog: bool = False
    is_gating: bool = False  # The bridge's lease is fresh.
    payers: dict[str, str] = field(default_factory=dict)
    claims_version: str = ""
    listed_version: str = ""
    cursor: str = ""
    lost_history: bool = False

    def governs(self, namespace: str) -> bool:
        return namespace in self.opted_in and not self.manager


@contextmanager
def understood() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, ArithmeticError) as error:
        raise BackendUnavailable(f"Kubernetes's answer was not understood ({error!r:.200}).") from error


def survey(api: Api, connection: Connection, accounting: Accounting) -> Site:
    """Changes nothing, in the cluster or in the accounting."""
    at_s = clock.now_s()
    namespaces = {each["metadata"]["name"]: each for each in api.listing("/api/v1/namespaces", dict)[0]}
    identity = namespaces["kube-system"]["metadata"]["uid"]
    if connection.identity not in ("", identity):
        raise BackendUnavailable(
            f"{connection.kubeconfig or 'The service account'} now leads to another cluster, so nothing was read."
        )
    offset_s = round(clock.now_s() - api.now_s)
    reader = ObjectReader(offset_s if abs(offset_s) > 2 else 0, connection.resources)
    listed, version = api.listing(names.PODS, reader.pod)
    site = Site(
        at_s=at_s,
        identity=identity,
        nodes={},
        pods={pod.uid: pod for pod in listed if isinstance(pod, Pod)},
        jobs={},
        namespaces={name: _allowed_accounts(name, each) for name, each in namespaces.items()},
        opted_in={name for name, each in namespaces.items() if labels_of(each).get(names.OPT_IN) == "true"},
        disruption_budgets=defaultdict(list),
        listed_version=version,
    )
    _catch_up(api, site, accounting, reader)
    _read_controllers(api, site, reader)  # After the pods, so none lacks its owner.
    for each in _if_allowed(api, site.unlisted, "/api/v1/resourcequotas", dict):
        site.quotas[each["metadata"]["namespace"]].append(each)
    for each in api.items("/apis/policy/v1/poddisruptionbudgets"):
        site.disruption_budgets[each["metadata"]["namespace"]].append(each)
    claims = _read_claims(api, site, accounting, connection)
    cpus, memory = Counter[str](), Counter[str]()
    for each_pod in listed:
        if isinstance(each_pod, Load) or not (each_pod.wants_gpus or each_pod.has_ended):
            load = each_pod if isinstance(each_pod, Load) else each_pod.load
            cpus[load.node] += load.cpu_milli
            memory[load.node] += load.memory_bytes

    def read_node(item: Json) -> tuple[str, Node | None]:
        name = item["metadata"]["name"]
        return name, node_of(item, claims, Load(name, cpus[name], memory[name]), connection.resources)

    site.nodes = {name: node for name, node in api.listing(names.NODES, read_node)[0] if node}
    _read_control(api, site, connection)
    return site


def _catch_up(api: Api, site: Site, accounting: Accounting, reader: ObjectReader) -> None:
    """Add the last state of the pods that were deleted since the last reading."""
    site.cursor = site.listed_version
    if not accounting.cursor or accounting.cursor == site.listed_version:
        return
    seated = {uid for run in accounting.runs.values() for uid, seat in run.seats.items() if seat.left_s is None}
    awaited = seated - site.pods.keys()
    site.cursor = accounting.listed_version  # If the watch brings no event, all is known up to the last listing.
    try:
        for event in api.events(names.PODS, accounting.cursor, lambda: AWAITED_S if awaited else QUIET_S):
            site.cursor = event["object"]["metadata"]["resourceVersion"]
            if event["type"] == "DELETED" and isinstance(pod := reader.pod(event["object"]), Pod):
                pod.is_deleted, site.pods[pod.uid] = True, pod
                awaited.discard(pod.uid)
            if int(site.cursor) >= int(site.listed_version):
                return
    except Refusal as refusal:
        if not refusal.is_lost_history:
            raise
        site.lost_history, site.cursor = True, site.listed_version


def _read_claims(api: Api, site: Site, accounting: Accounting, connection: Connection) -> Claims:
    if not (slices := api.items(f"{API}/resourceslices")):
        return Claims([], [], [], connection.resources)
    listed, site.claims_version = api.listing(CLAIMS, dict)
    claims = Claims(slices, api.items(f"{API}/deviceclasses"), listed, connection.resources)
    brief = brief_pods(site.pods, accounting)
    if brief and accounting.claims_version:
        claims.recall(api, accounting.claims_version, site.claims_version, brief)
    site.payers = claims.charge(site.pods, brief, accounting.payers, site.at_s)
    return claims


def _read_controllers(api: Api, site: Site, reader: ObjectReader) -> None:
    site.jobs = {job.uid: job for job in api.listing(names.JOBS, partial(controller_of, JOB, reader))[0]}
    for operator in suspension.installed(api):
        found = _if_allowed(api, site.unlisted, operator.listing, partial(controller_of, operator, reader))
        site.jobs |= {each.uid: each for each in found}
        if found and operator.suspend and not may(api, "patch", operator.group, operator.plural):
            site.unpatched.append(operator.plural)
            for each in found:
                each.is_editable = False
                each.suspend_obstacle = f"gpufolio has no right to suspend a {operator.kind}"
    link(site.jobs)
    for each in site.jobs.values():
        each.is_draining = each.is_ours and suspension.is_draining(api, each.operator, each.namespace, each.name)


def _if_allowed(api: Api, unlisted: list[str], path: str, keep: Callable[[Json], T]) -> list[T]:
    try:
        return api.listing(path, keep)[0]
    except Refusal as refusal:
        if refusal.status == HTTPStatus.FORBIDDEN:
            unlisted.append(path.rpartition("/")[2])
        elif refusal.status != HTTPStatus.NOT_FOUND:
            raise
        return []


def _read_control(api: Api, site: Site, connection: Connection) -> None:
    for name, manager in MANAGERS.items():
        if connection.manager in ("auto", name):
            queues = next((found for path in manager.paths if (found := api.items(path))), [])
            if queues or connection.manager == name:
                site.manager, site.queues = name, queues
                break
    if site.manager == "kueue" and site.queues:
        path = f"/apis/{site.queues[0]['apiVersion']}/resourceflavors"
        for flavor in _if_allowed(api, [], path, dict):  # Only a budget for a model needs them.
            site.flavors[flavor["metadata"]["name"]] = (flavor.get("spec") or {}).get("nodeLabels") or {}
    webhook = api.find(names.WEBHOOK)
    site.has_webhook = webhook is not None
    hooks = (webhook or {}).get("webhooks") or ()
    stamped = {resource for hook in hooks for rule in hook.get("rules") or () for resource in rule["resources"]}
    for job in site.jobs.values():
        if job.operator.plural not in stamped:  # Anyone could have written any name there.
            job.annotations.pop(names.USER, None)
    site.has_watchdog = leases.seconds_left(api.find(names.WATCHDOG_LEASE), api.now_s) > 0
    site.is_gating = leases.seconds_left(api.find(names.BRIDGE_LEASE), api.now_s) > 0


def _allowed_accounts(name: str, namespace: Json) -> set[str]:
    listed = annotations_of(namespace).get(names.ALLOWED_PROJECTS, "").split(",")
    return {name, *(account.strip().casefold() for account in listed if account.strip())}
