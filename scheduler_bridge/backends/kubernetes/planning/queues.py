"""Beside Kueue or KAI: the weights, quotas and minimum runtimes that the budgets imply."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from math import ceil
from typing import Any, NamedTuple

from budgets.attribution import Attribution
from budgets.models import Account
from engine.earmarks import named_models
from engine.protection import protection_s
from engine.scheduling.state import State
from engine.tree import OTHER_MODELS, TreeNode, WhenSpent
from scheduler_bridge.backends.base import Change, Situation
from scheduler_bridge.backends.kubernetes import names
from scheduler_bridge.backends.kubernetes.kinds import Kind, Rule
from scheduler_bridge.backends.kubernetes.managers import (
    BORROWING,
    LENDING,
    MANAGERS,
    QUOTA,
    RECLAIM,
    UNLIMITED,
    ancestors_of,
    cohort_of,
    originals_of,
)
from scheduler_bridge.backends.kubernetes.names import Json, annotations_of
from scheduler_bridge.backends.kubernetes.planning.quotas import Stake, share_out
from scheduler_bridge.backends.kubernetes.planning.services import Services, account_of, services_by_queue
from scheduler_bridge.backends.kubernetes.reading.devices import is_gpu, milli, signed_milli
from scheduler_bridge.backends.kubernetes.reading.survey import Site
from scheduler_bridge.backends.kubernetes.reading.whole import Details

PARENT = "*"  # In place of a project, on a KAI queue that has adopted queues below it.
Fields = dict[str, Any]


class Claim(NamedTuple):
    share: float  # Of the adopted queues' entitlement. Nothing once the budget is spent.
    must_stop: bool
    max_cards: int | None
    services: Services
    project: TreeNode


def mirror(details: Details, situation: Situation, more: Collection[str]) -> Iterator[Change]:
    site = details.site
    queues = {queue["metadata"]["name"]: queue for queue in site.queues}
    claims = _claims(queues, situation, services_by_queue(details))
    if site.manager == "kueue":
        wanted = _for_kueue(queues, claims, _claims_by_flavor(site, situation, claims), more)
    else:
        cards = sum(node.record.gpus - len(node.record.degraded_cards) for node in site.nodes.values() if node.is_ready)
        policy = situation.policy
        wanted = _for_kai(queues, claims, cards, protection_s(policy))
    for name, queue in queues.items():
        if name not in wanted:
            yield from restoration(site, queue)
            continue
        now = MANAGERS[site.manager].fields(queue)
        if values := {field: value for field, value in wanted[name].items() if not is_same(now.get(field), value)}:
            shown = ", ".join(f"{field} {'unset' if value is None else value}" for field, value in values.items())
            yield Change(
                kind=Kind.MIRROR,
                text=f"Set the queue {name}: {shown}",
                reason="Its project's budget implies these.",
                group="queues",  # Quota that one queue gains, another must lose.
                rule=Rule.ORDER,
                data={"manager": site.manager, "path": MANAGERS[site.manager].path_of(queue), "values": values},
            )


def restoration(site: Site, queue: Json) -> Iterator[Change]:
    if names.ORIGINAL in annotations_of(queue):
        path = MANAGERS[site.manager].path_of(queue)
        yield Change(
            kind=Kind.MIRROR,
            text=f"Put the queue {queue['metadata']['name']} back as it was",
            reason="gpufolio no longer keeps it in step.",
            data={"manager": site.manager, "path": path, "values": originals_of(queue), "restores": True},
        )


def adopted(site: Site) -> int:
    return sum(names.PROJECT in annotations_of(queue) for queue in site.queues)


def is_same(one: Any, other: Any) -> bool:
    """Their controllers rewrite 0.5 as 500m, and 3600s as 1h0m0s."""
    return _plain(one) == _plain(other)


def _plain(value: Any) -> Any:
    if value is None or value == "None":
        return None
    if time := re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(\d+)s", str(value)):
        return 3600 * int(time[1] or 0) + 60 * int(time[2] or 0) + int(time[3]), "s"
    try:
        return signed_milli(str(value))  # To KAI, -1 is no limit.
    except (ValueError, ArithmeticError):
        return value


def _claims(queues: Mapping[str, Json], situation: Situation, services: Mapping[str, Services]) -> dict[str, Claim]:
    """For the adopted queues whose account maps to a project. Queues of one project split its share."""
    accounts = {name: account_of(queue) for name, queue in queues.items()}
    keys = dict(Account.objects.filter(key__in=accounts.values()).values_list("key", "id"))
    tree, attribution = {node.id: node for node in situation.snapshot.tree}, Attribution()
    projects: dict[str, TreeNode] = {}
    for name, account in accounts.items():
        if account in keys and (key := str(attribution.project_at(keys[account], situation.snapshot.now_s))) in tree:
            projects[name] = tree[key]
    ids = [project.id for project in projects.values()]
    rates = {name: 0 if p.is_spent else p.entitlement / ids.count(p.id) for name, p in projects.items()}
    return {
        name: Claim(
            rates[name] / (sum(rates.values()) or 1),
            p.is_spent and p.when_spent == WhenSpent.STOP,
            p.max_cards,
            services[name],
            p,
        )
        for name, p in projects.items()
    }


def flavor_models(site: Site, tree: Sequence[TreeNode]) -> dict[str, str]:
    """The model of each of Kueue's flavors whose nodes have one, counting as one all that no grant names."""
    named, found = named_models(tree), {}
    for flavor, labels in site.flavors.items() if named else ():
        nodes = [node.record for node in site.nodes.values() if labels.items() <= node.labels.items()]
        keys = {model.casefold() for record in nodes for model, _, _ in record.by_model}
        if len(models := {key if key in named else OTHER_MODELS for key in keys}) == 1:
            found[flavor] = min(models)
    return found


