"""What a job's page and the API say of it."""

from functools import cached_property

from django.db.models import Max, Sum

from common import clock
from common.errors import Refused
from scheduler_bridge.models import Job, Node, Run
from scheduler_bridge.records import JobState
from scheduler_bridge.telemetry.models import RunDay, RunSeries
from scheduler_bridge.web.job_report.cards import MIB_IN_GIB, RunCards


class JobReport:
    """Its totals cover all of the job's runs. Its cards are those of one."""

    def __init__(self, job: Job, run_key: str = "") -> None:
        from scheduler_bridge.telemetry.job_totals import totals_of  # It loads pandas.

        self.job, self.runs = job, list(job.runs.order_by("-start_s"))
        self.totals = totals_of(job)
        peaks_mib = dict(RunSeries.objects.filter(run__job=job).values_list("run").annotate(Max("peak_mib")))
        self.peak_gib = max((mib / MIB_IN_GIB for mib in peaks_mib.values() if mib is not None), default=None)
        self.charted_runs = [run for run in self.runs if run.pk in peaks_mib]
        self.run = self._named(run_key) if run_key else self._most_telling()
        self.cards = RunCards.of(self.run) if self.run else None

    def _named(self, key: str) -> Run:
        for run in self.runs:
            if str(run.pk) == key:
                return run
        raise Refused(f"Job {self.job.job_id} has no such run.", field="run")

    def _most_telling(self) -> Run | None:
        """The one that goes on, or else the one that left most idle, or else the longest."""
        days = RunDay.objects.filter(run__job=self.job).values_list("run")
        sizes = {key: size for key, *size in days.annotate(Sum("idle"), Sum("busy"))}
        return max(self.charted_runs, key=lambda run: (run.end_s is None, sizes.get(run.pk, [])), default=None)

    @property
    def wait_s(self) -> int:
        """Until its first run."""
        if self.runs:
            return self.runs[-1].start_s - self.job.submit_s
        return (clock.now_s() if self.job.state == JobState.WAITING else self.job.last_s) - self.job.submit_s

    @cached_property
    def card_gib(self) -> int | None:
        """The memory of each of the run's cards, where they are whole and known to be alike."""
        nodes = Node.objects.filter(cluster=self.job.cluster_id, name__in=self.run.node_names if self.run else [])
        sizes = {None if node.mix else card_gib_of(node) for node in nodes.select_related("model")}
        return sizes.pop() if len(sizes) == 1 and self.cards and self.cards.are_whole else None


def card_gib_of(node: Node) -> int | None:
    return node.memory_per_card_gib or node.model.memory_gib
