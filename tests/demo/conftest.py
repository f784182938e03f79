import os
import sys

import pytest

from tests.conftest import ROOT
from tests.demo.running import running


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The address of one live demo. It keeps a core busy, so all its tests are gathered in one module."""
    folder = tmp_path_factory.mktemp("demo")
    real_home = folder / "real-data"
    variables = os.environ | {"GPUFOLIO_HOME": str(real_home)}
    with running(sys.executable, ROOT / "manage.py", "demo", log=folder / "log", env=variables) as process:
        yield process.url
    assert not real_home.exists()
