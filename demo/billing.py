"""The generated lab's cost centres, statements and members' caps."""

from datetime import timedelta

from budgets.cost_centres import set_cost_centre
from budgets.member_caps import set_member_cap
from budgets.models import TreeNode
from budgets.quarters import Quarter
from budgets.statements.issuing import issue_statement
from budgets.statements.months import last_ended, months_between
from demo import lab
from demo.clock import LabClock
from engine.units import DAY_S, HOUR_S
from people.models import User

CAP_PERCENT = 40


def bill(lab_clock: LabClock, first: Quarter) -> None:
    """Last month is a draft that the visitor can issue. It corrects the month before, for a change of cost centre."""
    admin, draft = User.objects.get(username="admin"), last_ended()
    for number, portfolio in enumerate(TreeNode.objects.filter(parent__path=lab.ROOT), 1):
        set_cost_centre(actor=admin, node=portfolio, name=f"CC-{4000 + 100 * number} {portfolio.name}")
    issued = months_between(first.first_day, draft.first_day - timedelta(days=1))
    for month in issued:
        with lab_clock.at(month.end_s + 2 * DAY_S + 10 * HOUR_S):
            issue_statement(actor=admin, month=month)
    moved_on = issued[-1].first_day + timedelta(days=14)
    set_cost_centre(actor=admin, node=TreeNode.objects.get(name="proteins"), name="CC-7100 Biology", since=moved_on)


def cap_a_member() -> None:
    project = TreeNode.objects.get(name=lab.VISITORS_TEAM.account)
    lead, member = (User.objects.get(username=name) for name in ("team-lead", "researcher"))
    set_member_cap(actor=lead, project=project, user=member, percent=CAP_PERCENT)
