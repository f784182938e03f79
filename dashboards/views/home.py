"""Where each person starts."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from budgets.models import Entry, Membership, TreeNode
from people.access import require_operator, user_of
from people.models import User
from scheduler_bridge.models import Job, Node


def home(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    nodes = list(TreeNode.objects.visible_to(user).exclude(kind=TreeNode.Kind.UNASSIGNED)[:2])
    if user.sees_everything:
        if not nodes and not Job.objects.exists():
            return first_steps(request)
        only_operates = not user.is_superuser and not user.memberships.exists()
        return redirect("operations-home" if only_operates else "portfolio")
    if len(nodes) == 1 and nodes[0].kind == TreeNode.Kind.PROJECT:
        return redirect(nodes[0])
    if nodes:
        return redirect("portfolio")
    admins = User.objects.filter(is_superuser=True, is_active=True)[:10]
    context = {"admins": admins, "has_jobs": Job.objects.visible_to(user).exists()}
    return render(request, "dashboards/no_role.html", context)


def first_steps(request: HttpRequest) -> HttpResponse:
    require_operator(user_of(request), "set up the portal")
    return render(request, "dashboards/first_steps.html", {"done": steps_done()})


def steps_done() -> dict[str, bool]:
    return {
        "budgets": Entry.objects.exists(),
        "nodes": Node.objects.exists(),
        "jobs": Job.objects.exists(),
        "people": Membership.objects.exists(),
    }
