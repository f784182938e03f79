"""The portal's page around the Dash app, and the route through which Dash is reached."""

import json
import re

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.safestring import mark_safe
from django.views.decorators.csrf import ensure_csrf_cookie

from budgets.models import GpuModel, TreeNode
from common.errors import Conflict, Refused
from common.tables import csv_response
from people.access import user_of
from scheduler_bridge.models import Cluster

# The parts of Dash that the cockpit uses. The rest of its routes stay closed.
DASH_ROUTES = re.compile(r"_dash-(layout|dependencies|update-component|component-suites/(dash|plotly)/[\w@./-]+\.js)")
DASH_SCRIPTS = "_dash-component-suites/"


@ensure_csrf_cookie
def cockpit(request: HttpRequest, view: str = "overview") -> HttpResponseBase:
    # Imported here, since Dash takes half a second to load.
    from dashboards.operations import app, blocks, exports, pages, scope

    user = user_of(request)
    if view not in pages.VIEWS:
        raise Http404
    pages.require_view(user, view)
    if name := request.GET.get("csv"):
        shown, found = pages.build_view(user, view, {key: request.GET.get(key, "") for key in request.GET})
        table = next((table for table in blocks.tables_in(found) if table.name == name), None)
        if table is None:
            raise Refused("This view has no such table.")
        # The page warns that its figures are incomplete, but a CSV file could not.
        if any(isinstance(block, blocks.Age) and block.is_late and block.table in ("", name) for block in found):
            raise Conflict("These days are still being summed up, so the file would lack records. Try again shortly.")
        covers = "at-a-moment" if view == "moment" else f"{shown.first_day}-to-{shown.last_day}"
        return csv_response(exports.csv_rows(table), f"{name}-{covers}.csv")
    context = {
        "view": view,
        "views": pages.views_for(user),
        "clusters": Cluster.objects.values_list("name", flat=True),
        "models": GpuModel.objects.values_list("name", flat=True),
        "projects": TreeNode.objects.visible_to(user).order_by("key").values_list("path", flat=True),
        "periods": scope.PERIODS,
        "dash": mark_safe(app.forward(request, user, "").content.decode()),
    }
    return render(request, "operations/cockpit.html", context)


def dash(request: HttpRequest, path: str = "") -> HttpResponse:
    from dashboards.operations import app, pages

    user = user_of(request)
    if not DASH_ROUTES.fullmatch(path):
        raise Http404
    if not path.startswith(DASH_SCRIPTS):
        pages.views_for(user)
    if path == "_dash-update-component" and request.method == "POST":
        _require_our_callback(request.body)
    return app.forward(request, user, path)


def _require_our_callback(body: bytes) -> None:
    """Dash answers a malformed call with a server error."""
    try:
        call = json.loads(body)
        if call["output"] == "drawing.data" and [set(item) >= {"id", "property"} for item in call["inputs"]] == [True]:
            return
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise Refused("This is not a call that Operations makes.")
