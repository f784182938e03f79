"""What a card-hour costs, and what planned jobs would."""

from typing import Any

from django.urls import reverse

from assistant.answer import Answer, Link
from assistant.asked import Asked
from assistant.money import money
from assistant.quoting.asking import quote_asked
from assistant.quoting.wording import quote_lines
from assistant.topics.tables import Column, Group, ranked
from budgets.models import GpuModel
from budgets.models.hardware import UNKNOWN_MODEL, WEIGHT_ONE
from budgets.rates import RateCard
from common import clock
from common.links import address

COLUMNS = {"price": Column("a card-hour", money, "price"), "weight": Column("weight", "{:g}".format)}


def rates(asked: Asked) -> Answer:
    card, period = RateCard(), asked.period
    day = min(max(clock.today(), period.first_day), period.last_day) if period else clock.today()
    models = [asked.model] if asked.model else list(GpuModel.objects.exclude(key=UNKNOWN_MODEL))
    groups = []
    for model in models:
        usual = card.on(day, asked.cluster.name if asked.cluster else "", model.pk)
        own = {f"{model} on {c}": rate for c in asked.clusters if (rate := card.on(day, c.name, model.pk)) != usual}
        for name, rate in {model.name: usual, **own}.items():
            price = None if rate.price_milli is None else rate.price_milli / 1000
            groups.append(Group(name, {"price": price, "weight": rate.weight_milli / WEIGHT_ONE}))
    figure, on = asked.query.figure or "price", f" on {day}" if period else ""
    if asked.model:
        lines = [
            f"A card-hour of {name} {'has no price' if v['price'] is None else 'costs ' + money(v['price'])}{on}. "
            f"Its weight is {v['weight']:g}, so it takes {v['weight']:g} GPU-hours from a budget."
            for name, v, _ in groups
        ]
        answer = Answer(lines=lines, figures={figure: groups[0].values[figure]} | groups[0].values)
    else:
        answer = ranked(
            asked, "model", groups, COLUMNS, figure, f"A card-hour takes its weight in GPU-hours from a budget{on}."
        )
    answer.links = [Link("Rates", reverse("rates"))]
    return answer


def quote(asked: Asked) -> Answer:
    query = asked.query
    work: dict[str, Any] = {"gpus": query.gpus or 1, "hours": query.hours, "count": query.count or 1}
    pool = {"model": asked.model.name if asked.model else "", "cluster": asked.cluster.name if asked.cluster else ""}
    found = quote_asked(asked.asker, project=asked.project.path if asked.project else "", **work, **pool)
    url = address("quote", project=found.project.path, **work, **{name: value or None for name, value in pool.items()})
    figures = {"gpu_hours": found.gpu_hours, "cost": found.cost, "affordable": found.affordable}
    return Answer(lines=quote_lines(found), links=[Link("The quote", url)], figures=figures)
