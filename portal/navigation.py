"""The menu at the top of every page, and the tabs of the section that a page belongs to."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from budgets.models import Award, Role
from common.links import address
from people.inbox import awaiting
from people.models import User


class Visitor:
    def __init__(self, user: User) -> None:
        self.user = user

    @cached_property
    def roles(self) -> set[str]:
        return set(self.user.memberships.values_list("role", flat=True))


def _anyone(visitor: Visitor) -> bool:
    return True


def _staff(visitor: Visitor) -> bool:
    return visitor.user.sees_everything


def _has_a_role(visitor: Visitor) -> bool:
    return visitor.user.sees_everything or bool(visitor.roles)


def _owners(visitor: Visitor) -> bool:
    return visitor.user.is_superuser or Role.OWNER in visitor.roles


def _has_awards(visitor: Visitor) -> bool:
    return Award.objects.visible_to(visitor.user).exists()


def _admins(visitor: Visitor) -> bool:
    return visitor.user.is_superuser


class Link(NamedTuple):
    label: str
    route: str
    shown_to: Callable[[Visitor], bool] = _anyone
    keeps: tuple[str, ...] = ()  # Filters that go along from a tab that has the same ones.
    also: tuple[str, ...] = ()  # The addresses of its other pages begin so.


class Section(NamedTuple):
    label: str
    tabs: list[Link]  # The menu leads to the first that the visitor sees.
    also: tuple[str, ...] = ()  # The addresses of its pages that lie below no tab begin so.


JOB_FILTERS = ("project", "period", "q", "user", "account", "state", "cluster", "mine")
SECTIONS = [
    Section(
        "Budgets",
        [
            Link("Portfolio", "portfolio", _has_a_role),
            Link("Planning", "planning", _has_a_role),
            Link("Requests", "requests", _has_a_role, also=("/planning/projects/",)),
            Link("Suggested moves", "suggested-moves", _owners),
            Link("Awards", "awards", _has_awards),
            Link("Ledger", "ledger", _has_a_role),
            Link("Rates", "rates"),
        ],
    ),
    Section(
        "Jobs",
        [
            Link("All jobs", "jobs", keeps=JOB_FILTERS),
            Link("By waste", "job-report", keeps=JOB_FILTERS),
            Link("Runs", "runs"),
            Link("Quote", "quote", _has_a_role),
        ],
    ),
    Section(
        "Clusters",
        [Link("All clusters", "clusters"), Link("Maintenance", "maintenance")],
        also=("/repacks/", "/demo/clusters/"),
    ),
    Section("Operations", [Link("Operations", "operations-home", _has_a_role)]),
    Section(
        "Reports",
        [Link("Reports", "report-index", _has_a_role)],
        also=("/planning/reports/", "/planning/close/", "/replays/", "/statements/"),
    ),
    Section(
        "Manage",
        [
            Link("Import", "import", _staff),
            Link("People", "users", _admins),
            Link("Groups", "groups", _admins),
            Link("Webhooks", "webhooks", _admins),
            Link("Audit trail", "audit", _admins),
            Link("First steps", "first-steps", _staff),
        ],
    ),
]
PERSONAL = [
    Link("Background tasks", "tasks"),
    Link("Notice settings", "notice-settings"),
    Link("API tokens", "tokens"),
    Link("Change password", "password"),
]


def _place_of(path: str) -> tuple[Section | None, Link | None]:
    """The section and the tab whose address matches most of the path."""
    places: dict[str, tuple[Section | None, Link | None]] = {"": (None, None)}
    for section in SECTIONS:
        places |= dict.fromkeys(section.also, (section, None))
        places |= {start: (section, tab) for tab in section.tabs for start in (reverse(tab.route), *tab.also)}
    return places[max(filter(path.startswith, places), key=len)]


def _navigation(request: HttpRequest, visitor: Visitor) -> dict[str, Any]:
    here, current = _place_of(request.path)
    filters = {name: request.GET[name] for name in (current.keeps if current else ()) if request.GET.get(name)}
    menu, tabs = [], []
    for section in SECTIONS:
        shown = [tab for tab in section.tabs if tab.shown_to(visitor)]
        if shown:
            menu.append({"label": section.label, "url": reverse(shown[0].route), "current": section is here})
        if section is here and len(shown) > 1:
            for tab in shown:
                url = address(tab.route, **(filters if tab.keeps else {}))
                tabs.append({"label": tab.label, "url": url, "current": tab is current})
    personal = [{"label": link.label, "url": reverse(link.route)} for link in PERSONAL]
    return {"menu": menu, "section": here and here.label, "tabs": tabs, "personal": personal}


def context(request: HttpRequest) -> dict[str, Any]:
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return {"demo": settings.DEMO}
    return {
        "demo": settings.DEMO,
        "navigation": _navigation(request, Visitor(user)),
        "inbox_count": lambda: len(awaiting(user)) + user.notices.filter(read_at=None).count(),
    }
