"""Whatever arrives late, the statements of all months add up to all priced usage less credits."""

import random
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from fractions import Fraction

import pytest

from budgets.accounts import assign_account
from budgets.closing import close_period
from budgets.cost_centres import set_cost_centre
from budgets.models import DailyUsage, Entry, Line
from budgets.periods import Month
from budgets.quarters import Quarter
from budgets.refunds import refund
from budgets.rollup import rebuild_usage
from budgets.sources import payments
from budgets.statements.lines import GROUPINGS, grouped
from budgets.statements.models import Kind
from budgets.statements.months import months_between, next_to_issue
from budgets.statements.reading import statement_of
from budgets.tree import move_node
from common import clock
from common.errors import Refused
from importing.history.undoing import undo_import
from importing.models import Import
from tests.budgets.awards.support import award_for, use
from tests.budgets.statements.support import issue, price
from tests.builders import HOUR
from upkeep.retention import delete_expired

START = date(2026, 7, 1)
MODELS = ["A100", "H100", "B200"]


def events(lab, draw):
    """Each may reach back to any day since the start."""

    def day():
        return START + timedelta(days=draw.randrange((clock.today() - START).days))

    def project():
        return draw.choice([lab.alder, lab.birch])

    def undo():
        if imports := list(Import.objects.filter(kind="jobs", undone_s=None).order_by("pk"))[1:]:
            undo_import(actor=None, entry=draw.choice(imports))

    def give_back():
        quarter, amount = Quarter.containing(day()), draw.randrange(1, 50 * HOUR)
        refund(actor=lab.admin, project=project(), quarter=quarter, gpu_seconds=amount, reason="A test")

    def set_centre():
        node, name = draw.choice([lab.root, lab.vision, lab.speech, lab.alder]), draw.choice(["CC-1", "CC-2", ""])
        set_cost_centre(actor=None, node=node, name=name, since=day())

    def run():
        use(draw.choice(["alder", "birch", "stray"]), day(), draw.randrange(1, 90), draw.choice(MODELS))

    return [
        run,
        run,
        undo,
        give_back,
        set_centre,
        lambda: price(f"{draw.uniform(0.1, 5):.3f}", str(day()), draw.choice(MODELS), draw.choice(["1", "2.5"])),
        lambda: assign_account(actor=None, account=draw.choice(["alder", "stray"]), project=project(), since=day()),
        lambda: move_node(actor=None, node=project(), parent=draw.choice([lab.vision, lab.speech])),
        lambda: award_for(project(), f"A-{draw.random()}", str(day()), "2027-06-30", draw.randrange(50, 300)),
        lambda: close_period(actor=None, quarter=Quarter.current().plus(-1)),
        delete_expired,
        rebuild_usage,
    ]


def credits_due():
    """In cents by project, worked out from the rule in the manual."""
    due = Counter()
    for line in Line.objects.filter(entry__kind=Entry.Kind.REFUND, node__isnull=False):
        day = min(clock.moment(line.entry.at_s).date(), Quarter.parse(line.entry.period).last_day)
        last_day = Month.containing(day).last_day
        if earmark := line.entry.earmark:
            rows = [paid for paid in payments(START, last_day, project_ids=[line.node_id]) if paid.earmark == earmark]
        else:
            rows = DailyUsage.objects.filter(project=line.node, funded=True, day__lte=last_day)
            latest = max((Quarter.containing(row.day) for row in rows), default=None)
            rows = [row for row in rows if Quarter.containing(row.day) == latest]
        if charged_ms := sum(row.charged_ms for row in rows):
            due[line.node_id] += Fraction(sum(row.cost_milli or 0 for row in rows) * line.gpu_seconds * 100, charged_ms)
    return due


def check(issued):
    statements = [statement_of(month) for month in months_between(START, clock.today())]
    for statement in statements:
        assert statement.lines == issued.get(statement.month, statement).lines
        for by in GROUPINGS:
            assert sum(group.total.cents for group in grouped(statement.lines, by)) == statement.sums.total.cents
    cents, held, subjects = Counter(), Counter(), set()
    for line in (line for statement in statements for line in statement.lines):
        cents[line.subject.project_id, line.subject.kind == Kind.CREDIT] += line.amounts.cents
        held[line.subject.project_id, line.subject.month] += line.amounts.part_seconds
        subjects.add(line.subject)
    exact = Counter({(project_id, True): -amount for project_id, amount in credits_due().items()})
    for row in DailyUsage.objects.all():
        exact[row.project_id, False] += Fraction(row.cost_milli or 0, 10)
        held[row.project_id, f"{row.day:%Y-%m}"] -= row.part_seconds
    assert not any(held.values())
    for key in {*cents, *exact}:
        # Each subject is rounded once, however often it is corrected.
        roundings = sum((subject.project_id, subject.kind == Kind.CREDIT) == key for subject in subjects)
        assert abs(cents[key] - exact[key]) <= Fraction(roundings, 2)


@pytest.mark.parametrize("seed", range(3))
def test_statements_add_up_whatever_arrives_late(lab, site_clock, settings, seed):
    settings.TELEMETRY_DAYS = 20
    site_clock.set("2026-07-20T12:00Z")
    price("1.337")
    price("2.719", model="H100", weight="2.5")
    use("birch", START, 3)
    draw, issued = random.Random(seed), {}
    possible = events(lab, draw)
    for _ in range(5):
        for event in draw.sample(possible, len(possible)):
            with suppress(Refused):  # Such as a price for a quarter that is closed.
                event()
            site_clock.advance(draw.randrange(130 * HOUR))
        check(issued)
        if (month := next_to_issue() or Month.containing(START)).end_s <= clock.now_s():
            issued[month] = issue(str(month))
    check(issued)
    assert sum(any(line.is_correction for line in statement.lines) for statement in issued.values()) >= 2
