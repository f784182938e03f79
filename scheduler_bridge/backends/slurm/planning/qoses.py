"""gpufolio's own QOSes. Funded jobs stay in the site's, which are let preempt the unfunded ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scheduler_bridge.backends.base import Change
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.kinds import Kind, Rule
from scheduler_bridge.backends.slurm.limits import CLEARED, GPU, Limit, Limits, fields_for, limits_in, strictest
from scheduler_bridge.backends.slurm.planning.context import Context
from scheduler_bridge.backends.slurm.planning.qos_limits import LANE_LIMITS, SUBMITTED
from scheduler_bridge.backends.slurm.programs import is_plain
from scheduler_bridge.backends.slurm.qos_fields import ADD, differing
from scheduler_bridge.backends.slurm.requirements import preempts_by_partition, preempts_by_qos, tracks_gpus


class Wanted(NamedTuple):
    fields: dict[str, str]
    limits: Limits
    is_over_partition: bool
    rule: Rule
    reason: str


def qos_changes(context: Context) -> Iterator[Change]:
    site, own = context.site, context.qoses
    _check_protection(context)
    if taken := [name for name in own if not context.owns(name)]:
        fault = f"The QOS {taken[0]} exists, and this portal did not make it. Connect again with another QOS prefix."
        context.faults |= dict.fromkeys((Rule.UNFUNDED, Rule.SPENT, Rule.LANE), fault)
        return
    for name, wanted in _wanted(context).items():
        if changed := differing(_fields(context, name, wanted), site.qoses.get(name, {})):
            settings = " ".join(f"{field}={value}" for field, value in changed.items())
            text = f"{'Set' if name in site.qoses else 'Add'} the QOS {name}: {settings}"
            data = {"qos": name, "fields": changed}
            yield Change(kind=Kind.QOS, text=text, reason=wanted.reason, rule=wanted.rule, data=data)
    if preempts_by_partition(site):  # Slurm reads no QOS's Preempt list then.
        context.remarks[Rule.UNFUNDED] = (
            "Slurm preempts by partition, so gpufolio requeues unfunded runs itself, and not while it is down."
        )
        return
    for name in _funded_qoses(context):
        if not site.preempted_by(name).issuperset(own.unfunded):
            text = f"Let the QOS {name} preempt {' and '.join(own.unfunded)}"
            reason = "Funded jobs use it, and unfunded work yields to them at once."
            yield Change(kind=Kind.QOS_PREEMPTS, text=text, reason=reason, rule=Rule.UNFUNDED, data={"qos": name})


def account_qos_changes(context: Context, accounts: Sequence[str]) -> Iterator[Change]:
    if not all(map(context.owns, context.qoses)):
        return
    for name in accounts:
        own = context.site.accounts.get(name)
        if own and own.qoses.issuperset(context.qoses):
            continue
        if own and not own.default_qos and len(own.qoses) == 1 and "normal" not in own.qoses:
            # Slurm defaults to an association's only QOS. With more, a plain sbatch would be refused.
            fix = f"sacctmgr modify account {name} set DefaultQOS={min(own.qoses)}"
            context.faults[Rule.LANE] = f"The account {name} needs a default QOS before it can have more: {fix}"
            continue
        text = f"Let the account {name} use {', '.join(context.qoses)}"
        reason = "Its users may ask for an unfunded run or for the fast lane."
        yield Change(kind=Kind.ACCOUNT_QOSES, text=text, reason=reason, rule=Rule.LANE, data={"account": name})


def _wanted(context: Context) -> dict[str, Wanted]:
    site, own, policy = context.site, context.qoses, context.policy
    limits = context.site_limits
    # With a factor of 0, neither fair share nor a limit on usage would count a run.
    billing = {"UsageFactor": "1" if limits.counts_usage or not _can_require_a_card(site) else "0"}
    unfunded = billing | {"PreemptMode": "requeue", "PreemptExemptTime": "0", "GraceTime": str(policy.grace_s)}
    lane = {"Priority": str(_lane_priority(context)), f"Preempt{ADD}": ",".join(own.unfunded)}
    debug = limits.for_lane(policy.debug_max_cards, policy.debug_max_s, tracks_gpus(site))
    interactive = limits.for_lane(policy.interactive_max_cards, policy.interactive_max_s, tracks_gpus(site))
    if limits.one_at_a_time is None:
        context.faults[Rule.LANE] = (
            "A user can run several lane jobs at once. Slurm's two limits that could stop it are in the site's use."
        )
    elif limits.one_at_a_time == SUBMITTED:
        context.remarks[Rule.LANE] = "A user's second job in a lane is refused, so that the site's MaxJobs still binds."
    free, backfill = limits.for_unfunded(), billing | {"Preempt": ""}
    return {
        own.free: Wanted(unfunded, *free, Rule.UNFUNDED, "Anyone may ask for an unfunded run, which yields at once."),
        own.borrowed: Wanted(unfunded, *free, Rule.SPENT, "Jobs whose budget is spent go on unfunded."),
        own.debug: Wanted(lane, *debug, Rule.LANE, "Debug jobs have a fast lane."),
        own.interactive: Wanted(lane, *interactive, Rule.LANE, "Interactive sessions have a fast lane."),
        own.backfill: Wanted(backfill, *free, Rule.ORDER, "Jobs may fill the cards that are kept for a larger one."),
    }


def _lane_priority(context: Context) -> int:
    priorities = {name: int(qos["Priority"] or 0) for name, qos in context.site.qoses.items()}
    if context.scope.shared_queues:
        context.remarks[Rule.LANE] = "Lane jobs do not go ahead of jobs from outside the pilot."
        return min((priorities.get(each.plain_qos(context.qoses), 0) for each in context.associations), default=0)
    # Slurm divides by the highest priority, so a higher one would shrink those of the site's QOSes.
    return max([1, *(priority for name, priority in priorities.items() if name not in context.qoses)])


def _can_require_a_card(site: Site) -> bool:
    """Slurm counts no GPU for a job that asks for a shard of one, so the minimum would refuse such jobs too."""
    return tracks_gpus(site) and all(each.kind == "gpu" for node in site.nodes for each in node.gpus)


def _fields(context: Context, name: str, wanted: Wanted) -> dict[str, str]:
    """An admin's own flags stay, and so do their limits, unless ours are stricter."""
    shown = limits_in(context.site.qoses.get(name, {}))
    written = {tuple(each) for each in context.notes.written_limits.get(name, ())}
    from_contract = LANE_LIMITS if name in (context.qoses.debug, context.qoses.interactive) else ()
    admins = {k: amount for k, amount in shown.items() if (*k, amount) not in written and k not in from_contract}
    needs_a_card = {Limit("MinTRESPerJob", GPU): 1} if _can_require_a_card(context.site) else {}
    limits = dict.fromkeys(shown, CLEARED) | strictest([wanted.limits, needs_a_card, admins])
    flags = "DenyOnLimit,OverPartQOS" if wanted.is_over_partition else "DenyOnLimit"
    return wanted.fields | {f"Flags{ADD}": flags} | fields_for(limits)


