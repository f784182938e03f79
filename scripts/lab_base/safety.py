"""What keeps the lab from touching the machine: its own users, and loopback only."""

import ipaddress
import os
import pwd
import socket
import subprocess
import time
from collections.abc import Collection
from pathlib import Path


class LabError(Exception):
    pass


def unprivileged(name: str) -> pwd.struct_passwd:
    """Under root, the system user of that name, made if need be. Anyone else is unprivileged already."""
    if os.geteuid() != 0:
        return pwd.getpwuid(os.geteuid())
    refusal = ""
    for _ in range(10):  # Another lab may be making the same user.
        try:
            user = pwd.getpwnam(name)
        except KeyError:
            options = ["--system", "--user-group", "--no-create-home", "--home-dir=/nonexistent", "--shell=/bin/false"]
            refusal = subprocess.run(["useradd", *options, name], capture_output=True, text=True).stderr
            time.sleep(0.2)
            continue
        if user.pw_uid == 0 or user.pw_gid == 0:
            raise LabError(f"The user {name} has root's id or group, so the lab will not run as it.")
        return user
    raise LabError(f"The user {name} could not be made: {refusal}")


def as_user(user: pwd.struct_passwd) -> list[str]:
    """Put before a command. It can gain no privilege, and is told to stop if the lab's own process dies."""
    switch = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"] if os.geteuid() == 0 else []
    return ["setpriv", *switch, "--no-new-privs", "--pdeathsig=TERM", "--"]


def check_host_name(name: str) -> None:
    """Slurm's daemons bind to whatever the host name resolves to."""
    try:
        addresses = {str(found[4][0]) for found in socket.getaddrinfo(name, None, socket.AF_INET)}
    except OSError as error:
        raise LabError(f"The host name {name} does not resolve: {error}.") from error
    if outside := sorted(address for address in addresses if not _is_loopback(address)):
        raise LabError(f"The host name {name} resolves to {outside[0]}, so Slurm would listen beyond loopback.")


def listeners(pids: Collection[int], uids: Collection[int]) -> list[str]:
    """The addresses on which these processes, or any of these users, listen."""
    lines = subprocess.run(["ss", "-Hlntupe"], capture_output=True, text=True, check=True).stdout.splitlines()
    marks = [f"pid={pid}," for pid in pids] + [f"uid:{uid} " for uid in uids]
    return [line.split()[4] for line in lines if any(mark in line for mark in marks)]


def check_listeners(addresses: Collection[str]) -> None:
    for address in addresses:
        if not _is_loopback(address.rpartition(":")[0].partition("%")[0].strip("[]")):
            raise LabError(f"A daemon of the lab listens on {address}, which is not loopback.")


def strays(user: pwd.struct_passwd, conf: Path) -> list[int]:
    """The user's processes that this very lab started, known by its slurm.conf in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            uid = int((process / "status").read_text().partition("\nUid:")[2].split()[0])
            if uid == user.pw_uid and f"SLURM_LAB={conf}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
        except (OSError, IndexError):
            continue
    return found


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
