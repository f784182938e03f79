"""The generated lab's funders, none of which is real, and its one budget for certain models."""

from datetime import date
from decimal import Decimal

from budgets import ledger
from budgets.awards.funding import fund_project
from budgets.awards.terms import Terms, save_award
from budgets.models import TreeNode
from budgets.quarters import Quarter
from demo import lab
from engine.units import HOUR_S
from people.models import User

FUNDED_BY_AWARDS = ("proteins", "climate")
FUNDED_BY_MODEL = "video"
CARD_HOURS = {"H100": 30_000, "A100": 20_000}


def record_awards(first: Quarter, projects: dict[str, TreeNode]) -> None:
    """A grant of 18 months, and two funders who share a project."""
    admin = User.objects.get(username="admin")

    def award(account: str, reference: str, funder: str, last_day: date, split: int | None, in_money: bool) -> None:
        team = next(team for team in lab.TEAMS if team.account == account)
        days, model = (last_day - first.first_day).days + 1, lab.MODELS[team.models[0]]
        gpu_hours = lab.funded_rate(team) * days * 24 * (split or 100) / 100
        terms = Terms(
            reference=reference,
            funder=funder,
            first_day=first.first_day,
            last_day=last_day,
            gpu_seconds=None if in_money else int(round(gpu_hours, -3)) * HOUR_S,
            money=Decimal(round(gpu_hours * model.price / model.weight, -3)) if in_money else None,
        )
        saved = save_award(actor=admin, terms=terms, models=team.models)
        fund_project(actor=admin, award=saved, project=projects[account], gpu_seconds=saved.gpu_seconds, split=split)

    award("proteins", "FOLD-1042", "Example Research Council", first.plus(5).last_day, None, in_money=False)
    award("climate", "EARTH-207", "Example Climate Fund", first.plus(3).last_day, 60, in_money=True)
    award("climate", "RAIN-88", "Example Weather Service", first.plus(1).last_day, 40, in_money=False)


def promise_models(quarter: Quarter, projects: dict[str, TreeNode]) -> None:
    for name, card_hours in CARD_HOURS.items():
        ledger.grant(
            actor=User.objects.get(username="admin"),
            source=None,
            target=projects[FUNDED_BY_MODEL],
            quarter=quarter,
            gpu_seconds=round(card_hours * lab.MODELS[name].weight * HOUR_S),
            models=[name],
            reason=f"{card_hours:,} {name}-hours",
        )
