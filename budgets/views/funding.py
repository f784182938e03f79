"""Pages that move GPU time."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from budgets import ledger, refunds
from budgets.access import require_role
from budgets.forms.funding import SENT_BEFORE, AdjustmentForm, GrantForm, MovementForm, TransferForm
from budgets.models import Entry, Role, TreeNode
from budgets.supply import overfunding_warning
from budgets.views.lookup import budget_url, node_in_query, period_picker, quarter_in_query, undo_url, visible_node
from common.errors import NotAllowed
from common.forms import form_page, posted
from common.links import link
from common.templatetags.figures import hours
from people.access import require_admin, user_of


def grant(request: HttpRequest) -> HttpResponse:
    user, target = user_of(request), _owned_target(request)
    form = GrantForm(posted(request), user=user, quarter=quarter_in_query(request), target=target)

    def change() -> Entry:
        source, receiver = form.cleaned_data["source"], form.cleaned_data["target"]
        return ledger.grant(actor=user, source=source, target=receiver, window=form.window(), **form.terms())

    intro = "A grant hands time down from a portfolio to something below it."
    return _page(
        request,
        form,
        change,
        target,
        submit="Grant",
        intro=intro,
        nothing_to_grant=not form.can_give,
        offers_award=user.is_superuser,
    )


def transfer(request: HttpRequest) -> HttpResponse:
    user, target = user_of(request), _owned_target(request)
    form = TransferForm(posted(request), user=user, quarter=quarter_in_query(request), target=target)
    if source := node_in_query(request, "source"):
        form.fill_in(source, request.GET.get("gpu_hours", ""), request.GET.get("reason", ""))

    def change() -> Entry:
        source, receiver = form.cleaned_data["source"], form.cleaned_data["target"]
        return ledger.transfer(actor=user, source=source, target=receiver, **form.terms())

    intro = "Moves time that a project has not used, or that a portfolio has not handed down."
    return _page(request, form, change, target, submit="Transfer", intro=intro)


def adjust(request: HttpRequest, pk: int) -> HttpResponse:
    user, node = user_of(request), visible_node(request, pk)
    require_admin(user, "adjust a budget")
    form = AdjustmentForm(posted(request), quarter=quarter_in_query(request))
    form.offer_models(user)

    def change() -> Entry:
        return ledger.adjust(actor=user, node=node, **form.terms())

    intro = f"Corrects the budget of {node} against the site's supply."
    return _page(request, form, change, node, submit="Adjust", intro=intro)


def refund(request: HttpRequest, pk: int) -> HttpResponse:
    user, node = user_of(request), visible_node(request, pk)
    require_admin(user, "refund time")
    form = MovementForm(posted(request), quarter=quarter_in_query(request))

    def change() -> Entry:
        return refunds.refund(actor=user, project=node, **form.terms())

    intro = f"Gives back time that {node} lost through no fault of its own."
    return _page(request, form, change, node, submit="Refund", intro=intro)


def _owned_target(request: HttpRequest) -> TreeNode | None:
    user, target = user_of(request), node_in_query(request, "target")
    if target:
        require_role(user, Role.OWNER, target, "fund it")
    elif not (user.is_superuser or user.memberships.filter(role=Role.OWNER).exists()):
        raise NotAllowed("Only an owner can move GPU time.")
    return target


def _page(
    request: HttpRequest, form: MovementForm, change: Callable[[], Entry], node: TreeNode | None, **context: Any
) -> HttpResponse:
    quarter = form.quarter

    def perform(form: MovementForm) -> str:
        receiver = node if node and "target" not in form.fields else form.cleaned_data["target"]
        amount = form.terms()["gpu_seconds"]
        if not (entry := form.move(change)):
            messages.info(request, SENT_BEFORE)
            return budget_url(receiver, quarter)
        verb = "received" if amount > 0 else "gave up"
        giver = form.cleaned_data.get("source")
        done = f"{receiver} {verb} {hours(abs(amount))} GPU-hours for {quarter}{f' from {giver}' if giver else ''}."
        if giver and (undo := undo_url(entry, giver.pk, receiver.pk, amount)):
            done = format_html("{} {}", done, link(undo, "Undo"))
        messages.success(request, done)
        if user_of(request).is_superuser and (warning := overfunding_warning(quarter)):
            messages.warning(request, warning)
        return budget_url(receiver, quarter)

    back = budget_url(node, quarter) if node else f"{reverse('portfolio')}?period={quarter}"
    context |= period_picker(request, quarter, keep=("target",))
    title = f"{context['submit']} GPU time"
    return form_page(request, form, perform, template="budgets/funding.html", title=title, back=back, **context)
