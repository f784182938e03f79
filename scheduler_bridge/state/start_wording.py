"""A start estimate as a sentence, as a table's cell and as JSON."""

from common import clock
from common.templatetags.figures import span, when
from engine.advice.estimates import StartEstimate
from engine.units import MINUTE_S

SOON_S = 5 * MINUTE_S


def start_text(estimate: StartEstimate, now_s: int) -> str:
    earliest_s, likely_s, latest_s, horizon_s = estimate
    horizon = span(horizon_s - now_s)
    if latest_s is None and horizon_s <= now_s + SOON_S:
        return "Its start lies beyond what has been worked out so far."
    if earliest_s is None:
        return f"No start is in sight within {horizon}."
    earliest = span(earliest_s - now_s) if earliest_s > now_s + SOON_S else "a few minutes"
    if likely_s is None:
        return f"It will likely wait more than {horizon}. With luck it could start in {earliest}."
    if latest_s is not None and latest_s <= now_s + SOON_S:
        return "It will likely start within minutes."
    latest = f"over {horizon}" if latest_s is None else span(latest_s - now_s)
    likely = f"in {span(likely_s - now_s)}, at {when(likely_s)}" if likely_s > now_s + SOON_S else "within minutes"
    return f"It will likely start {likely}." + (f" The range is {earliest} to {latest}." if earliest != latest else "")


def brief_start(estimate: StartEstimate | None, now_s: int) -> str:
    if estimate is None or (estimate.likely_s is None and estimate.horizon_s <= now_s):
        return "unknown"
    if estimate.likely_s is not None and estimate.likely_s <= now_s + SOON_S:
        return "within minutes"
    local = clock.moment(estimate.likely_s or estimate.horizon_s)
    return f"{'' if estimate.likely_s else 'after '}{local.day} {local:%b %H:%M %Z}"


def start_json(estimate: StartEstimate | None) -> dict[str, str | None] | None:
    names = ("earliest", "likely", "latest", "horizon")
    return dict(zip(names, map(iso_time, estimate), strict=True)) if estimate else None


def iso_time(at_s: int | None) -> str | None:
    return None if at_s is None else clock.moment(at_s).isoformat()
