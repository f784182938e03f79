"""Checks what Kueue or KAI must allow, for a queue to borrow, to get its cards back and to replace a service's pod."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from scheduler_bridge.backends.findings import Finding
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.accounting import Accounting
from scheduler_bridge.backends.kubernetes.managers import (
    MANAGERS,
    RECLAIM,
    UNLIMITED,
    ancestors_of,
    cohort_of,
    originals_of,
)
from scheduler_bridge.backends.kubernetes.names import Json
from scheduler_bridge.backends.kubernetes.planning.queues import PARENT, gpu_quotas
from scheduler_bridge.backends.kubernetes.planning.services import Services, account_of, services_by_queue
from scheduler_bridge.backends.kubernetes.reading.devices import NVIDIA_GPU, milli
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.backends.kubernetes.reading.whole import reading_of
from scheduler_bridge.setup.kubernetes.findings import finding, some


def queue_settings(site: Site, more: Collection[str]) -> Iterator[Finding]:
    queues = {queue["metadata"]["name"]: queue for queue in site.queues}
    adopted = {name: queue for name, queue in queues.items() if account_of(queue) not in ("", PARENT)}
    services = services_by_queue(reading_of(site, Accounting(), None, enforcing=False).details)
    serving = {name: services[name] for name in adopted if name in services}
    return _of_kueue(adopted, serving, more) if site.manager == "kueue" else _of_kai(queues, adopted, serving)


def _of_kueue(adopted: Mapping[str, Json], serving: Mapping[str, Services], more: Collection[str]) -> Iterator[Finding]:
    fields = {name: MANAGERS["kueue"].fields(queue) for name, queue in adopted.items()}
    alone = [name for name, queue in adopted.items() if not cohort_of(queue)]
    why = f"Outside a cohort, a weight means nothing and quota cannot move: {some(alone)}."
    yield finding("Queues share a cohort", not alone, why)

    pools = {
        name: [(cohort_of(queue), field) for field in gpu_quotas(fields[name], more)]
        for name, queue in adopted.items()
        if cohort_of(queue)
    }
    members = Counter(pool for each in pools.values() for pool in each)
    apart = [name for name, each in pools.items() if all(members[pool] == 1 for pool in each)]
    why = f"No other adopted queue of their cohort lists their GPU flavors, so their quota cannot move: {some(apart)}."
    yield finding("Queues share a flavor", not apart, why, advice=True)

    meek = [name for name in pools if fields[name][RECLAIM] != "Any"]
    why = f"These cannot take back the cards that they lend: {some(meek)}. Enforce mode sets that, "
    why += "so let no other tool put it back."
    yield finding(
        "Queues take back what they lend",
        not meek,
        why,
        _patch("kueue", meek, {"preemption": {RECLAIM: "Any"}}),
        advice=True,
    )

    # Kueue reports this part of a queue's status only while fair sharing is on.
    is_off = any(queue.get("status") and "fairSharing" not in queue["status"] for queue in adopted.values())
    why = "Fair sharing is off in Kueue's configuration, so idle cards go to whoever asks first, whatever the budgets."
    yield finding("Fair sharing", not is_off, why, advice=True)

    within = {name: (adopted[name]["spec"].get("preemption") or {}).get("withinClusterQueue") for name in serving}
    level = [name for name, policy in within.items() if policy in (None, "Never")]
    why = f"A job that waits in the same queue can take the place of a service's pod: {some(level)}. "
    why += "Give services a higher priority, and let them preempt:"
    fix = _patch("kueue", level, {"preemption": {"withinClusterQueue": "LowerPriority"}})
    yield finding("Services come first", not level, why, fix, advice=True)


def _of_kai(
    queues: Mapping[str, Json], adopted: Mapping[str, Json], serving: Mapping[str, Services]
) -> Iterator[Finding]:
    def setting(name: str, key: str, resource: str = "gpu") -> float:
        return ((queues[name]["spec"].get("resources") or {}).get(resource) or {}).get(key) or 0

    def is_below(name: str, key: str, amount: float) -> bool:
        return UNLIMITED != setting(name, key) < amount

    below = Counter[str]()
    for name in adopted:
        below.update(dict.fromkeys(ancestors_of(name, queues), max(0, setting(name, "quota"))))
    fixed = [
        name for name, cards in below.items() if is_below(name, "quota", cards) and account_of(queues[name]) != PARENT
    ]
    why = f"These have less quota than the queues below them, which then cannot get their cards back: {some(fixed)}."
    fix = f"kubectl annotate queues.scheduling.run.ai {fixed[0]} '{names.PROJECT}={PARENT}'" if fixed else ""
    yield finding("Parent queues cover their children", not fixed, why, fix)

    capped = [name for name, cards in below.items() if is_below(name, "limit", max(1, cards))]
    capped += [
        name for name, queue in adopted.items() if not (setting(name, "limit") or originals_of(queue).get("limit"))
    ]
    why = f"Their GPU limit keeps queues from using their quota, or from borrowing: {some(capped)}."
    fix = _patch("kai", capped, {"resources": {"gpu": {"limit": UNLIMITED}}})
    yield finding("Limits leave room", not capped, why, fix, advice=True)

    starved = [
        name
        for name, services in serving.items()
        if is_below(name, "quota", round(services.cards, 2))
        or not all(setting(name, "quota", resource) for resource in ("cpu", "memory"))
    ]
    why = f"KAI starts a service only within the quota of GPUs, CPUs and memory, and these lack it: {some(starved)}. "
    why += "Give the project more budget, or the queue a quota of CPUs and memory."
    yield finding("Services fit their quota", not starved, why, advice=True)

    held = {name: (queue.get("status") or {}).get("allocatedNonPreemptible") or {} for name, queue in adopted.items()}
    stuck = [name for name, each in held.items() if is_below(name, "quota", milli(each.get(NVIDIA_GPU, 0)) / 1000)]
    why = f"Work that KAI never preempts holds more than the quota of: {some(stuck)}. No other queue gets those cards "
    why += "back, and more such work cannot borrow. Give notebooks and jobs a priority below 100."
    yield finding("Lent cards can be taken back", not stuck, why, advice=True)


def _patch(manager: str, queues: list[str], spec: Json) -> str:
    _, _, group, _, kind = MANAGERS[manager].paths[0].split("/")
    return f"kubectl patch {kind}.{group} {queues[0]} --type=merge -p '{json.dumps({'spec': spec})}'" if queues else ""
