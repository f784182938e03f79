from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from background.models import Task
from common.forms import form_page, posted
from common.tables import show
from people.access import user_of
from replays import charts, rows, tables
from replays.access import require_replayer
from replays.changes import cancel_replay, may_cancel, start_replay
from replays.forms import ReplayForm, initial_values, values_of
from replays.inputs.scope import MAX_DAYS, MAX_JOBS
from replays.models import Replay
from replays.results import result_for
from replays.side_input import side_from
from scheduler_bridge.models import Job

HEADLINES = ("worst_team", "occupancy", "preemptions", "lost_card_hours")


def replays(request: HttpRequest, like: int | None = None) -> HttpResponse:
    user = user_of(request)
    require_replayer(user)

    def start(form: ReplayForm) -> str:
        values = form.cleaned_data
        return start_replay(
            actor=user,
            clusters=list(values["clusters"]),
            first_day=values["first_day"],
            last_day=values["last_day"],
            a=side_from(values, "a"),
            b=side_from(values, "b"),
            checkpoint_percent=values["checkpoint_percent"],
        ).get_absolute_url()

    if like is None:
        initial = initial_values()
    else:
        initial = values_of(get_object_or_404(Replay.objects.visible_to(user), pk=like))
    earlier = Replay.objects.visible_to(user).select_related("creator", "task").defer("task__result")
    return form_page(
        request,
        ReplayForm(posted(request), request.FILES or None, initial=initial),
        start,
        template="replays/list.html",
        table=show(request, tables.ReplayTable(earlier.prefetch_related("clusters")), "replays", per_page=20),
        any_active=earlier.filter(task__in=Task.objects.active()).exists(),
        has_history=Job.objects.exists(),
        max_jobs=MAX_JOBS,
        max_days=MAX_DAYS,
    )


def replay(request: HttpRequest, pk: int) -> HttpResponse:
    user = user_of(request)
    require_replayer(user)
    found = get_object_or_404(Replay.objects.visible_to(user_of(request)), pk=pk)
    context = {"replay": found, "cancel_url": reverse("cancel-replay", args=[pk]) if may_cancel(user, found) else None}
    if result := result_for(user, found):
        context |= _result_context(request, result, found.labels)
    return render(request, "replays/replay.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    require_replayer(user_of(request))
    found = get_object_or_404(Replay.objects.visible_to(user_of(request)), pk=pk)
    cancel_replay(actor=user_of(request), replay=found)
    return redirect(found)


def _result_context(request: HttpRequest, result: dict[str, Any], labels: tuple[str, str]) -> dict[str, Any]:
    totals, teams, waits, days = rows.totals(result), rows.teams(result), rows.waits(result), rows.days(result)
    written = {
        measure.key: {"label": measure.label, "a": measure.show(row["value_a"]), "b": measure.show(row["value_b"])}
        for row in totals
        for measure in [row["measure"]]
    }
    return {
        "result": result,
        "written": written,
        "headlines": [written[key] for key in HEADLINES],
        "left_out": rows.left_out(result),
        "most_teams": charts.MOST_TEAMS if len(teams) > charts.MOST_TEAMS else None,
        "days_chart": charts.held_by_day(days, result["cards"], labels),
        "teams_chart": charts.served_teams(teams, labels),
        "waits_chart": charts.waits_by_class(waits, labels),
        "totals": show(request, tables.totals(totals), "totals"),
        "teams": show(request, tables.teams(teams), "teams", per_page=25),
        "team_waits": show(request, tables.waits(rows.team_waits(result), "Project"), "team-waits", per_page=25),
        "waits": show(request, tables.waits(waits, "Class"), "waits"),
        "preemptions": show(request, tables.preemptions(rows.preemptions(result)), "preemptions"),
        "days": show(request, tables.days(days), "days", per_page=MAX_DAYS),
    }
