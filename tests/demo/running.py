"""Starts `gpufolio demo` or `gpufolio serve` as a user would, and reads its address from what it prints."""

import re
import subprocess
from contextlib import contextmanager


@contextmanager
def running(*command, log, **options):
    with log.open("w") as errors:
        process = subprocess.Popen(
            [*command, "--port", "0"], stdout=subprocess.PIPE, stderr=errors, text=True, **options
        )
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert address, log.read_text()
            process.url = address[0]
            yield process
        finally:
            process.terminate()
            process.communicate(timeout=90)
    assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


def enter_as(page, url, persona):
    page.goto(f"{url}/demo/")
    page.click(f"main button[value={persona}]")
