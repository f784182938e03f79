from collections import Counter
from dataclasses import replace
from datetime import date
from decimal import Decimal
from random import Random

import pytest
from django.core.management import call_command
from django.db import transaction

from background.leases import Lease
from background.models import LeaseRecord
from budgets.accounts import assign_account
from budgets.models import Capacity, GpuModel
from budgets.pricing import set_rate
from budgets.quarters import Quarter
from common import clock
from common.errors import Conflict
from dashboards.operations.exports import as_json
from dashboards.operations.figures import activity, waits
from dashboards.operations.figures.capacity import capacity_of
from dashboards.operations.figures.costs import token_bills, total_bill
from dashboards.operations.figures.impact import impact_so_far
from dashboards.operations.figures.slicing import splits
from dashboards.operations.pages import build_view
from dashboards.operations.scope import Scope
from dashboards.summaries import audit, keeping
from dashboards.summaries.keeping import summarize
from dashboards.summaries.models import Summary
from dashboards.summaries.owed import OwedDays, recorded_delivery
from engine.units import CARD, DAY_S, HOUR_S
from scheduler_bridge.backends.base import Reading
from scheduler_bridge.clusters import ensure_cluster
from scheduler_bridge.control.recording import record
from scheduler_bridge.forgetting import forget_jobs
from scheduler_bridge.models import Cluster, Job, Run
from scheduler_bridge.records import Holding, JobRecord, JobState, Needs, NodeRecord
from scheduler_bridge.store.jobs import store_jobs
from scheduler_bridge.store.nodes import store_nodes
from scheduler_bridge.telemetry.history import run_spans, split_by_hour
from scheduler_bridge.telemetry.rollups import Rollup
from tests.builders import load_budgets, load_jobs, load_nodes, seconds, signed_in
from tests.dashboards.operations.reference import Reference
from tests.dashboards.operations.support import JOB_COLUMNS, View, ran, require_that_the_drill_down_adds_up

NODES = [NodeRecord(name=f"n{n}", gpus=4, model=model) for n, model in enumerate(("H100", "H100", "A100"))]
FIRST_S, LIVE_S = seconds("2026-09-24T03:20Z"), seconds("2026-10-03T10:00Z")  # Over a quarter's end.


