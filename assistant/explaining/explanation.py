"""Everything that can be said of one waiting job. The page, the API, `why` and the chat all draw on this.

Its reasons and place are the last decision's, and its start is from the stored futures. Checks and remedies take a
copy of the cluster, so on a large one they are there only on request.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Q
from django.urls import reverse

from assistant.answer import ITEM, Link, job_link
from assistant.asker import Asker
from assistant.explaining.rationing import tried_for
from assistant.explaining.remedies import chance_text, remedy_text
from common import clock
from common.errors import Conflict
from common.templatetags.figures import hours, span, when
from engine.advice.changes import Change
from engine.advice.estimates import StartEstimate
from engine.advice.job_statistics import ENOUGH
from engine.advice.reasons import NATURES, Nature, Verdict
from engine.reasons import LABELS, Reason, ReasonCode
from engine.repacking.steering import CLEARING, MOVING
from engine.units import CARD, MINUTE_S
from scheduler_bridge.control.futures import refresh_futures
from scheduler_bridge.models import Futures, Job
from scheduler_bridge.repacks.models import OPEN, Repack, Status
from scheduler_bridge.repacks.wording import summary, visible_jobs, visible_moves
from scheduler_bridge.state.reason_wording import reason_text, scheduler_text
from scheduler_bridge.state.start_wording import start_text
from scheduler_bridge.state.starts import is_held_back, reading_s, starts_of

NAMED_AHEAD = 3
DATED_FROM_S = 15 * MINUTE_S  # An estimate that is older than this says so.
KINDS = {Nature.POLICY: "policy", Nature.PHYSICS: "physics", Nature.JOB: "the job itself"}
CHECKS = {
    None: "",
    Verdict.ENOUGH: "Without this, it would start now.",
    Verdict.JOINT: "Without only this, it would still wait.",
    Verdict.MINOR: "This is true, but is not what keeps it waiting.",
}
NO_NODES = Reason(code=ReasonCode.SCHEDULER, text="Its cluster's nodes are not known, so no reason can be worked out.")
TOO_NEW = Reason(code=ReasonCode.SCHEDULER, text="It is new, and its reason will be known within minutes.")


class NotWaiting(Conflict):
    code = "not_waiting"


def open_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Without balances, as not everyone who may see a job may see those."""
    return {name: value for name, value in facts.items() if not name.endswith("balance")}


class WordedReason(NamedTuple):
    code: ReasonCode
    text: str
    facts: Mapping[str, Any]
    verdict: Verdict | None = None  # None until it has been checked.

    @property
    def label(self) -> str:
        return LABELS[self.code]

    @property
    def nature(self) -> Nature:
        return NATURES[self.code]

    @property
    def kind(self) -> str:
        return KINDS[self.nature]

    @property
    def is_starting(self) -> bool:
        return "can_start" in self.facts or "expected_start_s" in self.facts

    @property
    def check(self) -> str:
        if self.code == ReasonCode.NO_MATCHING_SPEC:
            return "Waiting will not help."
        return "" if self.is_starting else CHECKS[self.verdict]


