"""The waterfall's idle and fragmented time, for a comparison of hardware to show beside what money would buy."""

from collections import Counter
from datetime import date

from budgets.rates import RateCard
from common.database import consistent_read
from dashboards.operations.figures.capacity import LAYOUT, Capacity, rates_of
from dashboards.operations.pages.waterfall import unseen
from dashboards.operations.scope import card_hours
from dashboards.summaries.calendar import Calendar
from dashboards.summaries.period import Period
from engine.units import CARD, DAY_S
from replays.buy_or_rent.free_gains import UNKNOWN, FreeGains, Gain
from scheduler_bridge.models import Cluster


def free_gains(cluster: Cluster, first_day: date, last_day: date) -> FreeGains:
    with consistent_read():
        period = Period([Calendar(cluster, RateCard())], first_day.toordinal(), last_day.toordinal())
        total = Counter(LAYOUT.totals(period.sheet("capacity")))
        seconds = sum(max(0, day.end_s - day.start_s) for day in period.days)
    if not (seconds and total["installed"]):
        return UNKNOWN
    unknown = unseen(Capacity(total, {}, 0)) | (set() if total["measured"] else {"idle"})

    def gain(part: str) -> Gain | None:
        found = Gain(card_hours=round(card_hours(total[part]), 2), cards=round(total[part] / CARD / seconds, 2))
        return None if part in unknown else found

    coverage = rates_of(total)["coverage"]
    days, measured = round(seconds / DAY_S, 1), coverage and round(coverage, 4)
    return FreeGains(idle=gain("idle"), fragmented=gain("fragmented"), days=days, measured=measured)
