"""The Slurm settings that the contract needs. `doctor` prints them, and the cluster's rules follow them."""

from collections.abc import Iterator, Sequence

from scheduler_bridge.backends.findings import Finding
from scheduler_bridge.backends.slurm import priorities
from scheduler_bridge.backends.slurm.connection import Connection, OwnQoses
from scheduler_bridge.backends.slurm.facts import ROOT, Site, listed
from scheduler_bridge.backends.slurm.kinds import Rule
from scheduler_bridge.backends.slurm.pilot import Scope
from scheduler_bridge.backends.slurm.reading.command_reader import own_user
from scheduler_bridge.backends.slurm.reading.node_records import UNNAMED_MODEL, node_record

EACH_PARTITION = "each partition's line of slurm.conf"


def findings(site: Site, connection: Connection) -> list[Finding]:
    qoses, scope = connection.qoses, Scope(connection, site)
    return [*_tracking(site), *_priority(site), *_preemption(site), *_partitions(site, qoses, scope), _rights(site)]


def preempts_by_qos(site: Site) -> bool:
    """gpufolio's QOSes have a PreemptMode of their own, so the cluster's may be any but OFF."""
    return site.setting("PreemptType") == "preempt/qos" and bool(site.options("PreemptMode") - {"off"})


def preempts_by_partition(site: Site) -> bool:
    return site.setting("PreemptType") == "preempt/partition_prio"


def tracks_gpus(site: Site) -> bool:
    return "gres/gpu" in site.options("AccountingStorageTRES")


def _extended(site: Site, name: str, *options: str) -> str:
    """The setting's whole line, since a second line would replace the first."""
    present = [each for each in site.setting(name).split(",") if each.lower() not in ("", "none")]
    if name == "AccountingStorageTRES":  # Slurm always tracks the rest.
        present = [each for each in present if "/" in each and each != "fs/disk"]
    return f"{name}={','.join([*present, *(each for each in options if each.lower() not in site.options(name))])}"


def _tracking(site: Site) -> Iterator[Finding]:
    tres = "AccountingStorageTRES"
    yield Finding(
        "GPU tracking",
        tracks_gpus(site),
        "Accounting records no GPUs, so a job that starts and ends between two readings is not charged.",
        _extended(site, tres, "gres/gpu"),
        rules=(Rule.LANE, Rule.CAPS),
    )
    # Elsewhere the node tells what a job held.
    mixed = [n for n in site.nodes if len({r.type for r in n.gpus if r.kind == "gpu"}) > 1]
    needed = {f"gres/gpu:{r.type}" for node in mixed for r in node.gpus if r.kind == "gpu" and r.type}
    needed |= {f"gres/{r.kind}" for node in site.nodes for r in node.gpus if r.kind != "gpu"}
    yield Finding(
        "Tracking of MIG slices and shards",
        {name.lower() for name in needed} <= site.options(tres),
        "Accounting cannot tell the models and slices of one node apart, and does not see shards.",
        _extended(site, tres, "gres/gpu", *sorted(needed)),
    )
    unnamed = next((each.name for each in map(node_record, site.nodes) if each and each.model == UNNAMED_MODEL), "")
    yield Finding(
        "GPU models",
        not unnamed,
        f"The GPUs of {unnamed} have no type, so they get no rate of their own. Give each node's GRES its model.",
        f"NodeName={unnamed} Gres=gpu:MODEL:COUNT",
        is_advice=True,
    )
    yield Finding(
        "Accounts and limits",
        {"associations", "limits"} <= site.options("AccountingStorageEnforce"),
        "Anyone can charge any account, and Slurm ignores the limits of the fast lane and of card caps.",
        _extended(site, "AccountingStorageEnforce", "associations", "limits", "qos"),
        rules=(Rule.MEMBERS, Rule.LANE, Rule.CAPS, Rule.RESERVATIONS, Rule.LANE_RESERVE),
    )
    yield Finding(
        "Comments in accounting",
        "job_comment" in site.options("AccountingStoreFlags"),
        "The minimum runtime of a job that is seen only after its end is not known.",
        _extended(site, "AccountingStoreFlags", "job_comment"),
        is_advice=True,
    )


def _priority(site: Site) -> Iterator[Finding]:
    yield Finding(
        "Multifactor priority",
        site.setting("PriorityType") == "priority/multifactor",
        "Slurm starts jobs in the order of their arrival.",
        "PriorityType=priority/multifactor",
        rules=(Rule.SHARES, Rule.ORDER),
    )
    yield Finding(
        "Fair-share weight",
        int(site.setting("PriorityWeightFairShare") or 0) > 0,
        "Shares count for nothing, so the cluster is not fair while the portal is down.",
        "PriorityWeightFairshare=100000",
        rules=(Rule.SHARES,),
    )
    yield Finding(
        "QOS weight",
        int(site.setting("PriorityWeightQOS") or 0) > 0,
        "Jobs of the fast lane go first only from the next cycle on, and not while the portal is down.",
        "PriorityWeightQOS=200000",
        is_advice=True,
    )
    yield Finding(
        "Room for the order",
        priorities.levels_of(site) >= priorities.FEWEST_LEVELS
        and not any(flag.startswith("no_normal") for flag in site.options("PriorityFlags")),
        "Priorities leave no room above them. The weights must add up to under 100,000,000, and be normalized.",
        "# Scale every PriorityWeight down alike, and take NO_NORMAL_* out of PriorityFlags.",
        rules=(Rule.ORDER,),
    )
    yield Finding(
        "Site factor",
        site.setting("PrioritySiteFactorPlugin") in ("", "site_factor/none"),
        "A plugin sets each job's SiteFactor, which carries the order.",
        "# Remove PrioritySiteFactorPlugin.",
        rules=(Rule.ORDER,),
    )


