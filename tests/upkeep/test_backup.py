import json
import zipfile

import pytest

from tests.postgresql import new_server

pytestmark = pytest.mark.postgresql
FILL = """
from budgets.cost_centres import set_cost_centre
from budgets.member_caps import set_member_cap
from budgets.periods import parse_period
from budgets.statements.issuing import issue_statement
from people.tokens import issue_token
from scheduler_bridge.control.cycle import run_cycle
from tests.builders import build_lab, job_row, load_jobs
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit
lab = build_lab()
issue_token(user=lab.lead, name='tab\\t "é" \\\\N', scope="read", days=3)
load_jobs(*(job_row(n, "alder", 4, "2026-10-01T22:00Z", "2026-10-02T03:00Z") for n in range(30)))
cluster = simulated_cluster(mode="advise")
submit(cluster, "birch")
run_cycle(cluster)
set_cost_centre(actor=None, node=lab.root, name="CC-1")
set_member_cap(actor=None, project=lab.alder, user=lab.member, percent=25)
load_jobs(job_row("old", "birch", 4, "2025-01-01T22:00Z", "2025-01-02T03:00Z"))
issue_statement(actor=lab.admin, month=parse_period("2025-01"))
"""


def contents(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".jsonl")]
        return {name: list(map(json.loads, archive.read(name).splitlines())) for name in names}


def test_a_site_moves_from_sqlite_to_postgresql_and_back_whole(gpufolio, tmp_path):
    gpufolio("shell", "--no-imports", "-c", FILL)
    gpufolio("backup", "first.zip")
    assert "exists" in gpufolio("backup", "first.zip", check=False).stderr
    assert "not empty" in gpufolio("restore", "first.zip", check=False).stderr
    with new_server() as server:
        on_postgresql = {"GPUFOLIO_DATABASE_URL": server.url}
        gpufolio("restore", "first.zip", **on_postgresql)
        gpufolio("backup", "second.zip", **on_postgresql)
        gpufolio("invite", "newcomer", **on_postgresql)  # Its sequences must lie past the restored ids.
        gpufolio("audit", **on_postgresql)

    whole = (tmp_path / "second.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    elsewhere = {"GPUFOLIO_HOME": str(tmp_path / "elsewhere"), "GPUFOLIO_DATABASE_URL": ""}
    assert "damaged" in gpufolio("restore", "cut.zip", check=False, **elsewhere).stderr
    gpufolio("restore", "second.zip", **elsewhere)
    gpufolio("backup", "third.zip", **elsewhere)
    first, second, third = (contents(tmp_path / f"{name}.zip") for name in ("first", "second", "third"))
    assert len(first["scheduler_bridge.run.jsonl"]) == 31
    assert len(first["statements.issuedline.jsonl"]) == 1
    assert first == second == third
    assert (tmp_path / "first.zip").stat().st_mode & 0o077 == 0
