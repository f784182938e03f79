"""The generated lab's quarterly cycle."""

from budgets.models import GpuModel, TreeNode
from budgets.planning.models import Exemption
from budgets.quarters import Quarter
from demo import lab
from demo.workload import REPLICAS
from scheduler_bridge.models import Cluster
from scheduler_bridge.plans.switching import switch_planner

SERVING_CARDS = len(REPLICAS)


def cap_serving(first: Quarter) -> None:
    team = next(team for team in lab.TEAMS if team.serves)
    Exemption.objects.create(
        kind=Exemption.Kind.SERVING,
        project=TreeNode.objects.get(name=team.account),
        cluster=team.cluster,
        model=GpuModel.objects.get(name=team.models[0]),
        cards=SERVING_CARDS,
        start_s=first.start_s,
        end_s=first.plus(3).end_s,
    )
    switch_planner(actor=None, cluster=Cluster.objects.get(name=team.cluster), on=True)
