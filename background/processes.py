"""A child process with this one's settings and clock, which ends when its parent does."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import django

from common import clock

_ROOT = str(Path(__file__).parents[1])  # A Celery worker keeps its folder on the path only while it starts.


def spawn(module: str, *arguments: object) -> subprocess.Popen[bytes]:
    clock_offset_s = clock.now_s() - int(time.time())  # The demo's clock is not the real one.
    # Not `multiprocessing`, which a Celery worker may not use.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *map(str, arguments), str(clock_offset_s)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, [_ROOT, *sys.path]))},
        start_new_session=True,  # Ctrl-C is for the portal. The child ends when its standard input closes.
    )


def set_up_child() -> tuple[int, list[str]]:
    """Return the pipe to the parent, and the arguments."""
    *arguments, clock_offset_s = sys.argv[1:]
    threading.Thread(target=_end_with_parent, daemon=True).start()
    to_parent = os.dup(1)
    os.dup2(2, 1)  # What a library prints belongs in the log.
    django.setup()
    clock.use(lambda: time.time() + int(clock_offset_s))
    return to_parent, arguments


def _end_with_parent() -> None:
    """The parent keeps the pipe open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