def _preemption(site: Site) -> Iterator[Finding]:
    check = "Preemption by QOS"
    why = "Unfunded runs yield only when the loop requeues them, and not while the portal is down."
    if preempts_by_partition(site):
        why += " Keep preempt/partition_prio even so: under preempt/qos, no partition would yield to another."
        yield Finding(check, False, why, "", is_advice=True)
    else:
        fix = "PreemptType=preempt/qos\nPreemptMode=REQUEUE"
        yield Finding(check, preempts_by_qos(site), why, fix, rules=(Rule.UNFUNDED,))
    yield Finding(
        "Requeueing",
        site.setting("JobRequeue").lower() in ("1", "yes"),
        "A preempted job ends for good, unless it was submitted with --requeue.",
        "JobRequeue=1",
    )
    line = "SlurmctldParameters", "preempt_send_user_signal"
    if site.version[:5] >= "23.02":
        line = "PreemptParameters", "send_user_signal"
    yield Finding(
        "Checkpoint signal",
        preempts_by_partition(site)  # There it would change only how the site's own victims are warned.
        or "preempt_send_user_signal" in site.options("SlurmctldParameters")
        or "send_user_signal" in site.options("PreemptParameters"),
        "When Slurm preempts an unfunded run, its batch script gets no warning.",
        _extended(site, *line),
    )


def _partitions(site: Site, qoses: OwnQoses, scope: Scope) -> Iterator[Finding]:
    weights = {name: site.partitions[name].get("TRESBillingWeights", "") for name in scope.gpu_partitions}
    unbilled = [
        f"PartitionName={name} ... TRESBillingWeights={_with_gpus_billed(site, name, text)}"
        for name, text in weights.items()
        if "gres/gpu" not in text.lower()
    ]
    why = "Slurm's fair share counts CPUs and not GPUs."
    yield Finding("GPUs in fair share", not unbilled, why, "\n".join(unbilled), EACH_PARTITION, (Rule.SHARES,))
    closed = [
        _qos_list(site, name, missing, allowed=True)
        for name in scope.gpu_partitions
        if (missing := [qos for qos in qoses if not site.allows(name, qos)]) and _takes_plain_jobs(site, name, qoses)
    ]
    yield Finding(
        "Partitions open to gpufolio's QOSes",
        not closed,
        "A partition's AllowQos or DenyQos keeps unfunded jobs and the fast lane out.",
        "\n".join(closed),
        EACH_PARTITION,
        (Rule.UNFUNDED, Rule.SPENT, Rule.LANE),
    )
    if scope.gpu_partitions_outside:
        opened = [
            _qos_list(site, name, let_in, allowed=False)
            for name in scope.gpu_partitions_outside
            if (let_in := [qos for qos in qoses if site.allows(name, qos)])
        ]
        why = "Slurm grants a QOS for all partitions, so users can run unfunded or in the lane outside the pilot."
        yield Finding("Other partitions closed to gpufolio's QOSes", not opened, why, "\n".join(opened), EACH_PARTITION)


def _with_gpus_billed(site: Site, partition: str, weights: str) -> str:
    """Slurm bills only what the weights name. Where CPUs count, a card counts as much as the CPUs beside it."""
    nodes = [node for node in site.nodes if partition in node.partitions]
    if not weights and all(node.gpus for node in nodes):
        return "GRES/gpu=1"
    cards = sum(each.amount for node in nodes for each in node.gpus if each.kind == "gpu")
    cpus_per_card = max(1, sum(node.cpus for node in nodes if node.gpus) // max(1, cards))
    return f"{weights or 'CPU=1'},GRES/gpu={cpus_per_card}"


def _takes_plain_jobs(site: Site, partition: str, qoses: OwnQoses) -> bool:
    """If not, its list of QOSes decides who may use it, and one that everyone has would let everyone in."""
    accounts = [name for name in site.users_in if name != ROOT and site.admits(partition, name)]
    return all(site.allows(partition, each.plain_qos(qoses)) for name in accounts for each in site.users_in[name])


def _qos_list(site: Site, partition: str, qoses: Sequence[str], *, allowed: bool) -> str:
    """The partition's Allow list if it has one, or else its Deny list, changed to let these in or keep them out."""
    fields = site.partitions[partition]
    name = "AllowQos" if fields.get("AllowQos", "ALL") != "ALL" else "DenyQos"
    names = [qos for qos in listed(fields.get(name, "")) if qos not in qoses]
    if allowed == (name == "AllowQos"):
        names += qoses
    return f"PartitionName={partition} ... " + (f"{name}={','.join(names)}" if names else f"# Remove {name}.")


def _rights(site: Site) -> Finding:
    return Finding(
        "Administrator's rights",
        site.is_admin,
        f"The portal runs as {own_user()}, who may not change QOSes, nodes or a job's AdminComment.",
        f"sacctmgr add user {own_user()} Account=root\nsacctmgr modify user {own_user()} set AdminLevel=Administrator",
        place="",
        rules=tuple(Rule),
    )
