import os
import sys

import pytest

from tests.conftest import ROOT
from tests.demo.running import running


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The address of one live demo. Its tests share it, so keep them in one file: each worker starts its own."""
    folder = tmp_path_factory.mktemp("demo")
    real_home = folder / "real-data"
    variables = os.environ | {"GPUFOLIO_HOME": str(real_home)}
    with running(sys.executable, ROOT / "manage.py", "demo", log=folder / "log", env=variables) as process:
        yield process.url
    assert not real_home.exists()
