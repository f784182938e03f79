from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from budgets.planning.models import Draft
from budgets.quarters import Quarter
from people.access import user_of


def visible_draft(request: HttpRequest, pk: int) -> Draft:
    return get_object_or_404(Draft.objects.visible_to(user_of(request)).select_related("portfolio"), pk=pk)


def planned_quarter(request: HttpRequest) -> Quarter:
    text = request.GET.get("period")
    return Quarter.parse(text) if text else Quarter.current().plus(1)


def siblings(draft: Draft) -> Any:
    return Draft.objects.filter(portfolio=draft.portfolio_id, period=draft.period).select_related("portfolio")
