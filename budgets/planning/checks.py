"""Checks that several changes share."""

from budgets.access import require_role
from budgets.ledger import MAX_GPU_HOURS
from budgets.models import Role, TreeNode
from budgets.quarters import Quarter
from common.errors import Conflict, Refused
from engine.units import HOUR_S
from people.models import User

MAX_TEXT = 2_000
QUARTERS_AHEAD = 8


def text(value: str, field: str, *, longest: int = MAX_TEXT, required: bool = True) -> str:
    value = value.strip()
    if len(value) > longest or "\0" in value or (required and not value):
        raise Refused(f"The {field} needs {int(required)} to {longest:,} characters.", field=field)
    return value


def amount(gpu_seconds: int, field: str, *, least: int = 1) -> int:
    if not least <= gpu_seconds <= MAX_GPU_HOURS * HOUR_S:
        bound = "above zero" if least else "zero or more,"
        raise Refused(f"The amount must be {bound} and at most {MAX_GPU_HOURS:,} GPU-hours.", field=field)
    return gpu_seconds


def require_ahead(quarter: Quarter, field: str = "period") -> None:
    """A quarter that is not over is never closed either."""
    current = Quarter.current()
    if quarter < current:
        raise Conflict(f"{quarter} is over. Choose {current} or later.", field=field, code="period_over")
    if quarter > current.plus(QUARTERS_AHEAD):
        raise Refused(f"{quarter} is more than {QUARTERS_AHEAD} quarters ahead.", field=field)


def require_planner(actor: User | None, portfolio: TreeNode, quarter: Quarter) -> None:
    require_role(actor, Role.OWNER, portfolio, "plan its quarter")
    if portfolio.kind != TreeNode.Kind.PORTFOLIO:
        raise Refused(f"{portfolio} is not a portfolio, so it has nothing to divide.", field="portfolio")
    require_ahead(quarter)


def require_lead(actor: User | None, project: TreeNode, to: str) -> None:
    require_role(actor, Role.LEAD, project, to)
    if project.kind != TreeNode.Kind.PROJECT:
        raise Refused(f"{project} is not a project.", field="project")