def _funded_qoses(context: Context) -> list[str]:
    site = context.site
    usable = {qos for each in context.associations for qos in each.qoses} - {*context.qoses}
    return sorted(qos for qos in usable if qos in site.qoses and is_plain(qos))


def _check_protection(context: Context) -> None:
    """The site's own preemption knows nothing of protection, and is not gpufolio's to switch off."""
    site = context.site
    if yielding := sorted(_yielding_partitions(site) & {*context.scope.gpu_partitions}):
        context.faults[Rule.PROTECTION] = (
            f"Slurm may preempt runs in {', '.join(yielding)} at any time, for jobs of a higher PriorityTier. "
            "Runs in other partitions are protected."
        )
    elif preempts_by_qos(site):
        funded = set(_funded_qoses(context))
        if victims := sorted({victim for name in site.qoses for victim in site.preempted_by(name) & funded}):
            context.faults[Rule.PROTECTION] = (
                f"The site's own QOSes may preempt funded runs in {', '.join(victims)} at any time. "
                "Runs in other QOSes are protected."
            )


def _yielding_partitions(site: Site) -> set[str]:
    """Those that share a GPU node with one of a higher tier, whose jobs Slurm lets preempt theirs."""
    if not preempts_by_partition(site):
        return set()
    return {
        name
        for overlapping in {node.partitions for node in site.nodes if node.gpus}
        for name in overlapping
        if site.partitions.get(name, {}).get("PreemptMode", "OFF") != "OFF"
        and site.tier(name) < max(map(site.tier, overlapping))
    }
