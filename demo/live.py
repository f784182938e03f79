"""Keeps the demo's clusters running, faster than real time, under the same control loop as a real one."""

from dashboards.summaries.forecast_basis import keep_basis
from dashboards.summaries.keeping import summarize
from demo.clock import LabClock
from demo.telemetry import collect_lab
from demo.workload import Workload
from engine.units import MINUTE_S
from scheduler_bridge.backends.simulated.world import open_world
from scheduler_bridge.control.loop import cycle_unattended
from scheduler_bridge.models import Cluster

STEP_EVERY_S = 2
LAB_STEP_S = 4 * MINUTE_S
DAYS_A_STEP = 12  # The past is summed up while the lab runs, to keep the start quick.


class LiveLab:
    def __init__(self, lab_clock: LabClock, workload: Workload) -> None:
        self.clock, self.workload = lab_clock, workload
        self.arrival_s = lab_clock.now_s

    def step(self) -> None:
        arrivals = self.workload.between(self.clock.now_s, self.clock.now_s + LAB_STEP_S)
        self.clock.now_s += LAB_STEP_S
        for cluster in Cluster.objects.filter(backend="simulated"):
            if jobs := [values for name, values in arrivals if name == cluster.name]:
                with open_world(cluster) as world:
                    for values in jobs:
                        world.add(**values)
            cycle_unattended(cluster.pk)
        collect_lab(self.arrival_s, self.clock.now_s)
        summarize(most_days=DAYS_A_STEP)
        keep_basis()
