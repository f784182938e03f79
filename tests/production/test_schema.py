"""Schemathesis against every operation of the API. For a longer search, raise GPUFOLIO_TEST_EXAMPLES."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from people.tokens import issue_token
from scheduler_bridge.control.cycle import run_cycle
from tests.builders import build_lab, job_row, load_jobs
from tests.scheduler_bridge.control.simulated import simulated_cluster, submit


@pytest.mark.production
def test_no_generated_request_gives_a_server_error(live_server, transactional_db, site_clock, tmp_path):
    lab = build_lab()
    load_jobs(job_row(1, "alder", 4, "2026-11-01T22:00Z", "2026-11-02T03:00Z"))
    submit(cluster := simulated_cluster(), "birch")
    run_cycle(cluster)
    token = issue_token(user=lab.admin, name="test", scope="write", days=1)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{live_server.url}/api/schema/"),
        *("--header", f"Authorization: Bearer {token}", "--checks", "not_a_server_error", "--phases", "fuzzing"),
        *("--max-examples", os.environ.get("GPUFOLIO_TEST_EXAMPLES", "3"), "--seed", "1", "--no-shrink"),
        *("--exclude-path", "/api/v1/logout/"),  # It would revoke the token, and all that follows would be refused.
        *("--suppress-health-check", "all", "--request-timeout", "120", "--generation-database", "none"),
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=3000)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr
