import secrets

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from budgets.quarters import Quarter
from dashboards.advice.moves import suggest_moves
from dashboards.horizon import Horizon
from dashboards.views.parts import owns_anything
from people.access import user_of


def moves(request: HttpRequest) -> HttpResponse:
    """Each row is a form for the transfer page, which makes the move."""
    user, horizon = user_of(request), Horizon.of(Quarter.current())
    found = suggest_moves(user, horizon)
    context = {
        "moves": found,
        "total": sum(move.gpu_hours for move in found),
        "horizon": horizon,
        "is_owner": owns_anything(user),
        "key": secrets.token_urlsafe(),
    }
    return render(request, "planning/moves.html", context)
