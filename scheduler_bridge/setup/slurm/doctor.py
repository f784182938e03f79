"""Checks a cluster's settings and rights, and gives the line that mends each fault."""

import ipaddress
import os
import shlex
from collections.abc import Iterator
from urllib.parse import urlsplit

from django.conf import settings

from common import clock
from engine.units import DAY_S
from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.findings import Diagnosis, Finding
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.facts import Site
from scheduler_bridge.backends.slurm.reading.rest_client import RestClient
from scheduler_bridge.backends.slurm.reading.survey import survey
from scheduler_bridge.backends.slurm.requirements import findings
from scheduler_bridge.backends.slurm.submit_hook import USUAL_FOLDER

OLDEST, NEWEST = "22.05", "25.11"


def diagnose(connection: Connection) -> Diagnosis:
    """Only reads."""
    try:
        site = survey(connection, None)
        found = [*_cluster(site)]
        if connection.commands:
            found += [*findings(site, connection), _submit_hook(site)]
        if connection.rest_url:
            found += _rest(connection, site)
    except BackendUnavailable as error:
        return Diagnosis("", [Finding("Reaching Slurm", False, str(error), "")])
    return Diagnosis(site.version, [Finding("Reaching Slurm", True, "", ""), *found])


def _cluster(site: Site) -> Iterator[Finding]:
    why = f"gpufolio is made for Slurm {OLDEST} to {NEWEST}, and this is {site.version}."
    yield Finding("Slurm's version", OLDEST <= site.version[:5] <= NEWEST, why, "", is_advice=True)


def _submit_hook(site: Site) -> Finding:
    folder = settings.HOOK_DIR or USUAL_FOLDER
    user = site.setting("SlurmUser").partition("(")[0] or "slurm"
    steps = []
    if not (settings.HOOK_DIR and os.access(folder, os.W_OK)):
        steps.append(f"install -d -m 2750 -o gpufolio -g {user} {shlex.quote(folder)}  # Owned by the portal's user.")
    if not settings.HOOK_DIR:
        steps.append(f"# Set GPUFOLIO_HOOK_DIR={folder} for the portal, and restart it.")
    if steps or "lua" not in site.setting("JobSubmitPlugins"):
        name = "gpufolio" if "lua" in site.setting("JobSubmitPlugins") else "job_submit"
        steps.append(f"gpufolio submit_hook >/etc/slurm/{name}.lua  # Its first lines say how to switch it on.")
    why = "sbatch does not tell people what a job costs, or what their project has left."
    return Finding("Submit hook", not steps, why, "\n".join(steps), place="", is_advice=True)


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
