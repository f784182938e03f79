"""The simulator, started from a snapshot in place of an empty cluster."""

from collections import deque
from collections.abc import Iterable
from heapq import heappush

from engine.earmarks import ORDINARY, Fund, in_paying_order, named_models
from engine.policy import Policy
from engine.scheduling.loading import load
from engine.shares import ShareMeter
from engine.simulation.book import Charges
from engine.simulation.books import Books
from engine.simulation.replay import Outcome
from engine.simulation.scenario import Scenario, TraceJob
from engine.simulation.simulator import Simulator
from engine.snapshot import Snapshot
from engine.tree import TreeNode

USAGE_STEPS = 28  # A snapshot tells only the sum of recent usage, so it leaves the window evenly, in this many steps.


class Resumed(Simulator):
    """`traces` has each job of the snapshot, with the time that it has left. Grants and health stay as they are."""

    def __init__(self, snapshot: Snapshot, policy: Policy, traces: Iterable[TraceJob]) -> None:
        scenario = Scenario(
            nodes=snapshot.nodes,
            jobs=(),
            tree=snapshot.tree,
            grants=(),
            until_s=snapshot.now_s,
            exemptions=snapshot.exemptions,
            enforce_limits=True,
            approve_serving=False,
        )
        super().__init__(scenario, policy)
        self.traces = {trace.job.id: trace for trace in traces}
        self.books = _SnapshotBooks(scenario, policy.usage_window_s, snapshot.now_s)
        self.base, self.state = snapshot, load(snapshot, policy)
        for job_id, holder in self.state.running.items():
            self._begin_run(holder)
            if holder.deadline_s is not None:
                self.progress[job_id].fate = Outcome.PREEMPTED
                self._set_alarm(holder.deadline_s, job_id)
        for job_id in self.state.waiting:
            if (gives_up_at_s := self.traces[job_id].gives_up_at_s) is not None:
                heappush(self.patience, (gives_up_at_s, job_id))

    def expect(self, traces: Iterable[TraceJob]) -> None:
        """Add jobs that are still to be submitted."""
        for trace in traces:
            self.traces[trace.job.id] = trace
            self.arrivals.append(trace.job)
        self.arrivals.sort(key=lambda job: job.submit_s, reverse=True)


class _SnapshotBooks(Books):
    """Opens with the amounts of a snapshot's tree."""

    def __init__(self, scenario: Scenario, usage_window_s: int, now_s: int) -> None:
        super().__init__(scenario, usage_window_s, now_s)
        steps = range(USAGE_STEPS)
        self.review_times = deque(now_s - usage_window_s + usage_window_s * step // USAGE_STEPS for step in steps)
        for node in (TreeNode(id=""), *scenario.tree):
            book = self.by_id[node.id]
            earmarked = {Fund(earmark.models): earmark.balance for earmark in node.earmarks}
            funds = earmarked | {ORDINARY: node.balance - sum(earmarked.values())}
            book.open({fund: funds[fund] for fund in in_paying_order(funds)})
            book.meter = ShareMeter.of(node)
            usages: list[tuple[Charges, int]] = [(book, node.recent_usage)]
            if itemized := self.itemized.get(node.id):
                used = {model: totals.recent_usage for model, totals in node.by_model.items()}
                usages += [(charges, used.get(model, 0)) for model, charges in itemized.by_model.items()]
            for charges, usage in usages:
                charges.charged = charges.recent_usage = usage
                charges.history = deque(usage * step // USAGE_STEPS for step in steps)

    def tree_at(self, now_s: int) -> tuple[TreeNode, ...]:
        named = named_models(self.scenario.tree)
        return tuple(self.by_id[node.id].described(node, named) for node in self.scenario.tree)
