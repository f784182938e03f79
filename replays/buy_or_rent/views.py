from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from background.models import Task
from common.forms import form_page, posted
from common.tables import show
from people.access import user_of
from replays.access import require_replayer
from replays.buy_or_rent.changes import cancel_comparison, comparisons_visible_to, may_cancel, start_comparison
from replays.buy_or_rent.chart import wait_curve
from replays.buy_or_rent.forms import ComparisonForm
from replays.buy_or_rent.question import NAMED, Question
from replays.buy_or_rent.results import prices_in_words, result_of, speeds_in_words
from replays.buy_or_rent.suggesting import suggested_options
from replays.buy_or_rent.tables import ComparisonTable, OptionTable
from replays.inputs.scope import clusters_with_nodes, latest_days


def comparisons(request: HttpRequest, like: int | None = None) -> HttpResponse:
    user = user_of(request)
    require_replayer(user)
    earlier = comparisons_visible_to(user).select_related("owner").defer("result")
    context = {
        "table": show(request, ComparisonTable(earlier), "comparisons", per_page=20),
        "any_active": earlier.filter(pk__in=Task.objects.active()).exists(),
        "is_again": like is not None,
    }
    if like is not None:
        question = Question.from_json(_found(request, like).arguments)
    elif cluster := next((cluster for cluster in clusters_with_nodes() if cluster.jobs.exists()), None):
        first_day, last_day = latest_days([cluster])
        options = suggested_options(cluster)
        question = Question(cluster=cluster.name, first_day=first_day, last_day=last_day, options=options)
    else:
        return render(request, "replays/buy_or_rent/list.html", context)
    return form_page(
        request,
        ComparisonForm(posted(request), question),
        lambda form: start_comparison(actor=user, question=form.question()).url,
        template="replays/buy_or_rent/list.html",
        **context,
    )


def comparison(request: HttpRequest, pk: int) -> HttpResponse:
    task = _found(request, pk)
    question = Question.from_json(task.arguments)
    context = {
        "task": task,
        "question": question,
        "named": NAMED[question.named_models],
        "cancel_url": reverse("cancel-hardware-comparison", args=[pk]) if may_cancel(user_of(request), task) else None,
    }
    if result := result_of(task):
        rows = result["options"]
        best = None if result["best"] is None else rows[result["best"]]
        table = OptionTable(
            rows,
            exclude=[] if any(row["rented_card_hours"] for row in rows) else ["rented_card_hours"],
            row_attrs={"class": lambda record: "best" if record is best else ""},
        )
        context |= {
            "result": result,
            "options": show(request, table, "options"),
            "speeds": speeds_in_words(question),
            "prices": prices_in_words(question),
            "curve": wait_curve(question, rows),
            "same_days": urlencode({"cluster": question.cluster, "from": question.first_day, "to": question.last_day}),
        }
    return render(request, "replays/buy_or_rent/comparison.html", context)


@require_POST
def cancel(request: HttpRequest, pk: int) -> HttpResponse:
    task = _found(request, pk)
    cancel_comparison(actor=user_of(request), task=task)
    return redirect(task.url)


def _found(request: HttpRequest, pk: int) -> Task:
    require_replayer(user_of(request))
    return get_object_or_404(comparisons_visible_to(user_of(request)), pk=pk)
