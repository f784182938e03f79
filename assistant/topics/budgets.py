"""What is left of a budget, when it runs out, and where it went. The figures are those of the budget's page."""

import re
from collections import Counter
from datetime import date, timedelta

from django.db.models import F, Sum, Value
from django.db.models.functions import Greatest, Least

from assistant.answer import ITEM, Answer, Link, cannot, job_link
from assistant.understanding.intents import Intent
from assistant.understanding.question import Question
from budgets.balances import balances
from budgets.models import Segment, TreeNode
from budgets.quarters import Quarter
from budgets.usage import NOT_NAMED, totals
from common import clock
from common.errors import Refused
from common.links import address
from common.templatetags.figures import amount, hours, percent, when
from dashboards.horizon import Horizon
from dashboards.outlook import State
from dashboards.standing import Standing, standings
from engine.units import CARD, HOUR_S
from scheduler_bridge.models import Job, Run
from scheduler_bridge.state.committed import committed_below, committed_text

LISTED = 5
NEXT = {
    Intent.BALANCE: "How much is left?",
    Intent.SPENDING: "Where did it go?",
    Intent.RUNS_OUT: "When will it run out?",
}
_OUTLOOKS = {
    State.UNASSIGNED: "It is usage that maps to no project, and has no budget.",
    State.UNFUNDED: "It has no budget in this quarter.",
    State.SPENT: "It has run out.",
    State.ENDED: "The quarter is over.",
    State.NOT_STARTED: "The quarter has not begun.",
    State.UNUSED: "None has been used, so it is not running out.",
    State.UNKNOWN: "There is no whole day of recent use, so I cannot say when it runs out.",
}


def about_a_budget(question: Question) -> Answer:
    if name := question.names.unknown_project:
        return cannot(
            f'I cannot find a project "{name[:60]}" among those that you can see.', suggestions=["What is my balance?"]
        )
    quarter, project = _quarter(question.names.text), _project(question)
    visible = balances(quarter, question.asker.user).values()
    tops = [b for b in visible if (b.node == project if project else b.parent is None and b.node.kind != "unassigned")]
    if not tops:
        return cannot("There is no budget that you can see. A project's lead or owner can give you a role on it.")
    horizon = Horizon.of(quarter)
    found = standings(tops, horizon)
    answer = _spending(question, found) if question.intent == Intent.SPENDING else _balances(found, question.intent)
    answer.links[:0] = [Link(s.node.path, f"{s.node.get_absolute_url()}?period={quarter}") for s in found[:LISTED]]
    answer.lines += [f"Usage is known up to {when(horizon.known_s)}."] if horizon.is_stale else []
    answer.suggestions = [text for intent, text in NEXT.items() if intent not in (question.intent, Intent.BALANCE)]
    answer.project = found[0].node if len(found) == 1 else None
    return answer


def _project(question: Question) -> TreeNode | None:
    names = question.names
    if names.project or re.search(r"\b(projects|teams|all our|everyone)\b", names.text):
        return names.project
    job = names.jobs[0] if names.jobs else None if question.project else question.earlier_job
    return question.asker.tree().filter(pk=job.project_id).first() if job else question.project


def _quarter(text: str) -> Quarter:
    current = Quarter.current()
    if written := re.search(r"\b(20\d\d)? ?q([1-4])\b", text):
        try:
            return Quarter.parse(f"{written[1] or str(current)[:4]}Q{written[2]}")
        except Refused:
            return current
    return current.plus(
        -1 if re.search(r"\b(last|previous) quarter", text) else 1 if re.search(r"\b(for|in) next quarter", text) else 0
    )


def _balances(found: list[Standing], intent: Intent) -> Answer:
    lines = []
    taken = committed_below(found[0].horizon.quarter, [standing.balance for standing in found[:LISTED]])
    for standing in found[:LISTED]:
        balance, node = standing.balance, standing.node
        left = (
            f"{hours(balance.remaining)} of {hours(balance.budget)} GPU-hours left in {standing.horizon.quarter}, "
            f"with {hours(balance.used)} used"
        )
        outlook = _outlook(standing)
        lines += (
            [f"{node}: {outlook}", f"It has {left}."] if intent == Intent.RUNS_OUT else [f"{node} has {left}.", outlook]
        )
        lines += filter(None, [committed_text(taken[node.pk])])
        if standing.is_project and standing.outlook.state in (State.SPENT, State.RUNS_OUT):
            borrows = node.when_spent == TreeNode.WhenSpent.BORROW
            lines.append(f"With its budget spent, its jobs {'go on unfunded, on spare cards' if borrows else 'wait'}.")
        short = [
            below for below in standing.walk() if below is not standing and below.is_project and below.needs_attention
        ]
        short.sort(key=lambda below: below.outlook.runs_out or date.min)
        lines += [f"{ITEM}{s.node}: {hours(s.balance.remaining)} GPU-hours left. {_outlook(s)}" for s in short[:LISTED]]
    if len(found) > LISTED:
        lines.append(f"You can see {len(found) - LISTED:,} more. Name one to hear of it.")
    return Answer(lines=lines)


