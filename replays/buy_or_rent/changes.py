"""Starting, finding and cancelling comparisons of hardware."""

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from background.changes import stop, submit
from background.models import Task
from common.errors import NotAllowed
from people.audit import audit
from people.models import User
from replays.access import answers_for_supply, require_replayer
from replays.buy_or_rent.checking import completed, scope_of
from replays.buy_or_rent.question import TASK_KIND, Question
from tabular.faults import counted


def comparisons_visible_to(user: User) -> QuerySet[Task]:
    """A result holds only a cluster's totals."""
    return Task.objects.filter(kind=TASK_KIND) if answers_for_supply(user) else Task.objects.none()


def start_comparison(*, actor: User | None, question: Question) -> Task:
    require_replayer(actor)
    question = completed(question, scope_of(question))
    with transaction.atomic():
        task = submit(actor=actor, kind=TASK_KIND, title=title_of(question), **question.to_json())
        announce(task)
    return task


def announce(task: Task) -> None:
    """Give a new comparison its page, and its line in the audit trail."""
    task.url = reverse("hardware-comparison", args=[task.pk])
    task.save(update_fields=["url"])
    audit(task.owner, "compare hardware", task, task=task.pk)


def title_of(question: Question) -> str:
    return f"{counted(len(question.options), 'hardware option')} for {question.cluster}"


def may_cancel(actor: User | None, task: Task) -> bool:
    return actor is None or actor.sees_everything or actor.pk == task.owner_id


def cancel_comparison(*, actor: User | None, task: Task) -> None:
    require_replayer(actor)
    if not may_cancel(actor, task):
        raise NotAllowed("Only whoever started a comparison, an operator or an admin can cancel it.")
    stop(actor, task)
