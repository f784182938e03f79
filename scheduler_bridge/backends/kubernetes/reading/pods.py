"""The little that is kept of a pod. Times are on the site's clock."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from engine.units import CARD
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.gates import is_gated, without_pin
from scheduler_bridge.backends.kubernetes.names import Json, annotations_of, labels_of
from scheduler_bridge.backends.kubernetes.operators import EXCLUSIVE
from scheduler_bridge.backends.kubernetes.reading.devices import NVIDIA_GPU, gpus_in, requests_of
from scheduler_bridge.backends.kubernetes.reading.portions import (
    KAI_RESERVATIONS,
    KAI_SCHEDULERS,
    CardSize,
    Portion,
    portions_of,
)
from scheduler_bridge.records import storable

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Owner(NamedTuple):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Load(NamedTuple):
    """What a pod with no GPU takes from its node."""

    node: str
    cpu_milli: int
    memory_bytes: int


@dataclass(slots=True, kw_only=True)
class Pod:
    uid: str
    namespace: str
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]  # Only gpufolio's.
    owner: Owner
    devices: dict[str, int]  # By resource. Its DRA claims are added once they are read.
    portions: tuple[Portion, ...]
    is_kais: bool
    claims: list[str]
    load: Load
    selector: dict[str, str]
    terms: list[Json]
    tolerations: list[Json]
    one_to_a_node: bool
    priority: int
    may_preempt: bool
    time_limit_s: int | None
    is_gated: bool
    has_other_gates: bool
    phase: str
    begun_s: int | None  # When a kubelet took it.
    was_rejected: bool  # A kubelet turned it away: on arrival, or after a reboot.
    disruption: str
    scheduler_says: str
    created_s: int
    bound_s: int
    finished_s: int | None  # When its last container ended.
    deletion_s: int | None  # When its grace time ends.
    grace_s: int
    places_itself: bool = False  # Its operator ties its place to other pods', which the engine cannot plan.
    has_unseen_ties: bool = False  # Volumes or other pods limit where it can go.
    is_deleted: bool = False
    awaits_claim: bool = False
    notes: list[str] = field(default_factory=list)  # What is wrong with its declarations.

    @property
    def node(self) -> str:
        return self.load.node

    @property
    def path(self) -> str:
        return names.pod_path(self.namespace, self.name)

    @property
    def wants_gpus(self) -> bool:
        return bool(self.devices or self.portions)

    @property
    def undivided(self) -> dict[str, int]:
        """Its devices, less those of which it asks HAMi for only a portion."""
        divided = sum(portion.cards for portion in self.portions if portion.is_hamis)
        return self.devices | {NVIDIA_GPU: max(0, self.devices[NVIDIA_GPU] - divided)} if divided else self.devices

    @property
    def parts_anywhere(self) -> int:
        """The most that it could take of a node that is not known."""
        return sum(map(CardSize().parts_of, self.portions)) + CARD * sum(self.undivided.values())

    @property
    def has_begun(self) -> bool:
        return self.begun_s is not None

    @property
    def has_ended(self) -> bool:
        return self.is_deleted or self.phase in ("Succeeded", "Failed")

    @property
    def is_leaving(self) -> bool:
        return self.has_ended or self.deletion_s is not None


class ObjectReader:
    """Keeps only what gpufolio needs of each pod that the API server sends."""

    def __init__(self, offset_s: int, more_resources: Collection[str] = ()) -> None:
        self._offset_s, self._more = offset_s, more_resources

    def pod(self, item: Json) -> Pod | Load:
        metadata, spec, status = item["metadata"], item["spec"], item.get("status") or {}
        requests = requests_of(spec)
        load = Load(spec.get("nodeName", ""), requests["cpu"], requests["memory"] // 1000)
        devices, portions = gpus_in(requests, self._more), portions_of(item)
        # KAI holds each shared card with a pod of its own. The pods that share the card pay for it.
        is_reservation = metadata["namespace"] in KAI_RESERVATIONS
        if is_reservation or not (devices or portions or spec.get("resourceClaims") or is_gated(item)):
            return Load("", 0, 0) if status.get("phase") in ("Succeeded", "Failed") else load
        conditions = {each["type"]: each for each in status.get("conditions") or ()}
        scheduled, disruption = conditions.get("PodScheduled", {}), conditions.get("DisruptionTarget", {})
        affinity = spec.get("affinity") or {}
        containers = [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]
        ends = [(each.get("state", {}).get("terminated") or {}).get("finishedAt") for each in containers]
        bound = scheduled.get("lastTransitionTime") or status.get("startTime") or metadata["creationTimestamp"]
        apart = (affinity.get("podAntiAffinity") or {}).get(REQUIRED) or ()
        terms = ((affinity.get("nodeAffinity") or {}).get(REQUIRED) or {}).get("nodeSelectorTerms") or []
        is_refused = scheduled.get("reason") == "Unschedulable"
        was_released = names.FUNDING in annotations_of(item) and not is_gated(item)
        was_rejected = status.get("phase") == "Failed" and status.get("message", "").startswith("Pod was rejected")
        return Pod(
            **identity_of(item),
            devices=devices,
            portions=portions,
            is_kais=spec.get("schedulerName") in KAI_SCHEDULERS,
            claims=_claim_names(spec, status),
            load=load,
            selector=spec.get("nodeSelector") or {},
            terms=without_pin(terms) if was_released else terms,
            tolerations=spec.get("tolerations") or [],
            one_to_a_node=any(term.get("topologyKey") == "kubernetes.io/hostname" for term in apart)
            or any(port.get("hostPort") for each in spec["containers"] for port in each.get("ports") or ()),
            priority=int(spec.get("priority") or 0),
            may_preempt=spec.get("preemptionPolicy") != "Never",
            time_limit_s=spec.get("activeDeadlineSeconds"),
            is_gated=is_gated(item),
            has_other_gates=len(spec.get("schedulingGates") or ()) > is_gated(item),
            phase=status.get("phase", "Pending"),
            begun_s=self.time_of(status["startTime"]) if status.get("startTime") and not was_rejected else None,
            was_rejected=was_rejected,
            disruption=disruption.get("reason", "") if disruption.get("status") == "True" else "",
            scheduler_says=storable(scheduled.get("message", "")[:300]) if is_refused else "",
            created_s=self.time_of(metadata["creationTimestamp"]),
            bound_s=self.time_of(bound),
            finished_s=max((self.time_of(end) for end in ends if end), default=None),
            deletion_s=self.time_of(metadata["deletionTimestamp"]) if metadata.get("deletionTimestamp") else None,
            grace_s=metadata.get("deletionGracePeriodSeconds") or 0,
            places_itself=any(key in annotations_of(item) for key in EXCLUSIVE),
            has_unseen_ties=_has_unseen_ties(spec),
        )

    def time_of(self, text: str) -> int:
        return int(datetime.fromisoformat(text).timestamp()) + self._offset_s


def identity_of(item: Json) -> Json:
    metadata = item["metadata"]
    owners = (
        Owner(*(storable(owner[key]) for key in Owner._fields))
        for owner in metadata.get("ownerReferences") or ()
        if owner.get("controller")
    )
    return {
        **{key: storable(metadata[key]) for key in ("uid", "namespace", "name")},
        "labels": labels_of(item),
        "annotations": {key: text for key, text in annotations_of(item).items() if key.startswith(names.PREFIX)},
        "owner": next(owners, Owner()),
    }


def _has_unseen_ties(spec: Json) -> bool:
    affinity = spec.get("affinity") or {}
    return (
        any("persistentVolumeClaim" in volume or "ephemeral" in volume for volume in spec.get("volumes") or ())
        or any((affinity.get(kind) or {}).get(REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
        or any(each.get("whenUnsatisfiable") == "DoNotSchedule" for each in spec.get("topologySpreadConstraints") or ())
    )


def _claim_names(spec: Json, status: Json) -> list[str]:
    """An empty name stands for a claim that is yet to be made from its template."""
    made = {each["name"]: each.get("resourceClaimName") for each in status.get("resourceClaimStatuses") or ()}
    found = [each.get("resourceClaimName") or made.get(each["name"], "") for each in spec.get("resourceClaims") or ()]
    if extended := status.get("extendedResourceClaimStatus"):  # That claim's GPUs are in the pod's requests already.
        found = [name for name in found if name != extended.get("resourceClaimName")]
    return [name for name in dict.fromkeys(found) if name is not None]
