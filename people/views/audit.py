from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from common.tables import show
from people.access import require_admin, user_of
from people.models import AuditEvent
from people.tables import AuditTable


def audit_trail(request: HttpRequest) -> HttpResponse:
    require_admin(user_of(request), "read the audit trail")
    text, action = request.GET.get("q", "").strip()[:200], request.GET.get("action", "")
    events = AuditEvent.objects.select_related("actor")
    if text:
        events = events.filter(Q(subject__icontains=text) | Q(actor__username__icontains=text))
    if action:
        events = events.filter(action=action)
    table = show(request, AuditTable(events), "audit")
    actions = AuditEvent.objects.order_by("action").values_list("action", flat=True).distinct()
    return render(request, "people/audit.html", {"table": table, "q": text, "action": action, "actions": actions})
