"""Finds the control plane's programs, or installs them from conda-forge."""

import os
import shutil
import subprocess
from pathlib import Path

from lab_base.safety import LabError

ROOT = Path(__file__).resolve().parents[2]
OWN = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl")
PACKAGES = ("kubernetes-server=1.34", "kubernetes-client=1.34", "etcd")
# Root's home and checkout may be closed to the lab's user.
PREFIX = Path("/opt/gpufolio-kubernetes-lab") if os.geteuid() == 0 else ROOT / ".venv" / "kubernetes-lab"


def find(name: str) -> str | None:
    return shutil.which(name, path=f"{PREFIX / 'bin'}:{os.environ.get('PATH', os.defpath)}")


def missing_programs() -> list[str]:
    return [name for name in (*OWN, "openssl", "setpriv", "ss") if not find(name)]


def install() -> None:
    if all(map(find, OWN)):
        return
    if not shutil.which("micromamba"):
        raise LabError(f"Install micromamba, or put these on the PATH: {', '.join(OWN)}.")
    command = ["micromamba", "create", "--quiet", "--yes", f"--prefix={PREFIX}", "--channel=conda-forge", *PACKAGES]
    if subprocess.run(command, umask=0o022).returncode:
        raise LabError("micromamba could not install the control plane.")
