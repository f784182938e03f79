"""The portal's settings, kept clear of whatever install this machine has."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("GPUFOLIO_") and not name.startswith("GPUFOLIO_TEST_")]:
    del os.environ[name]
os.environ["GPUFOLIO_HOME"] = tempfile.mkdtemp(prefix="gpufolio-test-")
os.environ["GPUFOLIO_DATABASE_URL"] = os.environ.get("GPUFOLIO_TEST_DATABASE_URL", "")
atexit.register(shutil.rmtree, os.environ["GPUFOLIO_HOME"], ignore_errors=True)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATABASES, HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # A file, so that threads really contend.
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test client would index every static file.
API_REQUESTS_A_MINUTE = 10**9  # Tests reuse user ids, and run faster than people.
