"""Checks a cluster's settings and rights, and gives the line that mends each fault."""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from common import clock
from engine.units import DAY_S
from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.programs import Programs
from scheduler_bridge.backends.slurm.reading.node_records import models_of
from scheduler_bridge.backends.slurm.reading.rest_client import RestClient
from scheduler_bridge.backends.slurm.reading.survey import survey
from scheduler_bridge.backends.slurm.requirements import Finding, findings

OLDEST, NEWEST = "22.05", "25.11"


@dataclass(frozen=True)
class Diagnosis:
    version: str
    findings: list[Finding]

    @property
    def faults(self) -> list[Finding]:
        return [each for each in self.findings if not (each.is_met or each.is_advice)]

    @property
    def advice(self) -> list[Finding]:
        return [each for each in self.findings if not each.is_met and each.is_advice]

    @property
    def passed(self) -> list[Finding]:
        return [each for each in self.findings if each.is_met]


def diagnose(connection: Connection) -> Diagnosis:
    """Only reads."""
    try:
        site = survey(connection, None)
        found = [*_cluster(site)]
        if connection.commands:
            partitions = Programs(connection).read("scontrol", "--all", "--oneliner", "show", "partition")
            found += [*findings(site), *partition_findings(site, connection, partitions)]
        if connection.rest_url:
            found += _rest(connection, site)
    except BackendUnavailable as error:
        return Diagnosis("", [Finding("Reaching Slurm", False, str(error), "")])
    return Diagnosis(site.version, [Finding("Reaching Slurm", True, "", ""), *found])


def _cluster(site: Site) -> Iterator[Finding]:
    why = f"gpufolio is made for Slurm {OLDEST} to {NEWEST}, and this is {site.version}."
    yield Finding("Slurm's version", OLDEST <= site.version[:5] <= NEWEST, why, "", is_advice=True)
    mixed = next((node.name for node in site.nodes if len(models_of(node)) > 1), "")
    why = f"{mixed} has GPUs of several models, which the portal plans as its most numerous one."
    yield Finding("One model to a node", not mixed, why, "", is_advice=True)


def partition_findings(site: Site, connection: Connection, shown: str) -> Iterator[Finding]:
    with_gpus = {name for node in site.nodes if node.gpus for name in node.partitions}
    listed = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in shown.splitlines()]
    partitions = [each for each in listed if each.get("PartitionName") in with_gpus]
    unbilled = [each for each in partitions if "gres/gpu" not in each.get("TRESBillingWeights", "").lower()]
    yield Finding(
        "GPUs in fair share",
        not unbilled,
        "Slurm's fair share counts CPUs and not GPUs. Add this to each partition's own line.",
        "\n".join(f"PartitionName={each['PartitionName']} ... TRESBillingWeights=GRES/gpu=1" for each in unbilled),
    )
    closed = []
    for each in partitions:
        allowed = each.get("AllowQos", "ALL").split(",")
        if allowed != ["ALL"] and (missing := [qos for qos in connection.qoses if qos not in allowed]):
            closed.append(f"PartitionName={each['PartitionName']} ... AllowQos={','.join([*allowed, *missing])}")
    why = "A partition's AllowQos keeps unfunded jobs and the fast lane out. Change each partition's own line."
    yield Finding("Partitions open to gpufolio's QOSes", not closed, why, "\n".join(closed))


def _rest(connection: Connection, site: Site) -> Iterator[Finding]:
    yield Finding(
        "Slurm's commands",
        connection.commands,
        "slurmrestd cannot requeue a job or show slurm.conf, so this cluster can be observed but not enforced.",
        f"gpufolio connect {site.name} --commands",
        place="",
    )
    claims = RestClient(connection).claims
    yield Finding(
        "The token's lifetime",
        claims.get("exp", 0) > clock.now_s() + 7 * DAY_S,
        "The JWT expires within a week. It is read anew each cycle, so a timer can renew it.",
        f"scontrol token username={claims.get('sun', 'USER')} lifespan=2592000",
        place="",
        is_advice=True,
    )
    url = urlsplit(connection.rest_url)
    why = "The JWT crosses the network in the clear. Put slurmrestd behind TLS, and connect to its https address."
    yield Finding("The token's safety", url.scheme == "https" or _is_local(url.hostname or ""), why, "", is_advice=True)


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
