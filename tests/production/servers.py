"""Throwaway servers, on loopback or on a private socket."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    """Below the range that the system hands out, so that no connection takes it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(10_000, 30_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.2)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def background(*command, port=None, **options):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, process_group=0, **options)
    try:
        if port:
            eventually(lambda: process.poll() is not None or is_listening(port), command[0])
            assert process.poll() is None, f"{command[0]} ended at once."
        yield process
    finally:
        kill(process)


def kill(process):
    """With its children. Asked to stop, a worker would wait for a broker that may have gone first."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
