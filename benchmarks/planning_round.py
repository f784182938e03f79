"""Next quarter's round and draft plan for a generated lab."""

from datetime import timedelta

from django.db import transaction

from budgets.models import TreeNode
from budgets.planning.drafts import start_draft
from budgets.planning.models import Draft, Proposal
from budgets.planning.proposals import propose
from budgets.planning.rounds import Weighted, open_round, save_round
from budgets.planning.starts import Start
from budgets.quarters import Quarter
from common import clock
from engine.units import HOUR_S


@transaction.atomic
def planning_round(root: TreeNode) -> tuple[Proposal, Draft]:
    """One project in four proposes. Made once."""
    if not Draft.objects.filter(portfolio=root).exists():
        quarter, deadline = Quarter.current().plus(1), clock.today() + timedelta(days=7)
        criteria = [Weighted("Impact", 60), Weighted("Readiness", 40)]
        call = save_round(
            actor=None, portfolio=root, quarter=quarter, deadline=deadline, reviewers=["owner"], criteria=criteria
        )
        open_round(actor=None, call=call)
        call.refresh_from_db()
        for project in list(TreeNode.objects.under(root).projects())[::4]:
            asked = {"minimum_gpu_seconds": 2_000 * HOUR_S, "full_gpu_seconds": 9_000 * HOUR_S}
            propose(actor=None, call=call, project=project, summary="Generated", outcomes=["A model"], **asked)  # type: ignore[arg-type]
        start_draft(actor=None, portfolio=root, quarter=quarter, start=Start.LAST)
    return Proposal.objects.filter(round__portfolio=root).earliest("pk"), Draft.objects.get(portfolio=root)
