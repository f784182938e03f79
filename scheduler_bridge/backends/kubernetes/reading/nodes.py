"""A node's GPUs, and how much of them a pod takes there."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from engine.units import CARD
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.names import Json, annotations_of, labels_of
from scheduler_bridge.backends.kubernetes.reading.claims import DRA, Claims
from scheduler_bridge.backends.kubernetes.reading.devices import MOST_UNITS, NVIDIA_GPU, is_gpu, milli
from scheduler_bridge.backends.kubernetes.reading.pods import Load, Pod
from scheduler_bridge.backends.kubernetes.reading.portions import CardSize
from scheduler_bridge.backends.kubernetes.reading.selectors import meets_terms, tolerates
from scheduler_bridge.backends.kubernetes.reading.units import Units
from scheduler_bridge.gres import slice_parts, split_type
from scheduler_bridge.records import Absence, NodeRecord

GIB = 2**30
MODEL_LABELS = (
    names.MODEL, "nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
)  # fmt: skip
# The node's state says these already.
STATE_TAINTS = {f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable")}


class Allocatable(NamedTuple):
    units: int  # The healthy ones.
    parts: int  # In one unit.
    profile: str = ""


@dataclass(slots=True, kw_only=True)
class Node:
    record: NodeRecord
    labels: dict[str, str]
    taints: list[Json]
    offers: dict[str, Allocatable]
    is_ready: bool
    has_our_marks: bool
    model_is_guessed: bool
    card_size: CardSize
    disagreement: str  # Between what it advertises and its own count of cards.

    def admits(self, pod: Pod) -> bool:
        return (
            pod.selector.items() <= self.labels.items()
            and pod.devices.keys() <= self.offers.keys()
            and all(map(self.card_size.holds, pod.portions))
            and meets_terms(pod.terms, self.record.name, self.labels)
            and all(tolerates(pod.tolerations, taint) for taint in self.taints)
        )

    def parts_of(self, pod: Pod) -> int:
        parts = sum(map(self.card_size.parts_of, pod.portions))
        return parts + sum(count * self.unit_parts(name) for name, count in pod.undivided.items())

    def unit_parts(self, resource: str) -> int:
        is_whole = resource not in self.offers or (resource == NVIDIA_GPU and self.card_size.slots)  # As HAMi gives it.
        return CARD if is_whole else self.offers[resource].parts

    def profile_of(self, pod: Pod) -> str:
        profiles = {self.offers[name].profile for name in pod.devices if name in self.offers}
        return profiles.pop() if len(profiles) == 1 else ""


def node_of(item: Json, claims: Claims, taken: Load, more: Collection[str]) -> Node | None:
    """None if it has no GPU. `taken` is what its other pods ask for."""
    name, labels, annotations = item["metadata"]["name"], labels_of(item), annotations_of(item)
    spec, status = item.get("spec") or {}, item.get("status") or {}
    allocatable = status.get("allocatable") or {}
    installed = {key: milli(n) // 1000 for key, n in (status.get("capacity") or {}).items() if is_gpu(key, more)}
    working = {key: min(count, milli(allocatable.get(key, 0)) // 1000) for key, count in installed.items()}
    by_claim = claims.on_node.get(name, Counter())
    has_plugin, sharing = any(installed.values()), Units(item, installed)
    if not has_plugin and not by_claim:
        if not (count := sharing.expected()):
            return None
        installed, working = {NVIDIA_GPU: count}, {}  # Its device plugin is down.
    labelled = next((labels[key] for key in MODEL_LABELS if labels.get(key)), "")
    named = labelled or claims.models.get(name) or sharing.hami_model
    model = split_type(named.removesuffix("-SHARED"))[0] or _guess_model([*installed, *by_claim])
    offers = {alias: resource for alias, resource in claims.aliases.items() if resource in by_claim}
    units = {key: sharing.of(key, model) for key in (*installed, *by_claim)}
    cards, lost, slices = 0, 0, Counter[str]()
    for key, count in (installed if has_plugin or not by_claim else by_claim).items():
        profile, shared_by = units[key]
        found = min(count // shared_by, MOST_UNITS)  # Anyone who may edit a node can give it any capacity.
        if profile:
            slices[profile] += found
        else:
            cards += found
            lost += ceil((count - working.get(key, count)) / shared_by)

    def offer(key: str) -> Allocatable:
        profile, shared_by = units[key]
        return Allocatable(working.get(key, by_claim[key]), slice_parts(model, profile) // shared_by, profile)

    is_ready = any(each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions") or ())
    is_sick, is_closed_by_us = names.SICK in annotations, names.UNSCHEDULABLE in annotations
    is_closed = bool(spec.get("unschedulable"))
    has_none_working = not by_claim and not any(working.values())
    draining = (is_closed and not is_closed_by_us) or has_none_working or (is_sick and not cards)
    cordoned = {int(n) for n in re.findall(r"\d{1,4}", annotations.get(names.CORDONED, ""))} & set(range(cards))
    reason, absence = _why_out(is_ready, is_closed and not is_closed_by_us, has_none_working)
    record = NodeRecord(
        name=name[:200],
        gpus=cards,
        model=model,
        slices=+slices,
        memory_per_card_gib=(round(sharing.memory_mib / 1024) or None) if cards else None,
        domain=labels.get(names.DOMAIN) or labels.get("topology.kubernetes.io/zone", ""),
        partitions=(labels[names.POOL],) if labels.get(names.POOL) else (),
        cpus=max(0, milli(allocatable.get("cpu", 0)) - taken.cpu_milli) // 1000,
        memory_gib=max(0, milli(allocatable.get("memory", 0)) // 1000 - taken.memory_bytes) // GIB,
        state="down" if not is_ready else "draining" if draining else "up",
        reason=reason,
        absence=absence,
        # The device plugin tells how many cards it withholds, and not which.
        degraded_cards=tuple(range(cards) if is_sick else range(0 if has_none_working else min(lost, cards))),
        cordoned_cards=() if len(cordoned) == cards and not is_closed else tuple(sorted(cordoned)),
    )
    return Node(
        record=record,
        labels=labels,
        taints=[
            t for t in spec.get("taints") or () if t["effect"] != "PreferNoSchedule" and t["key"] not in STATE_TAINTS
        ],
        offers={alias: offer(key) for alias, key in offers.items()}
        | {key: offer(key) for key in units if installed.get(key) or key in by_claim},
        is_ready=is_ready,
        has_our_marks=is_closed_by_us or names.CORDONED in annotations,
        model_is_guessed=not named and not model.startswith("Ascend"),
        card_size=sharing.card_size,
        disagreement=sharing.disagreement(),
    )


def _why_out(is_ready: bool, is_cordoned: bool, has_none_working: bool) -> tuple[str, str]:
    if not is_ready:
        return "NotReady", Absence.UNTIL_RESUMED if is_cordoned else Absence.UNTIL_SOUND
    if is_cordoned:
        return "Cordoned", Absence.UNTIL_RESUMED
    return ("No GPU is allocatable", Absence.UNTIL_SOUND) if has_none_working else ("", "")


def _guess_model(resources: list[str]) -> str:
    vendor, _, kind = resources[0].removeprefix(DRA).partition("/")
    return kind if kind.startswith("Ascend") else f"{vendor.split(':')[0].split('.')[-2].upper()} GPU"
