"""The portal's side of a test on a real scheduler."""

from lab_base.daemons import wait_for

from budgets.ledger import grant
from budgets.quarters import Quarter
from scheduler_bridge.control import switches
from scheduler_bridge.control.cycle import run_cycle
from scheduler_bridge.models import ControlState
from tests.builders import load_budgets, node


class LabBench:
    """A subclass names the accounts `alder` and `birch`, and sets `cluster` when it connects."""

    cluster = None

    def fund(self, alder, birch):
        quarter = Quarter.current()
        load_budgets(f"Lab/{self.alder},{quarter},{alder}", f"Lab/{self.birch},{quarter},{birch}")

    def fund_models(self, account, **gpu_hours):
        target, quarter = self.project(account), Quarter.current()
        for model, hours in gpu_hours.items():
            grant(
                actor=None,
                source=None,
                target=target,
                quarter=quarter,
                gpu_seconds=hours * 3600,
                reason="Test",
                models=[model],
            )

    def project(self, account):
        return node(f"Lab/{account}")

    def set_mode(self, mode):
        switches.set_mode(actor=None, cluster=self.cluster, mode=mode)

    def cycle(self):
        report = run_cycle(self.cluster)
        assert not report.problem
        return report

    def cycle_until(self, condition, what):
        return wait_for(lambda: self.cycle() and condition(), what)

    def rule(self, name):
        return next(rule for rule in ControlState.objects.get(cluster=self.cluster).rules if rule["rule"] == name)
