"""The reports that look back, in a few lines each."""

from itertools import islice

from assistant.answer import ITEM, Answer, Link
from assistant.asked import Asked
from assistant.topics.tables import Column, Group, ranked
from budgets.periods import Days
from common import clock
from common.database import consistent_read
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount
from dashboards.delivery import deliveries
from dashboards.operations.blocks import FORMATS
from dashboards.operations.scope import card_hours
from dashboards.reports.actions import actions_for
from dashboards.reports.advice import advice_report
from dashboards.reports.brief import brief_for, in_lines
from dashboards.reports.periods import scope_of
from dashboards.reports.scorecard import scorecard as scorecard_of
from dashboards.reports.waste import waste_in
from tabular.faults import counted


def brief(asked: Asked) -> Answer:
    period = asked.month_or_quarter()
    return Answer(
        lines=in_lines(brief_for(asked.viewer, period)), links=[Link("The brief", address("brief", period=period))]
    )


def advice(asked: Asked) -> Answer:
    days = Days(asked.period.first_day, asked.period.last_day) if asked.period else None
    report = advice_report(asked.viewer, days, asked.cluster)
    if (total := report.total) is None:
        raise Refused("That is unknown: no such cluster was in advise mode then.")
    lead = (
        f"Enforcing would have made {counted(total.preemptions, 'preemption')} of jobs that you can see, "
        f"{total.no_checkpoint:,} with no checkpoint, putting {amount(card_hours(total.lost))} card-hours at risk. "
        f"It would have ended {counted(total.ended, 'idle or overlong run')}."
    )
    answer = Answer(lines=[lead])
    if by := asked.query.by:
        groups = [Group(stops.name, {"preemptions": stops.preemptions}) for stops in getattr(report, f"by_{by}")]
        answer = ranked(asked, by, groups, {"preemptions": Column("preemptions", amount)}, "preemptions", lead)
    period = days and f"{days.first_day}..{days.last_day}"
    answer.links = [Link("What enforcing would stop", address("advice-report", period=period, cluster=asked.cluster))]
    return answer


@consistent_read()
def actions(asked: Asked) -> Answer:
    period = asked.period_or_quarter()
    scope, projects = (
        scope_of(asked.viewer, Days(period.first_day, min(period.last_day, clock.today()))),
        [node for node in deliveries(period, asked.asker.user).values() if node.is_project],
    )
    found = list(islice(actions_for(scope, projects, waste_in(scope), address("delivery")), 3))
    lead = f"Most worth doing, by the records {asked.when}:" if found else f"Nothing stands out {asked.when}."
    links = [Link(action.button.text, action.button.url) for action in found]
    return Answer(lines=[lead, *(f"{ITEM}{action.title}. {action.evidence}" for action in found)], links=links)


def scorecard(asked: Asked) -> Answer:
    card = scorecard_of(asked.viewer, None, None, asked.cluster)
    lead = f"Enforcing began on {card.enforced_on}." if card.enforced_on else "No switch to enforce is on record."
    lines = [f"{lead} From {card.before}, against {card.after}:"]
    for line in card.lines:
        before, after = (
            Column("", FORMATS[line.measure.kind]).cell(score.value) for score in (line.before, line.after)
        )
        lines.append(f"{ITEM}{line.measure.label}: {before} before, {after} after.")
    return Answer(lines=[*lines, *card.notes], links=[Link("Scorecard", address("scorecard", cluster=asked.cluster))])
