"""Starting and cancelling tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from background import worker
from background.attempts import Report, fail, keeping_alive
from background.models import Task
from background.queue import begin
from common.database import lock
from common.errors import Conflict, NotAllowed
from people.audit import audit
from people.models import User


@transaction.atomic
def submit(
    *, actor: User | None, kind: str, title: str, url: str = "", parent: Task | None = None, **arguments: Any
) -> Task:
    """Queue a task, which a worker takes once the transaction commits. The caller has checked the actor's rights."""
    lock("tasks")
    if actor is not None and parent is None:
        active = Task.objects.active().filter(owner=actor, parent=None).count()
        if active >= settings.TASKS_PER_USER:
            raise Conflict(
                f"You have {active} tasks under way, which is the limit. Wait for one, or cancel one under "
                "Background tasks."
            )
    transaction.on_commit(worker.wake, robust=True)
    return Task.objects.create(owner=actor, kind=kind, title=title, url=url, parent=parent, arguments=arguments)


def may_cancel(actor: User | None, task: Task) -> bool:
    return actor is None or actor.is_superuser or actor.pk == task.owner_id


def cancel_task(*, actor: User | None, task: Task) -> None:
    if not may_cancel(actor, task):
        raise NotAllowed("Only whoever started a task, or an admin, can cancel it.")
    stop(actor, task)


def stop(actor: User | None, task: Task) -> None:
    """Cancel it, for a caller that has checked the actor's rights. A task that is already over stays as it is."""
    if not task.is_active:
        return
    worker.kill_local_process(task)  # First, as on SQLite it may hold the lock that the write below needs.
    with transaction.atomic():
        lock("tasks")
        if Task.objects.active().filter(Q(pk=task.pk) | Q(parent=task)).update(state=Task.State.CANCELLED):
            audit(actor, f"cancel {task.kind}", task, task=task.pk)
    task.refresh_from_db()


@contextmanager
def run_in_command(*, kind: str, title: str, url: str = "", **arguments: Any) -> Iterator[tuple[Task, Report]]:
    """List a command's own work as a task. Once an admin cancels it, its next report of progress raises Stopped."""
    with transaction.atomic():
        task = Task.objects.create(kind=kind, title=title, url=url, in_command=True, arguments=arguments)
        lease = begin(task)
    with keeping_alive(task, lease) as report:
        try:
            yield task, report
        except Exception as error:
            fail(task, error)
            raise
        task.this_attempt().update(state=Task.State.DONE, saved_progress=1)
