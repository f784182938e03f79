"""The starting points of a draft. Each gives every project an amount, and says why."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import timedelta

from django.db import models
from django.db.models import Max, Sum

from budgets.models import DailyUsage
from budgets.planning.earmarked import share_beside
from budgets.planning.sheet import AS_FUNDED, Row, Sheet, covers_half
from budgets.quarters import Quarter
from budgets.rates import RateCard
from common import clock
from common.errors import Conflict
from common.templatetags.figures import hours
from engine.units import HOUR_S

PAST_DAYS = 90
Amounts = dict[Row, tuple[int, str]]


class Start(models.TextChoices):
    LAST = "last", "Last quarter"
    USE = "use", "Past use"
    SCORE = "score", "By score"
    EQUAL = "equal", "Equal shares"
    LEDGER = "ledger", "As funded now"
    EMPTY = "empty", "Blank"


def best_start(sheet: Sheet) -> Start:
    funded = {row.node.pk for row in sheet.projects if row.planned}
    before = [row.node.pk for row in sheet.projects if row.last_planned]
    has_begun = sheet.quarter == Quarter.current()
    if sheet.revised or (funded and (has_begun or not before or covers_half(funded, before))):
        return Start.LEDGER
    if any(row.score for row in sheet.projects):
        return Start.SCORE
    if sheet.root.last_planned:
        return Start.LAST
    return Start.USE if _past_use(sheet) else Start.EQUAL if sheet.to_divide else Start.EMPTY


def amounts_from(start: Start, sheet: Sheet) -> Amounts:
    found = _STARTS[start](sheet)
    for row in sheet.projects:
        if found.get(row, (row.total, ""))[0] < row.floor:
            found[row] = (row.floor, "What it has already used, passed on or reserved.")
    return found


def _last_quarter(sheet: Sheet) -> Amounts:
    last = sheet.quarter.plus(-1)
    if not sheet.root.last_planned:
        raise Conflict(f"Nothing here was funded in {last}. Choose another starting point.")
    funded = {
        row: share_beside(row.last_planned, row.last_earmarked, row.earmarked) if row.last_planned else amount
        for row in sheet.projects
        if (amount := row.last_planned or row.as_funded)
    }
    whole = sum(funded.values())

    def source(row: Row) -> str:
        less = ", less its new earmarked time" if funded[row] < row.last_planned else ""
        return f"As in {last if row.last_planned else 'the ledger'}{less}"

    if sheet.to_divide is None or whole <= sheet.to_divide:
        return {row: (amount, f"{source(row)}.") for row, amount in funded.items()}
    return _share_out(
        sheet.to_divide, funded, lambda row: f"{source(row)}, cut by {1 - (sheet.to_divide or 0) / whole:.1%} to fit."
    )


def _by_use(sheet: Sheet) -> Amounts:
    use = _past_use(sheet)
    if not (whole := sum(use.values())):
        raise Conflict("No use is recorded here. Choose another starting point.")
    earmarked = sum(row.earmarked.total() for row in use)
    to_divide = max(0, whole - earmarked) if sheet.to_divide is None else sheet.to_divide
    return _top_up(to_divide, use, lambda row: f"It had {use[row] / whole:.1%} of the use over {PAST_DAYS} days.")


def _equal(sheet: Sheet) -> Amounts:
    if sheet.to_divide is None:
        raise Conflict("The supply is unknown until nodes are imported. Choose another starting point.")
    return _top_up(sheet.to_divide, dict.fromkeys(sheet.projects, 1), lambda row: "An equal share.")


def _as_funded(sheet: Sheet) -> Amounts:
    """The sheet's draft follows the ledger already."""
    sheet.fill(())
    return {row: (row.amount, AS_FUNDED) for row in sheet.rows if row.amount is not None}


def _by_score(sheet: Sheet) -> Amounts:
    """Down the ranking twice: first each minimum that fits, and then up to each full amount."""
    asking = [row for row in sheet.projects if row.proposal]
    if not asking:
        raise Conflict("There are no proposals to rank. Open a round, or choose another starting point.")
    ranked = sorted(asking, key=lambda row: (-row.score.value if row.score else 0, row.minimum))
    left = sheet.root.full if sheet.to_divide is None else sheet.to_divide
    found: Amounts = {row: (0, "No proposal.") for row in sheet.projects if not row.serving}
    places, admitted = {}, []
    for place, row in enumerate(ranked, 1):
        is_rewritten = row.proposal and row.proposal.has_outdated_reviews
        unscored = ", with no score" + (" since it was rewritten" if is_rewritten else "")
        places[row] = f"Ranked {place} of {len(ranked)}" + ("" if row.score else unscored)
        if row.minimum <= left:
            left -= row.minimum
            admitted.append(row)
        else:
            found[row] = (0, f"{places[row]}. Its minimum did not fit in the {hours(left)} left.")
    for row in admitted:
        more = min(row.full - row.minimum, left // HOUR_S * HOUR_S)
        left -= more
        if row.minimum + more == row.full:
            why = "Funded in full."
        else:
            why = f"Minimum plus the last {hours(more)}." if more else "Only its minimum fits."
        found[row] = (row.minimum + more, f"{places[row]}. {why}")
    return found


def _past_use(sheet: Sheet) -> dict[Row, int]:
    """Funded or not, since both show demand. Projects with a serving cap are funded by that."""
    rows = {row.node.pk: row for row in sheet.projects if not row.serving}
    usage = DailyUsage.objects.filter(project__in=rows, day__lte=clock.today())
    if (last_day := usage.aggregate(last=Max("day"))["last"]) is None:
        return {}
    rates = RateCard()
    use: Counter[Row] = Counter()
    recent = usage.filter(day__gt=last_day - timedelta(days=PAST_DAYS)).values_list("project_id", "cluster", "model_id")
    for project_id, cluster, model_id, part_seconds in recent.annotate(Sum("part_seconds")):
        use[rows[project_id]] += rates.on(sheet.quarter.first_day, cluster, model_id).gpu_ms(int(part_seconds)) // 1000
    return +use


def _top_up(to_divide: int, shares: Mapping[Row, int], why: Callable[[Row], str]) -> Amounts:
    """Share out so that earmarked time counts as part of a project's share, and does not come on top of it."""
    found: Amounts = {}
    while True:
        amounts = _share_out(to_divide + sum(row.earmarked.total() for row in shares), shares, why)
        if not (covered := [row for row in shares if amounts[row][0] < row.earmarked.total()]):
            break
        found |= {row: (0, f"{why(row)} Its earmarked time covers that.") for row in covered}
        shares = {row: share for row, share in shares.items() if row not in found}
    for row, (amount, reason) in amounts.items():
        own = row.earmarked.total()
        besides = f" It has {hours(own)} earmarked besides." if own else ""
        found[row] = (amount - own) // HOUR_S * HOUR_S, reason + besides
    return found


def _share_out(to_divide: int, shares: Mapping[Row, int], why: Callable[[Row], str]) -> Amounts:
    whole = sum(shares.values())
    return {row: (to_divide * share // whole // HOUR_S * HOUR_S, why(row)) for row, share in shares.items()}


_STARTS: dict[Start, Callable[[Sheet], Amounts]] = {
    Start.LAST: _last_quarter,
    Start.USE: _by_use,
    Start.SCORE: _by_score,
    Start.EQUAL: _equal,
    Start.LEDGER: _as_funded,
    Start.EMPTY: lambda sheet: {},
}
