"""The loop, a replay, the cockpit and the report give one answer.

Everything happens on the hour and the loop runs each hour, so its count is exact once the cluster is idle again.
"""

from datetime import date
from random import Random

import pytest

from budgets.ledger import grant, spare_gpu_seconds, transfer
from budgets.refunds import refund
from budgets.tree import configure_node, move_node
from dashboards.summaries.keeping import summarize
from scheduler_bridge.backends.simulated import world
from scheduler_bridge.control.cycle import run_cycle
from tests.agreement.answers import by_a_replay, by_the_cockpit, by_the_loop, by_the_report, close_to
from tests.builders import HOUR, Q4, load_budgets, node
from tests.dashboards.operations.support import View
from tests.scheduler_bridge.control.simulated import inside, simulated_cluster, submit

FIGURES = ("budget", "owed", "delivered")
WINDOWS = [(date(2026, 12, first), date(2026, 12, last)) for first, last in ((1, 10), (30, 30), (31, 31))]


class History:
    def __init__(self, seed, lab, **policy):
        self.draw, self.portfolios = Random(seed), [lab.vision, lab.speech]
        names = ("Lab/Vision/alder", "Lab/Speech/birch", "Lab/Vision/cedar")
        load_budgets(*(f"{path},2026Q4,{self.draw.choice((40, 300, 3000))}" for path in names))
        self.projects = [node(path) for path in names]
        self.cluster = simulated_cluster(nodes=2, policy=policy)

    def submit(self):
        name, gpus = self.draw.choice(self.projects).name, self.draw.choice((1, 2, 4))
        submit(self.cluster, name, gpus=gpus, hours=self.draw.randint(1, 5))

    def burst(self):
        target, window = self.draw.choice(self.projects + self.portfolios), self.draw.choice(WINDOWS)
        grant(source=None, target=target, window=window, **self._terms(40))

    def refund(self):
        refund(project=self.draw.choice(self.projects), **self._terms(30))

    def transfer(self):
        source, target = sorted(self.draw.sample(self.projects, 2), key=lambda p: -spare_gpu_seconds(p, Q4))
        transfer(source=source, target=target, **self._terms(spare_gpu_seconds(source, Q4) // HOUR // 2))

    def cap(self):
        capped = self.draw.choice(self.projects + self.portfolios)
        configure_node(actor=None, node=capped, limits=(self.draw.choice((4, 6)), []))

    def move(self):
        cedar = self.projects[-1]
        move_node(actor=None, node=cedar, parent=next(p for p in self.portfolios if p.pk != cedar.parent_id))

    def _terms(self, most_hours):
        return {"actor": None, "quarter": Q4, "gpu_seconds": self.draw.randint(1, most_hours) * HOUR, "reason": "Test"}

    def run(self, site_clock, changes):
        changes = [*changes, *[self.burst, self.refund, self.transfer] * 2, *[self.submit] * 14]
        self.draw.shuffle(changes)
        run_cycle(self.cluster)
        site_clock.advance(HOUR)
        submit(self.cluster, "alder", gpus=1, hours=1)
        while changes or inside(self.cluster).jobs:
            for change in changes[:2]:
                change()
            del changes[:2]
            run_cycle(self.cluster)
            if self.draw.random() < 0.2:  # What is stored meanwhile must follow all later changes.
                summarize()
            site_clock.advance(HOUR)
        run_cycle(self.cluster)


def require_one_answer(lab):
    loop = by_the_loop(*FIGURES)
    assert by_the_report(*FIGURES) == close_to(loop)  # Partly from the records, as the summaries lag.
    assert by_the_cockpit(*FIGURES) == close_to(loop)
    assert by_the_report(*FIGURES) == close_to(loop)
    pairs = [(loop[path, "owed"], loop[path, "delivered"]) for path, name in loop if name == "owed"]
    assert any(0 < owed != delivered for owed, delivered in pairs)
    impact = sum(map(min, pairs)) / sum(owed for owed, _ in pairs)
    assert View(lab.operator, "overview", to="2026-12-31").figures["Impact"] == pytest.approx(impact, abs=1e-4)
    return loop


@pytest.mark.parametrize("seed", range(3))
def test_caps_bursts_refunds_and_transfers(lab, site_clock, seed):
    """Without preemptions, as a replay takes a job's recorded restarts for work and then adds its own."""
    site_clock.set("2026-12-30T16:00Z")
    history = History(seed, lab, max_preemptions=0)
    for change in (history.cap, history.move, history.cap, history.burst):
        change()
    history.run(site_clock, [])
    loop = require_one_answer(lab)
    site_clock.set("2027-01-01T00:00Z")
    assert by_a_replay(*FIGURES) == close_to(loop)


@pytest.mark.parametrize("seed", range(100, 102))
def test_preemptions_and_caps_and_projects_that_move_while_jobs_run(lab, site_clock, monkeypatch, seed):
    """A replay has no part in this, as it takes the tree and the caps as they are today."""
    site_clock.set("2026-12-30T16:00Z")
    monkeypatch.setattr(world, "RESTART_COST_S", HOUR)
    history = History(seed, lab, grace_s=HOUR)
    submit(history.cluster, "stray", gpus=16, hours=6)  # It has no project, so it yields to the others.
    history.run(site_clock, [history.cap, history.move] * 3)
    require_one_answer(lab)
    assert history.cluster.changes.filter(kind="preempt").exists()
