"""No sequence of changes creates or loses time. The expected figures come from a plain count kept beside them."""

from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.db import transaction
from django.db.models import Sum
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from budgets import ledger, refunds
from budgets.accounts import assign_account
from budgets.balances import balances
from budgets.charges import accrue
from budgets.models import DailyUsage, Entry, Line, TreeNode
from budgets.pricing import set_rate
from budgets.rollup import rebuild_usage
from budgets.tree import move_node
from common import clock
from engine.units import CARD
from tabular import BadFile
from tests.builders import HOUR, Q4, job_row, load_budgets, load_jobs, seconds
from upkeep.audit import find_faults

PROJECTS = ["alder", "birch"]
NODES = [*PROJECTS, "Vision", "Speech", "Lab"]
START, NOW = seconds("2026-11-05T00:00Z") // HOUR, seconds("2026-11-10T12:00Z") // HOUR
projects, nodes = st.sampled_from(PROJECTS), st.sampled_from(NODES)
accounts, amounts = st.sampled_from([*PROJECTS, "stray"]), st.integers(1, 1_200)
days = st.dates(date(2026, 11, 4), date(2026, 11, 12))


def moment(hour):
    return datetime.fromtimestamp(hour * HOUR, UTC)


def node(name):
    return TreeNode.objects.get(name=name)


class Books(RuleBasedStateMachine):
    """Everything here is in whole hours, and usage is counted one hour at a time."""

    def __init__(self, site_clock, reached):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.clock, self.reached, self.now = site_clock, reached, NOW
        site_clock.now_s = NOW * HOUR
        self.held = Counter(dict.fromkeys(PROJECTS, 1000))
        self.base = dict(self.held)
        self.supplied = 2000
        self.parents = {"alder": "Vision", "birch": "Speech", "Vision": "Lab", "Speech": "Lab", "Lab": None}
        self.owners = {name: {Q4.start_s // HOUR: name} for name in PROJECTS}
        self.weights = {date.min: 1}
        self.jobs = []

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def lineage(self, name):
        return [name, *self.lineage(self.parents[name])] if name else []

    def count(self):
        """Card-hours by project and day, and weighted hours by project."""
        raw, used = Counter(), Counter()
        for account, gpus, start, end in self.jobs:
            owners = self.owners.get(account, {0: "Unassigned"})
            for hour in range(start, end or self.now):
                project = owners[max((since for since in owners if since <= hour), default=min(owners))]
                day = moment(hour).date()
                raw[project, day] += gpus
                used[project] += gpus * self.weights[max(since for since in self.weights if since <= day)]
        return raw, used

    def move(self, change, giver, taker, hours, **arguments):
        arguments |= {"actor": None, "quarter": Q4, "reason": "Why"}
        arguments.setdefault("gpu_seconds", hours * HOUR)
        if giver and hours > self.held[giver] - self.count()[1][giver]:
            with pytest.raises(ledger.InsufficientBudget):
                change(**arguments)
            self.reached["refused"] += 1
            return
        arguments["key"] = f"key {Entry.objects.count()}"
        assert change(**arguments) == change(**arguments)  # A retry.
        self.held[giver] -= hours
        self.held[taker] += hours
        self.supplied += hours * ((giver is None) - (taker is None))
        self.reached[change.__name__] += 1

    @rule(target_name=nodes, hours=amounts, levels_up=st.integers(1, 3))
    def grant(self, target_name, hours, levels_up):
        giver = [*self.lineage(target_name), None, None, None][levels_up]
        self.move(ledger.grant, giver, target_name, hours, source=giver and node(giver), target=node(target_name))

    @rule(pair=st.permutations([*PROJECTS, "Vision"]), hours=amounts)
    def transfer(self, pair, hours):
        self.move(ledger.transfer, pair[0], pair[1], hours, source=node(pair[0]), target=node(pair[1]))

    @rule(name=nodes, hours=amounts)
    def take_back(self, name, hours):
        self.move(ledger.adjust, name, None, hours, node=node(name), gpu_seconds=-hours * HOUR)

    @rule(name=projects, hours=amounts)
    def refund(self, name, hours):
        self.move(refunds.refund, None, name, hours, project=node(name))

    @rule(name=projects, hours=st.integers(0, 2_000))
    def import_budget(self, name, hours):
        row, change = f"{node(name).path},2026Q4,{hours}", hours - self.base[name]
        if self.held[name] + change < 0:
            with pytest.raises(BadFile, match="passed on"):
                load_budgets(row)
        else:
            load_budgets(row)
            self.base[name] = hours
            self.held[name] += change
            self.supplied += change

    @rule(account=accounts, gpus=st.integers(1, 8), start=st.integers(START, NOW - 1), hours=st.integers(0, 60))
    def import_jobs(self, account, gpus, start, hours):
        """Each export repeats the earlier jobs. One of no hours is still running."""
        self.jobs.append((account, gpus, start, min(start + hours, self.now) if hours else None))
        load_jobs(
            *(
                job_row(number, account, gpus, moment(start).isoformat(), moment(end).isoformat() if end else "")
                for number, (account, gpus, start, end) in enumerate(self.jobs)
            )
        )

    @rule(account=accounts, name=projects, day=days)
    def reassign(self, account, name, day):
        assign_account(actor=None, account=account, project=node(name), since=day)
        since, owners = clock.midnight_s(day) // HOUR, self.owners.get(account, {})
        first = {0: owners[min(owners)] if owners else name}
        self.owners[account] = first | {hour: owner for hour, owner in owners.items() if hour < since} | {since: name}

    @rule(day=days, weight=st.integers(1, 3))
    def change_rate(self, day, weight):
        set_rate(actor=None, model="unknown", since=day, weight=Decimal(weight))
        self.weights[day] = weight

    @rule(name=projects, parent=st.sampled_from(["Vision", "Speech", "Lab"]))
    def move_project(self, name, parent):
        move_node(actor=None, node=node(name), parent=node(parent))
        self.parents[name] = parent

    @rule(hours=st.integers(1, 30))
    def wait(self, hours):
        self.now += hours
        self.clock.advance(hours * HOUR)

    @invariant()
    def the_books_agree(self):
        accrue()
        raw, used = self.count()
        assert not Line.objects.values("entry").annotate(total=Sum("gpu_seconds")).exclude(total=0).exists()
        found = {balance.node.name: balance for balance in balances(Q4).values()}
        assert found["Lab"].budget == self.supplied * HOUR
        for name in NODES:
            subtree = [below for below in NODES if name in self.lineage(below)]
            assert found[name].held == self.held[name] * HOUR >= 0
            assert found[name].budget == sum(self.held[below] for below in subtree) * HOUR
            assert found[name].used == sum(used[below] for below in subtree) * HOUR

        rollup = DailyUsage.objects.values_list("project__name", "day", "account", "part_seconds", "charged_ms")
        kept, summed = sorted(rollup.all()), Counter()
        for project, day, _, part_seconds, _ in kept:
            summed[project, day] += part_seconds / (CARD * HOUR)
        assert summed == raw
        assert not find_faults()["Summaries equal the daily usage"]
        before_rebuild = transaction.savepoint()  # Undone, so that errors in the kept rollup can pile up.
        rebuild_usage()
        assert sorted(rollup.all()) == kept
        transaction.savepoint_rollback(before_rebuild)


def test_no_sequence_of_changes_creates_or_loses_time(lab, site_clock):
    reached = Counter()
    quick = settings(
        max_examples=16,
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Books(site_clock, reached), settings=quick)
    assert reached.keys() == {"grant", "transfer", "adjust", "refund", "refused"}