class Explanation:
    def __init__(self, asker: Asker, job: Job, *, remedies: bool = False) -> None:
        """With `remedies` it may take seconds, or raise TooManyTrials."""
        if job.state != "waiting":
            raise NotWaiting(f"{job} is not waiting.")
        self.asker, self.job, self.cluster = asker, job, job.cluster
        self.now_s, self.knows_nodes = reading_s(job.cluster), job.cluster.nodes.present().exists()
        if asker.on_server:
            refresh_futures(self.cluster)
            job.refresh_from_db(fields=["place", "would_be_funded", "reasons", "expected_start_s"])
        self.place = job.place
        self.tried = None if self._beyond_trying else tried_for(asker, job, asked=remedies)
        self._own_trial = self.tried if self.tried and self.tried.job_key == job.pk else None

    @cached_property
    def _beyond_trying(self) -> Reason | None:
        if not self.knows_nodes:
            return NO_NODES
        running = self.cluster.repacks.filter(status=Status.RUNNING).first()
        if running and running.job_id == self.job.pk and running.gave_up_s is None:
            return CLEARING
        if running and running.stages.get(self.job.job_id) in ("stopping", "stopped"):
            return MOVING
        return None

    @cached_property
    def reasons(self) -> list[WordedReason]:
        """The deciding one first."""
        if reason := self._beyond_trying:
            return [WordedReason(reason.code, reason.text, {})]
        if self._own_trial:
            checked = self._own_trial.reasons
            found = [WordedReason(c.reason.code, reason_text(c.reason), c.reason.facts, c.verdict) for c in checked]
        else:
            stored = self.job.reasons or [{"code": TOO_NEW.code, "text": TOO_NEW.text}]
            found = [WordedReason(ReasonCode(r["code"]), r["text"], r.get("facts", {})) for r in stored]
        return [self._for_the_asker(reason) for reason in found]

    def _for_the_asker(self, reason: WordedReason) -> WordedReason:
        text, balance = reason.text, reason.facts.get("balance")
        if balance is not None and self.asker.tree().filter(pk=self.job.project_id).exists():
            text += f" Its balance is {hours(balance // CARD)} GPU-hours."
        return reason._replace(text=text, facts=open_facts(reason.facts))

    @property
    def settled(self) -> bool:
        """Whether there is nothing to check or to advise."""
        return bool(self._beyond_trying) or self.reasons[0].is_starting

    @cached_property
    def ahead(self) -> list[Job]:
        """The nearest that stand before it for the same cards, of those that the asker may see."""
        job = self.job
        if not (self.place and any(reason.facts.get("rivals_ahead") for reason in self.reasons)):
            return []
        jobs = self.asker.jobs().filter(cluster=self.cluster, state="waiting", partition=job.partition)
        if job.model_names:
            jobs = jobs.filter(Q(model_names=job.model_names) | Q(model_names=""))
        return list(jobs.filter(place__lt=self.place).order_by("-place")[:NAMED_AHEAD])[::-1]

    @property
    def diagnosis(self) -> str:
        """Whether more hardware, or more budget, is the cure. Only checked reasons can tell."""
        blocking = {reason.nature for reason in self.reasons if reason.verdict != Verdict.MINOR}
        if self.settled or not self._own_trial or len(blocking) > 1:
            return ""
        if self.reasons[0].code == ReasonCode.QUOTA and len(self.reasons) == 1:
            return "A budget or a cap is the limit: more hardware would not start it."
        return "Hardware is the limit: more budget would not start it." if blocking == {Nature.PHYSICS} else ""

    @property
    def scheduler_says(self) -> str:
        """The scheduler's own reason, unless it is among the reasons already."""
        said = self.job.needed.scheduler_reason
        is_told = any(f'"{said}"' in reason.text for reason in self.reasons)
        return scheduler_text(said) if said and not is_told else ""

    @cached_property
    def estimate(self) -> StartEstimate | None:
        first = self.reasons[0]
        if first.is_starting:
            at_s = max(self.now_s, first.facts.get("expected_start_s", 0))
            return StartEstimate(self.now_s, at_s, at_s, at_s)
        return None if self.settled else starts_of([self.job]).get(self.job.pk)

    @cached_property
    def start(self) -> str:
        if self.settled:
            return "It should start within minutes." if self.knows_nodes else "Its start cannot be estimated."
        if is_held_back(self.job) or self.reasons[0].code == ReasonCode.NO_MATCHING_SPEC:
            return "No start can be estimated: it cannot start until that changes."
        text = "Its likely start is being worked out, which takes a few minutes."
        text = start_text(self.estimate, self.now_s) if self.estimate else text
        if self.job.expected_start_s and self.cluster.is_enforced:
            text += f" If no cards come free sooner, nodes are reserved for it from {when(self.job.expected_start_s)}."
        return text

    @property
    def remedies(self) -> dict[str, Change]:
        """By their wording, as are `chances`."""
        tried = self.tried
        return {remedy_text(remedy, tried.as_of_s): remedy.change for remedy in tried.remedies} if tried else {}

    @property
    def chances(self) -> dict[str, Change]:
        return {chance_text(chance, self.now_s): chance.change for chance in self.tried.chances} if self.tried else {}

    @cached_property
    def repack(self) -> Repack | None:
        """The one that is open for it, or else a draft."""
        return self.job.repacks.filter(status__in=OPEN).first() or (self._own_trial.repack if self._own_trial else None)

    @property
    def repack_text(self) -> str:
        if (repack := self.repack) is None:
            return ""
        lead = f"{repack} is {repack.status} for it." if repack.pk else "A repack would start it, if an admin approves."
        return f"{lead} {summary(repack, visible_moves(repack, visible_jobs(repack, self.asker.user)))}"

    @property
    def repack_link(self) -> Link:
        label = str(self.repack) if self.repack and self.repack.pk else "See the repack, and propose it"
        return Link(label, reverse("repack-for-job", args=[self.job.pk]))

    @cached_property
    def caveats(self) -> list[str]:
        cluster, found = self.cluster, []
        if abs(clock.now_s() - self.now_s) > cluster.max_age_s:
            found.append(f"This is {cluster} as it was at {when(self.now_s)}, and times count from then.")
        if not cluster.is_enforced:
            found.append("gpufolio does not enforce its contract here, so the scheduler may decide otherwise.")
        if self.estimate and not self.settled and (futures := Futures.objects.filter(cluster=cluster).first()):
            if self.job.last_s > (futures.as_of_s or 0):
                found.append("It came after the last estimates, so its start is that of any new job of its size.")
            if self.now_s - (futures.as_of_s or 0) > DATED_FROM_S:
                found.append(f"The estimate dates from {when(futures.as_of_s)}.")
            if futures.finished_jobs < ENOUGH:
                found.append("Few finished jobs are on record, so the estimate assumes typical run times.")
        return found

    @property
    def links(self) -> list[Link]:
        why = Link("Reasons and remedies in full", reverse("why", args=[self.job.pk]))
        queue = Link(f"The queue of {self.cluster}", f"{self.cluster.get_absolute_url()}#queue")
        return [why, job_link(self.job), queue, *([self.repack_link] if self.repack else [])]

    def reason_lines(self) -> list[str]:
        first, *others = self.reasons
        waited = f"was submitted {span(self.now_s - self.job.submit_s)} ago."
        ahead = ", ".join(job.job_id for job in self.ahead)
        lines = [
            f"{self.job} waits on {self.cluster}. {first.text}",
            f"{first.check} {self.diagnosis}".strip(),
            "Also:" if others else "",
            *(f"{ITEM}{reason.text} {reason.check}".strip() for reason in others),
            self.scheduler_says,
            f"It is number {self.place:,} in line, and {waited}" if self.place else f"It {waited}",
            ahead and f"Nearest ahead of it, among the jobs that you can see: {ahead}.",
        ]
        return [line for line in lines if line]

    def remedy_lines(self) -> list[str]:
        lines = []
        for heading, items in (("What would help:", self.remedies), ("What might help:", self.chances)):
            lines += [heading, *(ITEM + item for item in items)] if items else []
        return [*lines, self.repack_text] if self.repack else lines

    def lines(self) -> list[str]:
        untried = [] if self.tried or self.settled else ["To learn what would help, ask again with --remedies."]
        return [*self.reason_lines(), self.start, *self.remedy_lines(), *untried, *self.caveats]
