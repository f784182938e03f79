import django_tables2 as tables
from django.contrib import messages
from django.db.models import Case, When
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from budgets.access import has_role
from budgets.balances import balance_of
from budgets.forms.fields import LongSelect
from budgets.forms.funding import SENT_BEFORE, MovementForm
from budgets.ledger import free_gpu_seconds
from budgets.models import Role, TreeNode
from budgets.planning import checks, decisions, requests
from budgets.planning.forms.requests import DecisionForm, RequestForm
from budgets.planning.models import Request
from budgets.quarters import Quarter
from budgets.views.lookup import node_in_query, visible_node
from common import clock
from common.editing import guarded
from common.errors import NotAllowed, Refused
from common.forms import form_page, posted
from common.tables import TimeColumn, show
from common.templatetags.figures import hours
from people.access import user_of

MEANINGS = {
    Request.Kind.TOP_UP: "More time for the rest of this quarter.",
    Request.Kind.BURST: "More time for a few days, so that your jobs go sooner before a deadline.",
    Request.Kind.SERVING: "Cards for serving jobs, which go first and are never preempted. You pay for what they hold.",
    Request.Kind.RESERVATION: "A flagship run goes first on these days. You pay for the cards, used or not.",
    Request.Kind.PROTECTION: "A flagship run is safe from preemption for longer. You pay for those hours, used or not.",
}


class RequestTable(tables.Table):
    kind = tables.Column(linkify=True, attrs={"td": {"class": "time"}})
    project = tables.Column(order_by="project__key")
    terms = tables.Column("For", orderable=False)
    state = tables.Column()
    asker = tables.Column("Asked by", order_by="asker__username")
    at_s = TimeColumn("When")

    class Meta:
        empty_text = "No requests yet. A project's lead can ask for more time, or for an exception."

    def render_state(self, value: str, record: Request) -> str:
        return format_html(
            '<span class="{}">{}</span>', "tag warn" if record.state == "pending" else "tag", value.lower()
        )

    def value_state(self, value: str) -> str:
        return value


def listing(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    if project := node_in_query(request, "project"):
        return redirect("new-request", project.pk, Request.Kind.TOP_UP.value)
    found = Request.objects.visible_to(user).select_related("project", "asker", "model")
    pending_first = found.order_by(Case(When(state=Request.State.PENDING, then=0), default=1), "-id")
    context = {
        "table": show(request, RequestTable(pending_first), "requests"),
        "projects": (
            projects := list(TreeNode.objects.where_role(user, Role.LEAD).projects().values_list("pk", "path"))
        ),
        "project_select": LongSelect(choices=projects).render("project", None, {"aria-label": "Project"}),
    }
    return render(request, "planning/requests.html", context)


@guarded("budgets")
def ask(request: HttpRequest, pk: int, kind: str) -> HttpResponse:
    user, project = user_of(request), visible_node(request, pk)
    checks.require_lead(user, project, "ask for it")
    if kind not in Request.Kind.values:
        raise Http404

    def perform(form: RequestForm) -> str:
        waiting = dict(Request.objects.filter(project=project, state=Request.State.PENDING).values_list("pk", "reason"))
        asked = requests.ask(actor=user, project=project, kind=kind, **form.values())
        deciders = " and ".join(map(str, requests.deciders(asked)[:3])) or "the admins"
        if asked.pk not in waiting:
            messages.success(request, f"Sent to {deciders}.")
        elif asked.reason != waiting[asked.pk]:
            messages.success(request, f"This request was already waiting. Its new reason was sent to {deciders}.")
        else:
            messages.info(request, "This request was already waiting, so nothing new was sent.")
        return asked.get_absolute_url()

    form, meaning = RequestForm(posted(request), kind=Request.Kind(kind)), MEANINGS[Request.Kind(kind)]
    if kind == Request.Kind.TOP_UP and (balance := balance_of(project, Quarter.current())):
        meaning += f" The project has {hours(max(0, balance.remaining))} of {hours(balance.budget)} GPU-hours left."
    context = {"project": project, "kind": kind, "kinds": Request.Kind.choices, "submit": "Send the request"}
    return form_page(request, form, perform, template="planning/ask.html", meaning=meaning, **context)


def give_back(request: HttpRequest, pk: int) -> HttpResponse:
    user, project, quarter = user_of(request), visible_node(request, pk), Quarter.current()
    checks.require_lead(user, project, "give its time back")

    def perform(form: MovementForm) -> str:
        is_new = form.move(lambda: requests.give_back(actor=user, project=project, **form.terms()))
        messages.success(request, "The time was given back. Thank you." if is_new else SENT_BEFORE)
        return project.get_absolute_url()

    spare = max(0, free_gpu_seconds(project, quarter))
    meaning = f"It has {hours(spare)} GPU-hours to spare in {quarter}. They go to {project.parent or 'the supply'}."
    context = {"project": project, "kind": "", "kinds": Request.Kind.choices, "submit": "Give it back"}
    form = MovementForm(posted(request), quarter=quarter)
    return form_page(request, form, perform, template="planning/ask.html", meaning=meaning, **context)


def detail(request: HttpRequest, pk: int) -> HttpResponse:
    user, asked = user_of(request), _visible_request(request, pk)
    may_decide = decisions.may_decide(user, asked)
    if request.method == "POST" and not may_decide:
        raise NotAllowed("This request is not yours to decide on.")

    def perform(form: DecisionForm) -> str:
        values, decision = form.cleaned_data, request.POST.get("decision")
        if decision not in ("approve", "decline"):
            raise Refused("Choose to approve or to decline.")
        try:
            is_new = decisions.decide(
                actor=user,
                request=asked,
                approve=decision == "approve",
                note=values["note"],
                gpu_seconds=values.get("gpu_hours"),
                source=values.get("source"),
            )
        finally:
            asked.refresh_from_db()
        granted = f", with {hours(asked.granted_gpu_seconds)} GPU-hours" if asked.granted_gpu_seconds else ""
        done = f"was {asked.state}{granted}." if is_new else f"was already {asked.state}{granted}. Nothing was changed."
        messages.success(request, f"{asked} {done}")
        return reverse("inbox")

    exemption = asked.exemption
    context = {
        "asked": asked,
        "meaning": MEANINGS[Request.Kind(asked.kind)].split(". ")[0].rstrip(".") + ".",
        "balance": balance_of(asked.project, asked.quarter),
        "may_decide": may_decide,
        "may_withdraw": has_role(user, Role.LEAD, asked.project) and (asked.asker == user or not may_decide),
        "is_in_force": exemption and exemption.end_s > max(clock.now_s(), exemption.start_s),
    }
    form = DecisionForm(posted(request), user=user, request=asked)
    return form_page(request, form, perform, template="planning/request.html", **context)


@require_POST
def withdraw(request: HttpRequest, pk: int) -> HttpResponse:
    asked = _visible_request(request, pk)
    requests.withdraw(actor=user_of(request), request=asked)
    messages.success(request, "The request is withdrawn.")
    return redirect(asked)


@require_POST
def end(request: HttpRequest, pk: int) -> HttpResponse:
    asked = _visible_request(request, pk)
    decisions.end_exemption(actor=user_of(request), request=asked)
    return redirect(asked)


def _visible_request(request: HttpRequest, pk: int) -> Request:
    return get_object_or_404(Request.objects.visible_to(user_of(request)), pk=pk)
