"""Checks a question, and fills in what it leaves to the rate card."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from django.db.models import Min

from budgets.models import GpuModel
from budgets.pricing import MAX_PRICE, MAX_SPEED
from budgets.rates import RateCard
from common import clock
from common.errors import Refused
from common.templatetags.figures import span
from common.typos import suggestion
from engine.capacity.changes import Action
from replays.buy_or_rent.question import Option, Question, Step, label_of
from replays.inputs.scope import MAX_JOBS, Scope
from scheduler_bridge.clusters import find_cluster
from tabular.faults import quoted

MOST_OPTIONS, MOST_STEPS, MOST_CARDS, MOST_GROWTH = 12, 4, 20_000, 300
_RANGES = {
    "cards": (1, MOST_CARDS),
    "price": (0, MAX_PRICE),
    "purchase": (0, 1_000 * MAX_PRICE),
    "after_hours": (0, 720),
    "node_cards": (1, 72),
    "growth_percent": (0, MOST_GROWTH),
    "target_hours": (0.01, 720),
    "life_years": (0.1, 20),
    "checkpoint_percent": (0, 100),
}


def scope_of(question: Question) -> Scope:
    return Scope([find_cluster(question.cluster)], question.first_day, question.last_day, only_recorded=True)


def cards_by_model(scope: Scope) -> Counter[str]:
    cards: Counter[str] = Counter()
    for node in scope.hardware.nodes:
        cards[node.model] += node.cards
    return +cards


def price_today(rates: RateCard, cluster: str, model: GpuModel | None) -> float | None:
    price_milli = rates.on(clock.today(), cluster, model.pk).price_milli if model else None
    return None if price_milli is None else price_milli / 1000


def completed(question: Question, scope: Scope) -> Question:
    """The question with every speed that it needs and every price that is known, or Refused."""
    _check_ranges(question, "")
    if not 0 < len(question.options) <= MOST_OPTIONS:
        raise Refused(f"Give from 1 to {MOST_OPTIONS} options.", field="options")
    length_s = scope.until_s - max(scope.start_s, scope.jobs.aggregate(first=Min("submit_s"))["first"])
    if question.target_s >= length_s:
        reason = f"No job can wait {span(question.target_s)} in the {span(length_s)} on record."
        raise Refused(f"{reason} Choose more days or a shorter wait.", field="target_hours")
    if scope.jobs.count() * (100 + question.growth_percent) > 100 * MAX_JOBS:
        message = f"With that growth it is over the limit of {MAX_JOBS:,} jobs. Choose fewer days."
        raise Refused(message, field="growth_percent", code="too_large")
    today, known, rates = cards_by_model(scope), GpuModel.objects.in_bulk(field_name="key"), RateCard()
    cluster = scope.clusters[0].name

    def priced(step: Step) -> Step:
        model = known.get(step.model.casefold())
        has_own_price = step.price is not None or step.purchase is not None or step.action == Action.RENT
        price = step.price if has_own_price else price_today(rates, cluster, model)
        return replace(step, model=model.name if model else step.model, price=price)

    for option in question.options:
        _check_option(option, today)
    options = tuple(tuple(map(priced, option)) for option in question.options)
    needed = {key: str(known.get(key, key)) for key in today}
    needed |= {step.model.casefold(): step.model for option in options for step in option}
    speeds = _speeds(question.speeds, needed, known)
    return replace(question, cluster=cluster, last_day=scope.last_day, options=options, speeds=speeds)


def _check_ranges(item: Question | Step, where: str) -> None:
    for name, (least, most) in _RANGES.items():
        if (value := getattr(item, name, None)) is not None and not least <= value <= most:
            raise Refused(f"{where}{name} must be from {least} to {most:,}.", field="options" if where else name)


def _check_option(option: Option, today: Counter[str]) -> None:
    if not 0 < len(option) <= MOST_STEPS:
        raise Refused(f"An option has from 1 to {MOST_STEPS} changes.", field="options")
    for step in option:
        if not (0 < len(step.model) <= 200 and step.model.isprintable()):
            raise Refused("A model's name needs 1 to 200 printable characters.", field="options")
        _check_ranges(step, f"{step.action.capitalize()} {step.model}: ")
    if fault := _fault_of(option, today):
        raise Refused(f"{label_of(*option)}: {fault}", field="options")


def _fault_of(option: Option, today: Counter[str]) -> str | None:
    left = today.copy()
    for step in option:
        key = step.model.casefold()
        if step.after_hours is not None and step.action != Action.RENT:
            return "only rented cards have a wait before they are used."
        if step.purchase is not None and step.action != Action.BUY:
            return "only bought cards have a purchase price."
        if step.action == Action.RETIRE:
            if step.node_cards is not None:
                return "only new nodes take a size."
            left[key] -= step.cards
            if left[key] < 0:
                return f"the cluster has {today[key]:,} such cards in service."
    if sum(step.action == Action.RENT for step in option) > 1:
        return "an option can rent only one model."
    if not left.total() and all(step.action == Action.RETIRE for step in option):
        return "that leaves no cards."
    return None


def _speeds(given: Mapping[str, float], needed: Mapping[str, str], known: Mapping[str, GpuModel]) -> dict[str, float]:
    """By key. Where only one model is involved, its speed is not needed."""
    speeds = {key: model.speed_milli / 1000 for key, model in known.items() if model.speed_milli}
    names = [model.name for model in known.values()]
    for name, speed in given.items():
        if name.casefold() not in needed and name.casefold() not in known:
            raise Refused(f"No card or option has the model {quoted(name)}.{suggestion(name, names)}", field="speeds")
        if not 0.001 <= speed <= MAX_SPEED:
            raise Refused(f"The speed of {name} must be from 0.001 to {MAX_SPEED:,}.", field="speeds")
        speeds[name.casefold()] = speed
    missing = [name for key, name in needed.items() if key not in speeds]
    if missing and len(needed) > 1:
        hints = "".join(suggestion(name, names) for name in missing if name.casefold() not in known)
        raise Refused(
            f"The relative speed of {' and '.join(missing)} is unknown, and the result depends on it.{hints} "
            "Give it with the comparison, or have an admin put it on the rate card.",
            field="speeds",
            code="no_speed",
        )
    return {} if missing else speeds