def _claims_by_flavor(site: Site, situation: Situation, claims: Mapping[str, Claim]) -> dict[str, dict[str, Claim]]:
    """Where grants name models, a flavor's quota follows the shares of its model. Only their proportions count."""
    if not (models := flavor_models(site, situation.snapshot.tree)):
        return {}
    accounts = State(situation.snapshot, situation.policy).accounts.by_model
    queues = Counter(claim.project.id for claim in claims.values())

    def on_model(claim: Claim, model: str) -> Claim:
        account = accounts[model].of(claim.project.id)
        share = account.node.entitlement / queues[claim.project.id] if account.balance > 0 else 0
        return claim._replace(share=share, must_stop=account.balance <= 0 and not account.borrows)

    return {flavor: {name: on_model(c, model) for name, c in claims.items()} for flavor, model in models.items()}


def gpu_quotas(fields: Fields, more: Collection[str]) -> list[str]:
    """The fields of a queue of Kueue's that hold a quota of GPUs."""
    return [field for field in fields if field.startswith(QUOTA) and is_gpu(field.split()[-1], more)]


def _for_kueue(
    queues: Mapping[str, Json],
    claims: Mapping[str, Claim],
    by_flavor: Mapping[str, Mapping[str, Claim]],
    more: Collection[str],
) -> dict[str, Fields]:
    """Quota only moves among the adopted queues of one cohort: outside one, a queue could not borrow it back."""
    wanted: dict[str, Fields] = {}
    pools: dict[tuple[str, str], dict[str, Stake]] = defaultdict(dict)
    originals = {name: MANAGERS["kueue"].original(queues[name]) for name in claims}
    for name, claim in claims.items():
        wanted[name] = {"weight": f"{max(1, round(claim.share * 10_000)) if claim.share else 0}m"}
        if cohort := cohort_of(queues[name]):
            wanted[name][RECLAIM] = "Any"  # By default a queue waits for its borrowers to finish.
            now = MANAGERS["kueue"].fields(queues[name])
            for field in gpu_quotas(now, more):
                needed = claim.services.units[field.split()[-1]]
                share = by_flavor.get(field.split()[1], claims)[name].share
                stake = Stake(share, needed, _whole(now[field]), _whole(originals[name][field]))
                pools[cohort, field][name] = stake
    replacing = set()
    for (_, field), stakes in pools.items():
        total = sum(stake.original for stake in stakes.values())
        own = by_flavor.get(field.split()[1], claims)
        if not any(stake.share for stake in stakes.values()):  # There must still be quota to borrow.
            stakes = {n: each._replace(share=0 if own[n].must_stop else each.original) for n, each in stakes.items()}
        for name, quota in share_out(total, stakes).items():
            wanted[name] |= _kueue_amounts(field, quota, originals[name], own[name].must_stop)
            if quota and claims[name].services.lacks_a_pod:
                replacing.add(name)
    for name, claim in claims.items():
        if _plain(policy := originals[name]["stopPolicy"]) is None:  # An admin's own hold is left alone.
            wanted[name]["stopPolicy"] = "Hold" if claim.must_stop and name not in replacing else policy
    return wanted


