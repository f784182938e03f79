import django_tables2 as tables
from django.db.models import Case, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from background.changes import cancel_task
from background.models import Task
from common.tables import TimeColumn, show
from people.access import user_of


class TaskTable(tables.Table):
    title = tables.Column("Task")
    state = tables.Column("State")
    owner = tables.Column("By", empty_values=(), order_by="owner__username")
    created_s = TimeColumn("Asked")
    cancel = tables.Column("", accessor="is_active", orderable=False, exclude_from_export=True)

    class Meta:
        empty_text = "No task yet. Imports, replays and placement searches show here."

    def render_title(self, record: Task) -> str:
        # Another person's task gets no link, since an upload's page opens only for its owner.
        is_linked = record.url and record.owner_id in (None, self.request.user.pk)
        title = format_html('<a href="{}">{}</a>', record.url, record.title) if is_linked else record.title
        return format_html('{}<div class="help">{}</div>', title, record.problem) if record.problem else title

    def value_title(self, value: str) -> str:
        return value

    def render_state(self, record: Task) -> str:
        return render_to_string("background/state.html", {"task": record})

    def value_state(self, record: Task) -> str:
        return record.state

    def render_owner(self, record: Task) -> str:
        if record.owner:
            return str(record.owner)
        return "Command line" if record.in_command else ""

    def render_cancel(self, record: Task) -> str:
        return render_to_string("background/cancel.html", {"task": record}) if record.is_active else ""


def tasks(request: HttpRequest) -> HttpResponse:
    visible = Task.objects.visible_to(user_of(request)).defer("arguments", "result").select_related("owner")
    under_way_first = Case(When(state=Task.State.RUNNING, then=0), When(state=Task.State.QUEUED, then=1), default=2)
    ordered = visible.alias(rank=under_way_first).order_by("rank", "-created_s", "-id")
    context = {
        "table": show(request, TaskTable(ordered), "tasks"),
        "running": visible.running().count(),
        "queued": visible.queued().count(),
    }
    return render(request, "background/tasks.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    cancel_task(actor=user, task=get_object_or_404(Task.objects.visible_to(user), pk=pk))
    back = request.POST.get("next", "")
    return redirect(back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "tasks")