def _outlook(standing: Standing) -> str:
    outlook = standing.outlook
    if standing.has_ended:
        return f"It has ended: it was {'merged into another project' if standing.node.merged_into_id else 'archived'}."
    if outlook.state == State.RUNS_OUT:
        latest = _day(outlook.latest) if outlook.latest else "after the quarter's end"
        return (
            f"At its recent pace it runs out on {_day(outlook.runs_out)}; the range is "
            f"{_day(outlook.earliest)} to {latest}."
        )
    if outlook.state == State.LASTS:
        risk = f" With heavy use it could run out on {_day(outlook.earliest)}." if outlook.earliest else ""
        return (
            f"At its recent pace it lasts the quarter, with about "
            f"{hours(round(outlook.left_at_end or 0))} GPU-hours to spare.{risk}"
        )
    return _OUTLOOKS[outlook.state]


def _day(day: date | None) -> str:
    return f"{day.day} {day:%b}" if day else "unknown"


def _days(text: str, horizon: Horizon) -> tuple[date, date, str]:
    """The first and last day that the question asks about, and their name."""
    today = horizon.day
    if "yesterday" in text or "today" in text:
        day = today - timedelta(days="yesterday" in text)
        return day, day, f"on {_day(day)}"
    if recent := re.search(r"\b(?:last|past|this) (?:(\d{1,3}) )?(day|week|month)", text):
        count = max(1, int(recent[1] or 1) * {"day": 1, "week": 7, "month": 30}[recent[2]])
        first = today.replace(day=1) if recent[0] == "this month" else today - timedelta(days=count - 1)
        return first, today, f"from {_day(first)} to {_day(today)}"
    return horizon.quarter.first_day, horizon.quarter.last_day, f"in {horizon.quarter}"


def _spending(question: Question, found: list[Standing]) -> Answer:
    horizon, keys = found[0].horizon, [below.node.pk for top in found for below in top.walk()]
    first, last, period = _days(question.names.text, horizon)
    usage = question.asker.usage().filter(project__in=keys, day__range=(first, last))
    who = found[0].node.path if len(found) == 1 else "Your projects"
    by_project = totals(usage, "project")
    charged, raw = sum(total.gpu_hours for total in by_project), sum(total.card_hours for total in by_project)
    if not raw:
        return Answer(lines=[f"{who} used no GPU time {period}."])
    free = sum(total.unfunded_card_hours for total in by_project)
    lines = [
        f"{who} spent {amount(charged)} GPU-hours {period}, holding cards for {amount(raw)} card-hours"
        + (f", of which {amount(free)} were unfunded and free." if free else ".")
    ]
    for grouping in ("project", "user", "model") if charged else ():
        rows = sorted(by_project if grouping == "project" else totals(usage, grouping), key=lambda row: -row.gpu_hours)
        if rows[0].name != NOT_NAMED and (len(rows) > 1 or grouping != "project"):
            shares = (f"{row.name} {amount(row.gpu_hours)} ({percent(row.gpu_hours / charged)})" for row in rows[:3])
            lines.append(f"{ITEM}By {grouping}, in GPU-hours: {', '.join(shares)}.")
    jobs = _largest_jobs(question, keys, clock.midnight_s(first), clock.midnight_s(last + timedelta(days=1)))
    if jobs:
        sizes = ", ".join(f"job {job.job_id} ({amount(card_hours)})" for job, card_hours in jobs)
        lines.append(f"{ITEM}The largest jobs, in funded card-hours: {sizes}.")
    lines.append(f"{hours(sum(top.balance.remaining for top in found))} GPU-hours are left in {horizon.quarter}.")
    runs = Link(
        "The runs behind it",
        address("runs", period=horizon.quarter, **({"project": keys[0]} if len(found) == 1 else {})),
    )
    return Answer(lines=lines, links=[runs, *(job_link(job) for job, _ in jobs)])


def _largest_jobs(question: Question, keys: list[int], start_s: int, end_s: int) -> list[tuple[Job, float]]:
    inside = Least("end_s", Value(end_s)) - Greatest("start_s", Value(start_s))
    segments = Segment.objects.filter(project__in=keys, funded=True, end_s__gt=start_s, start_s__lt=end_s)
    by_run = dict(segments.values_list("run_id").annotate(held=Sum(F("parts") * inside)).order_by("-held")[:500])
    by_job: Counter[int] = Counter()
    for run_key, job_key in Run.objects.filter(pk__in=by_run).values_list("pk", "job_id"):
        by_job[job_key] += int(by_run[run_key])
    largest = dict(by_job.most_common(3))
    jobs = question.asker.jobs().in_bulk(largest)
    return [(jobs[key], held / (CARD * HOUR_S)) for key, held in largest.items() if key in jobs]
