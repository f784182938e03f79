from budgets.models.hardware import Capacity, GpuModel, Rate
from budgets.models.ledger import Entry, Line
from budgets.models.tree import Account, AccountMapping, Membership, Parentage, Role, TreeNode
from budgets.models.usage import DailyUsage, Segment

__all__ = [
    "Account",
    "AccountMapping",
    "Capacity",
    "DailyUsage",
    "Entry",
    "GpuModel",
    "Line",
    "Membership",
    "Parentage",
    "Rate",
    "Role",
    "Segment",
    "TreeNode",
]
