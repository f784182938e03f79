"""The package as users get it: installed from a wheel or a git URL, and run far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from urllib.request import urlopen

import pytest

from tests.conftest import ROOT
from tests.demo.running import running


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own, so that changes not yet committed are tested too."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("git is not installed, or this is not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
        run("git", *command, cwd=copy)
    return copy


def install(requirement, folder):
    """Into a new environment that borrows this one's libraries, so that no network is needed."""
    venv.create(folder, symlinks=True)
    python = folder / "bin" / "python"
    libraries = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'), end='')")
    with open(os.path.join(libraries, "borrowed.pth"), "w") as file:
        file.write(sysconfig.get_path("purelib"))
    run(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", requirement)
    return folder / "bin" / "gpufolio"


def check_imports(gpufolio, folder):
    (folder / "budgets.csv").write_text("path,period,gpu_hours\nLab/ocr,2026Q1,100\n")
    (folder / "nodes.csv").write_text("node,gpus,model\nn1,8,H100\n")
    (folder / "jobs.csv").write_text(
        "job,account,gpus,submit,start,end\n1,ocr,4,2026-01-05T00:00Z,2026-01-05T00:00Z,2026-01-05T03:00Z\n"
    )
    options = {"cwd": folder, "env": os.environ | {"GPUFOLIO_HOME": str(folder / "home"), "GPUFOLIO_DATABASE_URL": ""}}
    run(gpufolio, "import_budgets", "budgets.csv", **options)
    run(gpufolio, "import_nodes", "nodes.csv", "--cluster", "main", **options)
    run(gpufolio, "import_jobs", "jobs.csv", "--cluster", "main", **options)
    report = json.loads(run(gpufolio, "report", "balances", "--period", "2026Q1", "--format", "json", **options))
    assert report[-1] == {"path": "Lab/ocr", "budget": 100, "used": 12, "remaining": 88}
    return options


def fetch(url):
    with urlopen(url, timeout=60) as response:
        return response.read().decode()


def test_a_wheel_imports_files_and_opens_the_demo(repository, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
    gpufolio = install(next(tmp_path.glob("*.whl")), tmp_path / "environment")
    options = check_imports(gpufolio, tmp_path)
    with running(gpufolio, "demo", log=tmp_path / "log", **options) as demo:
        assert "All data is generated" in fetch(demo.url)
        assert "--accent" in fetch(f"{demo.url}/static/portal/portal.css")
        assert "plotly.js" in fetch(f"{demo.url}/static/plotly/plotly.min.js")[:200]


def test_a_git_url_imports_files_and_serves(repository, tmp_path):
    gpufolio = install(f"git+{repository.as_uri()}", tmp_path / "environment")
    options = check_imports(gpufolio, tmp_path)
    with running(gpufolio, "serve", log=tmp_path / "log", **options) as portal:
        assert json.loads(fetch(f"{portal.url}/healthz")) == {"status": "ok"}
        assert "password" in fetch(portal.stdout.readline().split()[-1])  # The link that sets up the first admin.
