import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT


@pytest.mark.postgresql
def test_races_on_postgresql(postgresql_url):
    """In a process of its own, since Django's settings name one database."""
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/budgets/test_at_once.py"],
        env=os.environ | {"GPUFOLIO_TEST_DATABASE_URL": postgresql_url},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stdout + result.stderr