def _kueue_amounts(field: str, quota: int, original: Fields, must_stop: bool) -> Fields:
    """Both limits count from the quota, so they move with it: a queue may borrow its loss, and lends its gain."""
    lending, borrowing = field.replace(QUOTA, LENDING, 1), field.replace(QUOTA, BORROWING, 1)
    gain = quota - _whole(original[field])
    amounts: Fields = {field: quota, lending: None, borrowing: 0 if must_stop else None}
    if original[lending] is not None:  # Kueue refuses one above the quota.
        amounts[lending] = min(quota, _whole(original[lending]) + max(0, gain))
    if original[borrowing] is not None and not must_stop:
        amounts[borrowing] = _whole(original[borrowing]) + max(0, -gain)
    return amounts


def _whole(quantity: Any) -> int:
    return milli(quantity or 0) // 1000


def _for_kai(
    queues: Mapping[str, Json], claims: Mapping[str, Claim], cards: int, protected_s: int
) -> dict[str, Fields]:
    found = {name: MANAGERS["kai"].original(queue) for name, queue in queues.items()}
    parents = {queue["spec"].get("parentQueue") for queue in queues.values()}
    others = {name: max(0, found[name]["quota"] or 0) for name in queues.keys() - claims.keys() - parents}
    ours = max(0, int(cards - sum(others.values())))

    def whole(quota: float | None) -> int:
        return ours if quota == UNLIMITED else ceil(quota or 0)

    stakes = {
        name: Stake(
            claim.share,
            ceil(round(claim.services.cards, 2)),
            whole(MANAGERS["kai"].fields(queues[name])["quota"]),
            whole(found[name]["quota"]),
        )
        for name, claim in claims.items()
    }
    quotas = share_out(ours, stakes)
    wanted: dict[str, Fields] = {}
    for name, claim in claims.items():
        runtime = f"{protected_s if claim.share else 0}s"
        limit = found[name]["limit"]
        if claim.max_cards is not None:
            limit = claim.max_cards
        elif limit and limit != UNLIMITED:  # A limit below the quota would strand the difference.
            limit = max(limit, quotas[name])
        wanted[name] = {
            "quota": quotas[name],
            # At weight 0, a queue could not even borrow idle cards.
            "overQuotaWeight": max(0.01, round(claim.share * 100, 2)),
            "limit": min(quotas[name], whole(limit)) if claim.must_stop else limit,
            "preemptMinRuntime": runtime,
            "reclaimMinRuntime": runtime,
        }
    for name, quota in (others | quotas).items():
        for above in ancestors_of(name, queues):
            if account_of(queues[above]) == PARENT:
                sums = wanted.setdefault(above, {"quota": 0, "overQuotaWeight": 0})
                weight = wanted[name]["overQuotaWeight"] if name in claims else 0
                sums |= {"quota": sums["quota"] + quota, "overQuotaWeight": round(sums["overQuotaWeight"] + weight, 2)}
    return wanted
