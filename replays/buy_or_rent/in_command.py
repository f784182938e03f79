"""Runs a comparison in this process. It is listed among the tasks, and its result has a page, like any other's."""

from collections.abc import Callable

from background.attempts import finish
from background.changes import run_in_command
from background.models import Task
from replays.buy_or_rent.changes import announce, title_of
from replays.buy_or_rent.checking import completed, scope_of
from replays.buy_or_rent.question import TASK_KIND, Question
from replays.buy_or_rent.running import compare


def compare_now(question: Question, on_progress: Callable[[float], None]) -> Task:
    question = completed(question, scope_of(question))
    with run_in_command(kind=TASK_KIND, title=title_of(question), **question.to_json()) as (task, report):
        announce(task)

        def report_both(share: float) -> None:
            report(share)
            on_progress(share)

        finish(task, compare(task, report_both))
    task.refresh_from_db()
    return task
