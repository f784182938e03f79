"""Where a quarter starts with no plan, the last one's shares go on as stopgaps, until a plan replaces them."""

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from budgets.access import holders
from budgets.entries import Movement, write_entry
from budgets.models import Role, TreeNode
from budgets.planning.default_plan import DefaultPlan
from budgets.planning.models import Continuation, QuarterStart
from budgets.preview.making import visible_changes
from budgets.preview.table import Holdings, Preview, changes_between
from budgets.quarters import Quarter
from budgets.sources import sources_in
from common.database import InList, lock
from common.templatetags.figures import hours
from people.audit import audit
from people.models import User
from people.notices import notify


def start_quarter() -> None:
    """Acts once in each quarter. The control loop calls it before it decides, so that no cycle finds nobody funded."""
    quarter = Quarter.current()
    if QuarterStart.objects.filter(period=str(quarter)).exists():
        return
    with transaction.atomic():
        lock("budgets")
        if QuarterStart.objects.get_or_create(period=str(quarter))[1]:
            default = DefaultPlan(quarter)
            for node, movements in default.movements.items():
                _continue(node, quarter, movements)
            _tell_those_cut(default)
            _tell_of_ended_model_time(quarter)


def preview_of_default(quarter: Quarter, user: User | None) -> Preview:
    """What would go on if the quarter began now. Empty once it has begun."""
    if quarter < Quarter.current() or QuarterStart.objects.filter(period=str(quarter)).exists():
        return Preview(dry_run=True)
    movements = [movement for found in DefaultPlan(quarter).movements.values() for movement in found]
    if not movements:
        return Preview(dry_run=True)
    before = Holdings.read()
    return Preview(visible_changes(changes_between(before, before.after(movements)), user), dry_run=True)


def unplanned(user: User) -> QuerySet[Continuation]:
    """The warnings for the user. One lasts while a stopgap stands below its node."""
    current = Continuation.objects.filter(period=str(Quarter.current()))
    if not current.exists():  # Every page calls this, and there is seldom a warning to look into.
        return current.none()
    return current.filter(node__in=TreeNode.objects.where_role(user, Role.OWNER)).select_related("node")


def _continue(node: TreeNode, quarter: Quarter, movements: list[Movement]) -> None:
    reason = f"No plan for {quarter}, so the shares of {quarter.plus(-1)} go on"
    for movement in movements:
        write_entry(movement, actor=None, reason=reason, is_stopgap=True)
    warning = Continuation.objects.create(period=str(quarter), node=node)
    owners = holders(node, Role.OWNER, inherited=True) or User.objects.filter(is_superuser=True)
    key, url = f"unplanned:{quarter}:{node.pk}", f"{reverse('planning')}?period={quarter}"
    notify(owners, key=key, kind="funding", text=str(warning), url=url)
    audit(None, "continue shares", node, period=str(quarter))


def _tell_those_cut(default: DefaultPlan) -> None:
    quarter, shares = default.quarter, dict.fromkeys(default.left_out, 0)
    ordinary = (m for found in default.movements.values() for m in found if not m.earmark)
    shares |= {movement.target: movement.gpu_seconds for movement in ordinary if movement.target}
    for node, share in shares.items():
        if share < (last := default.last_share(node)):
            text = f"{node} starts {quarter} with {hours(share)} GPU-hours, down from {hours(last)}: no plan lists it."
            told = {*holders(node, Role.OWNER, Role.LEAD), *holders(node, Role.OWNER, inherited=not share)}
            url = f"{node.get_absolute_url()}?period={quarter}"
            notify(told, key=f"cut:{quarter}:{node.pk}", kind="funding", text=text, url=url)


def _tell_of_ended_model_time(quarter: Quarter) -> None:
    """A plan is in ordinary time, so where there is one, someone must promise those cards again."""
    last, now = sources_in(quarter.plus(-1)), sources_in(quarter)
    for project in TreeNode.objects.projects().filter(pk__in=InList(last), archived_s=None):
        renewed = {source.earmark for source in now.get(project.pk, ())}
        ended = [s for s in last[project.pk] if s.amount > 0 and not s.award and s.earmark not in renewed]
        if ended:
            had = " and ".join(f"{hours(source.amount)} GPU-hours ({source.earmark})" for source in ended)
            text = f"{project} had {had} in {quarter.plus(-1)}. That time has not been granted for {quarter}."
            told = {*holders(project, Role.LEAD), *holders(project, Role.OWNER, inherited=True)}
            told.update(User.objects.filter(is_superuser=True))
            url = f"{project.get_absolute_url()}?period={quarter}"
            notify(told, key=f"models-ended:{quarter}:{project.pk}", kind="funding", text=text, url=url)
