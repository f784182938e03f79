"""The views, and who may see each."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from budgets.models import TreeNode
from common.database import consistent_read
from common.errors import NotAllowed, Refused
from dashboards.operations.blocks import Block, Link, Note
from dashboards.operations.pages import cost, fragmentation, health, idle, losses, mismatches, moment, overview, queue
from dashboards.operations.scope import Scope
from people.models import User


class View(NamedTuple):
    title: str
    build: Callable[[Scope], list[Block]]
    for_operators: bool = False


VIEWS = {
    "overview": View("Overview", overview.build),
    "losses": View("Losses", losses.build),
    "fragmentation": View("Fragmentation", fragmentation.build),
    "queue": View("Queue", queue.build),
    "idle": View("Idle", idle.build),
    "health": View("Health", health.build, for_operators=True),
    "reclamation": View("Mismatches", mismatches.build, for_operators=True),
    "cost": View("Cost", cost.build),
    "moment": View("Moment", moment.build),
}


def views_for(user: User) -> dict[str, View]:
    if not user.sees_everything and not TreeNode.objects.visible_to(user).exists():
        raise NotAllowed("Operations is for operators, and for people with a role in a project. Ask an admin for one.")
    return {name: view for name, view in VIEWS.items() if user.sees_everything or not view.for_operators}


def require_view(user: User, name: str) -> View:
    allowed = views_for(user)
    if name not in VIEWS:
        raise Refused(f"There is no such view. Choose from: {', '.join(allowed)}.")
    if name not in allowed:
        raise NotAllowed("Only an operator or an admin can see this view.")
    return allowed[name]


def build_view(user: User, name: str, query: Mapping[str, str]) -> tuple[Scope, list[Block]]:
    """The one way in, for Dash's callback, the exports and the API."""
    view = require_view(user, name)
    with consistent_read():
        return _build(view, Scope(user, name, query))


def _build(view: View, scope: Scope) -> tuple[Scope, list[Block]]:
    if not scope.clusters:
        link = Link("Take the first steps", "/first-steps/") if scope.user.sees_everything else None
        return scope, [Note("No cluster is known yet. Connect one, or import its files.", link=link)]
    return scope, view.build(scope)