class Story:
    """Random changes to two clusters, through the functions that files, the loop and people call."""

    def __init__(self, seed, lab, site_clock):
        self.draw, self.lab, self.clock = Random(seed), lab, site_clock
        self.files, self.live = ensure_cluster("files"), ensure_cluster("live")
        self.count, self.filed, self.active, self.nodes = 0, [], [], NODES
        site_clock.advance(LIVE_S - clock.now_s())
        load_budgets("Lab/Vision/alder,2026Q3,300", "Lab/Speech/birch,2026Q3,5000")
        for cluster in (self.files, self.live):
            store_nodes(cluster, NODES, FIRST_S)
            store_jobs(cluster, [self.ended() for _ in range(8)])

    def submitted(self, at_s):
        draw, self.count = self.draw, self.count + 1
        node = draw.choice(NODES)
        return JobRecord(
            job_id=str(self.count),
            account=draw.choice(("alder", "birch", "stray")),
            user=draw.choice(("member", "u2", "")),
            job_class=draw.choice(("", "training")),
            holdings=(Holding(node.model, draw.choice((CARD // 2, CARD, 2 * CARD, 4 * CARD))),),
            nodes=(node.name,),
            state=JobState.WAITING,
            submit_s=at_s,
        )

    def ended(self):
        job = self.submitted(self.draw.randrange(FIRST_S, LIVE_S - 6 * DAY_S))
        start_s = job.submit_s + self.draw.choice((0, 999, 30 * HOUR_S))
        end_s = start_s + self.draw.randrange(1, self.draw.choice((9 * HOUR_S, 3 * DAY_S)))
        if self.draw.random() < 0.2:
            return replace(job, state=JobState.CANCELLED, end_s=end_s)
        return replace(job, state=JobState.COMPLETED, start_s=start_s, end_s=end_s)

    def import_file(self):
        longer = [replace(job, end_s=job.end_s + 9 * HOUR_S) for job in self.filed[:1]]
        moved = [replace(job, nodes=("n1",)) for job in self.filed[1:] if job.nodes == ("n0",)]
        self.filed = [self.ended() for _ in range(3)]
        store_jobs(self.files, [*longer, *moved, *self.filed])

    def read_scheduler(self):
        before_s = clock.now_s()
        self.clock.advance(self.draw.randrange(HOUR_S, 30 * HOUR_S))
        now_s, jobs = clock.now_s(), []
        for job in [*self.active, *(self.submitted(self.draw.randrange(before_s, now_s)) for _ in range(3))]:
            fate, at_s = self.draw.randrange(7), self.draw.randrange(max(before_s, job.submit_s), now_s) + 1
            if job.state == JobState.RUNNING:
                job = replace(job, seen_until_s=now_s)
                job = replace(job, state=JobState.COMPLETED, end_s=at_s, seen_until_s=None) if fate in (1, 2) else job
            elif fate in (1, 2):
                job = replace(job, state=JobState.RUNNING, start_s=at_s, seen_until_s=now_s)
            elif fate == 3:
                job = replace(job, state=JobState.CANCELLED, end_s=at_s)
            else:
                job = replace(job, needs=Needs(held=fate == 4, copies=1 + (fate == 5)))
            jobs += [job] if fate else []  # The rest vanish.
        self.active = [job for job in jobs if job.end_s is None]
        record(self.live, Reading(at_s=now_s, nodes=NODES, jobs=jobs))

    def report_nodes_late(self):
        node = replace(self.draw.choice(NODES), state=self.draw.choice(("up", "down")), degraded_cards=(0,))
        store_nodes(self.files, [node], FIRST_S + self.count * 2 * HOUR_S)

    def measure(self):
        runs = Run.objects.filter(job__cluster=self.live).order_by("start_s", "job__job_id")
        rollup = Rollup(self.live)
        for span in self.draw.sample(run_spans(runs, 0, clock.now_s()), 2):
            for hour_s, length_s in list(split_by_hour(span.start_s, span.end_s))[-5:]:
                idle = self.draw.randrange(held := span.parts * length_s)
                rollup.add_activity(hour_s, span.run_id, span.model_id, held - idle, idle, held // 3)
                key = rollup.day_of(hour_s), "base", "serving", False, span.run_id, span.model_id, None
                rollup.tokens[key].update(input=idle, held=held)
        with transaction.atomic():
            rollup.save()

    def change_a_rate(self):
        weight, price = (Decimal(self.draw.randrange(1, 4)) for _ in range(2))
        since = date(2026, 9, self.draw.randrange(25, 31))
        cluster = ("", self.live.name, self.files.name)[since.day % 3]
        set_rate(actor=None, model="H100", cluster=cluster, since=since, weight=weight, price=price, as_typed=True)

    def change_a_budget(self):
        load_budgets(f"Lab/Vision/alder,2026Q4,{self.draw.randrange(20, 2000)}")

    def assign(self):
        assign_account(actor=None, account="stray", project=self.draw.choice((self.lab.alder, self.lab.birch)))

    def scopes(self):
        yield Scope(self.lab.operator, "overview", {"period": "30d"})
        yield Scope(self.lab.member, "overview", {"cluster": "live", "model": "H100"})
        days = {"from": f"2026-09-{self.draw.randrange(26, 30)}", "to": self.draw.choice(("2026-09-29", "2026-10-02"))}
        yield Scope(self.lab.owner, "overview", {"project": "Lab/Vision"} | days)


def require_the_same_figures(scope):
    reference, capacity = Reference(scope), capacity_of(scope)
    by_hour, cost = reference.capacity()
    assert +capacity.total == sum(by_hour.values(), Counter()) != {}
    assert {part: capacity.cost[part] for part in cost} == pytest.approx(cost)
    edges_s = [scope.period.covered[0], *list(capacity.by_stretch)[1:], scope.period.covered[1]]
    assert impact_so_far(scope, edges_s) == pytest.approx(reference.impact(edges_s))
    for by in ("project", "user", "spec"):
        assert getattr(activity, f"use_by_{by}")(scope) == reference.use(by)
    bill = reference.bill()
    assert total_bill(scope) == pytest.approx(tuple(bill[name] for name in total_bill(scope)._fields))
    tokens = {key: pytest.approx((b.input, b.cost, b.coverage)) for key, b in token_bills(scope).items()}
    assert tokens == reference.tokens()
    assert waits.waits_by_class(waits.waits_in(scope)) == reference.waits()
    for cluster in scope.clusters:
        for split in splits(scope, cluster):
            assert split[3:] == pytest.approx(reference.demand(cluster, split.model_id), abs=1e-6)


@pytest.mark.parametrize(("seed", "zone"), [(1, "UTC"), (2, "Australia/Adelaide")])  # Its clocks move on 4 October.
def test_summaries_follow_every_change_and_equal_a_walk_over_the_records(
    lab, site_clock, settings, monkeypatch, seed, zone
):
    settings.TIME_ZONE = zone
    monkeypatch.setattr(audit, "REMADE_DAYS", 100)
    story = Story(seed, lab, site_clock)
    story.read_scheduler()
    changes = [story.report_nodes_late, story.change_a_rate, story.change_a_budget, story.assign]
    changes += [story.import_file, story.measure] * 2 + [story.read_scheduler] * 4
    story.draw.shuffle(changes)
    for number, change in enumerate(changes, 1):
        summarize()
        change()
        if number % 4 == 0:
            summarize()
            for scope in story.scopes():
                require_the_same_figures(scope)
                require_that_the_drill_down_adds_up(scope)
    assert list(audit.drifted_summaries()) == []
    assert Summary.objects.filter(days=4).exists()


@pytest.fixture
def week(lab):
    load_nodes("n1,8,H100")
    load_jobs(ran(1, "alder", 2, "2026-11-03T00:00Z", "2026-11-09T12:00Z"), header=JOB_COLUMNS)
    return lab


def shown(user, view):
    return as_json(build_view(user, view, {})[1], 10)


def test_a_view_says_what_it_lacks_until_the_days_are_summed_up(week, site_clock):
    assert "lack new records of 7 days" in shown(week.operator, "cost")["notes"][0]
    keeping.keep_up()
    site_clock.advance(HOUR_S)
    load_jobs(ran(2, "birch", 1, "2026-11-05T01:00Z", "2026-11-05T02:00Z"), header=JOB_COLUMNS)
    before = shown(week.operator, "cost")
    assert "lack new records of 1 day" in before["notes"][0]
    assert (before["figures"][0]["value"], before["as_of"]) == (312, "2026-11-10T12:00:00+00:00")
    assert signed_in(week.operator).get("/operations/cost/?csv=statement").status_code == 409
    assert summarize() == 1
    after = shown(week.operator, "cost")
    assert (after["figures"][0]["value"], after["as_of"]) == (313, "2026-11-10T13:00:00+00:00")
    assert "lack" not in str(after["notes"])


def test_a_job_that_runs_on_spoils_only_the_latest_day(lab, site_clock):
    cluster, start_s = ensure_cluster("main"), clock.now_s() - 5 * DAY_S
    same = {"account": "alder", "holdings": (Holding("H100", CARD),), "submit_s": start_s}
    for due in (6, 1):
        running = JobRecord(job_id="1", state=JobState.RUNNING, start_s=start_s, seen_until_s=clock.now_s(), **same)
        jobs = [running, JobRecord(job_id="2", state=JobState.WAITING, **same)]
        record(cluster, Reading(at_s=clock.now_s(), nodes=NODES, jobs=jobs))
        assert (summarize(), summarize()) == (due, 0)
        site_clock.advance(60)


@pytest.mark.parametrize("period", ["", "30d"])
def test_impact_is_read_from_stored_days_and_follows_the_ledger_at_once(week, monkeypatch, period):
    load_jobs(
        ran(2, "birch", 8, "2026-11-09T12:00Z", "2026-11-09T13:00Z", submit="2026-11-09T00:00Z"), header=JOB_COLUMNS
    )
    summarize()
    with monkeypatch.context() as patch:
        patch.delattr(OwedDays, "work_out")
        assert View(week.operator, "overview", period=period).figures["Impact"] == pytest.approx(320 / 364, abs=1e-6)
    load_budgets("Lab/Speech/birch,2026Q4,3000")
    assert shown(week.operator, "overview")["figures"][2]["value"] == pytest.approx(320 / 390, abs=1e-6)


def test_stored_days_serve_a_later_quarter_whichever_cards_changed_last(week, monkeypatch):
    load_jobs(ran(2, "birch", 8, "2026-09-28T12:00Z", "2026-09-28T13:00Z"), header=JOB_COLUMNS)
    for name, day in (("X1", "08-01"), ("X2", "08-02"), ("X1", "09-30")):
        model, _ = GpuModel.objects.get_or_create(name=name, key=name.lower())
        since_s = seconds(f"2026-{day}T00:00Z")
        Capacity.objects.create(cluster="side", model=model, since_s=since_s, installed_parts=CARD, healthy_parts=CARD)
    summarize()
    monkeypatch.delattr(OwedDays, "work_out")
    assert recorded_delivery(Quarter.current().start_s, Quarter.current().end_s).projects


def test_a_change_that_comes_while_its_day_is_being_made_is_not_lost(week, monkeypatch):
    def overtaken(calendar, day):
        sheets = make(calendar, day)
        load_jobs(ran(2, "birch", 1, "2026-11-09T01:00Z", "2026-11-09T02:00Z"), header=JOB_COLUMNS)
        return sheets

    make = keeping.sheets_of
    with monkeypatch.context() as patch:
        patch.setattr(keeping, "sheets_of", overtaken)
        summarize()
    assert View(week.operator, "cost").figures["Card-hours"] == 313


def test_one_process_at_a_time_sums_up(week):
    Lease("summaries", "the summaries", 600).take()
    with pytest.raises(Conflict, match="Another process"):
        summarize()
    LeaseRecord.objects.update(until_s=1)
    assert summarize() == 7


def test_forgotten_jobs_leave_no_summary(week):
    summarize()
    forget_jobs(actor=None, cluster=Cluster.objects.get())
    assert View(week.operator, "cost").figures["Card-hours"] == 0
    assert not Summary.objects.exists()


def test_the_audit_finds_a_change_that_left_no_note(week):
    summarize()
    Job.objects.update(project=week.birch)
    assert "main on 2026-11-09 differs from the records in its users" in " ".join(audit.drifted_summaries())
    call_command("summarize", again=True)
    assert list(audit.drifted_summaries()) == []
