"""Where each person starts."""

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from budgets.earmarks import known_models
from budgets.models import DailyUsage, Entry, Membership, Rate, TreeNode
from budgets.quarters import Quarter
from people.access import require_operator, user_of
from people.models import User
from scheduler_bridge.models import Cluster, Job, Node
from scheduler_bridge.telemetry.models import Monitor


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
    has_jobs = Job.objects.exists()
    unassigned = DailyUsage.objects.filter(project__kind=TreeNode.Kind.UNASSIGNED)
    last_unassigned_day = unassigned.aggregate(last=Max("day"))["last"]
    priced = set(Rate.objects.filter(price_milli__isnull=False).values_list("model", flat=True))
    done = {
        "nodes": Node.objects.exists(),
        "jobs": has_jobs,
        "budgets": Entry.objects.exists(),
        "accounts": has_jobs and not last_unassigned_day,
        "prices": bool(priced) and all(model.pk in priced for model in known_models()),
        "people": Membership.objects.exists(),
        "telemetry": any(monitor.options.url for monitor in Monitor.objects.all()),
    }
    context = {
        "done": done,
        "next": next((step for step, is_done in done.items() if not is_done), None),
        "unassigned_in": last_unassigned_day and Quarter.containing(last_unassigned_day),
        "clusters": Cluster.objects.all(),
    }
    return render(request, "dashboards/first_steps.html", context)
