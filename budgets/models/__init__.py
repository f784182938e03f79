from budgets.models.closing import ClosedNode, ClosedSource, Closing, LateCharge
from budgets.models.cost_centres import CostCentre
from budgets.models.earmarks import Award, Earmark
from budgets.models.hardware import Capacity, GpuModel, Maintenance, Rate
from budgets.models.ledger import Entry, Line
from budgets.models.member_caps import MemberCap
from budgets.models.summaries import Checkpoint, ProjectUsage, QuarterUsage, SiteUsage
from budgets.models.tree import Account, AccountMapping, FormerCap, FormerPath, Membership, Parentage, Role, TreeNode
from budgets.models.usage import DailyUsage, Segment

__all__ = [
    "Account",
    "AccountMapping",
    "Award",
    "Capacity",
    "Checkpoint",
    "ClosedNode",
    "ClosedSource",
    "Closing",
    "CostCentre",
    "DailyUsage",
    "Earmark",
    "Entry",
    "FormerCap",
    "FormerPath",
    "GpuModel",
    "LateCharge",
    "Line",
    "Maintenance",
    "MemberCap",
    "Membership",
    "Parentage",
    "ProjectUsage",
    "QuarterUsage",
    "Rate",
    "Role",
    "Segment",
    "SiteUsage",
    "TreeNode",
]
