"""Runs tasks, on Celery's workers or in threads of this process.

Either way a task runs in a child process, so that it cannot slow the portal's pages and can be stopped at once.
"""

import logging
import os
import select
import subprocess
import threading
import time
from contextlib import suppress

from django.conf import settings
from django.db import connection, transaction

from background.attempts import BEAT_S, Report, Stopped, keeping_alive
from background.models import Task
from background.processes import spawn
from background.queue import claim_next, lapsed_tasks, next_in_turn, recover_lost
from common.database import lock

logger = logging.getLogger(__name__)
CELERY_TASK = "background.run_next"
THREAD_NAME = "background-worker"
SHUTDOWN_S = 10
_children: dict[int, subprocess.Popen[bytes]] = {}  # By the key of the task.
_shutting_down = threading.Event()


def recover_and_wake() -> None:
    """Runs on a timer, to make up for lost workers and lost messages."""
    if lapsed_tasks():
        # On SQLite a long change keeps live processes from renewing too. Wait for it to end, and then for them.
        with transaction.atomic():
            lock("tasks")
        time.sleep(3 * BEAT_S)
        recover_lost()
    wake()


def wake() -> None:
    """Have a worker call `run_next`, if a task can start."""
    if _shutting_down.is_set() or next_in_turn() is None:
        return
    if not settings.CELERY_BROKER_URL:
        threading.Thread(target=_run_next_in_thread, name=THREAD_NAME, daemon=True).start()
        return
    from common.workers import app  # Celery is slow to load, and most sites never need it.

    try:
        app.send_task(CELERY_TASK, retry=False)
    except Exception as error:
        logger.warning("The broker cannot be reached, so tasks stay queued until it is back: %s", error)


def run_next() -> None:
    """Run the task whose turn it is, if any. Calling it too often does no harm."""
    if (claimed := claim_next()) is None:
        return
    task, lease = claimed
    with suppress(Stopped), keeping_alive(task, lease) as report:
        wake()
        _supervise(task, report)
    wake()


def kill_local_process(task: Task) -> None:
    if child := _children.get(task.pk):
        child.kill()


def shut_down() -> None:
    """Put this process's tasks back in the queue, for the next start."""
    _shutting_down.set()
    deadline = time.monotonic() + SHUTDOWN_S
    for thread in threading.enumerate():
        if thread.name == THREAD_NAME:
            thread.join(max(0, deadline - time.monotonic()))


def _run_next_in_thread() -> None:
    try:
        run_next()
    except Exception:
        logger.exception("A background worker failed. Its task will be tried again")
    finally:
        connection.close()


def _supervise(task: Task, report: Report) -> None:
    with spawn("background.child", task.pk, task.attempts) as child:
        assert child.stdout
        output = select.poll()
        output.register(child.stdout)
        _children[task.pk], share = child, 0.0
        try:
            while not _shutting_down.is_set():
                report(share)
                if output.poll(1000 * BEAT_S):
                    if not (percentages := os.read(child.stdout.fileno(), 4096)):
                        break
                    share = percentages[-1] / 100
        finally:
            child.kill()
            _children.pop(task.pk, None)
