"""Why jobs waited on a cluster as it really lay. No cycle is run, since what it would have started did not start."""

from dataclasses import dataclass, replace

from engine.policy import Policy
from engine.reasons import Reason, ReasonCode
from engine.scheduling import wording
from engine.scheduling.entries import Entry
from engine.scheduling.explain import Explainer
from engine.scheduling.loading import load
from engine.scheduling.order import queue_order
from engine.snapshot import Snapshot


@dataclass(frozen=True, slots=True, kw_only=True)
class Explained:
    job_id: str
    reasons: tuple[Reason, ...]  # The deciding one first. Empty where the job fitted, and nothing was in its way.
    behind: str | None = None  # The job at the head of the line that held it up.


def explain_queue(snapshot: Snapshot, policy: Policy, *, by_policy: bool) -> list[Explained]:
    """First in line first. Unless the cluster went `by_policy`, the line is in order of submission."""
    state = load(snapshot, policy)
    line = queue_order(state) if by_policy else sorted(state.waiting.values(), key=lambda entry: entry.job.submit_s)
    explainer = Explainer(state, line)
    heads: dict[int, Entry] = {}  # The first job that did not fit, for each set of machines that jobs could use.
    found = []
    for jobs_ahead, entry in enumerate(line):
        reasons = [_in_hindsight(reason) for reason in explainer.obstacles(entry)]
        is_capped = any(reason.code == ReasonCode.QUOTA for reason in reasons)
        if is_capped and not by_policy:  # A lack of cards is certain, but the scheduler may have known of no quota.
            reasons.sort(key=lambda reason: reason.code == ReasonCode.QUOTA)
        head = None
        if reasons:
            if entry.ready and not (is_capped and reasons[0].code == ReasonCode.QUOTA):
                heads.setdefault(entry.shape.mask, entry)
        elif head := next((first for mask, first in heads.items() if mask & entry.shape.mask), None):
            text = "It fits, but is in line behind a job that does not."
            reasons = [Reason(code=ReasonCode.HEAD_OF_LINE, text=text, facts={"jobs_ahead": jobs_ahead})]
        found.append(Explained(job_id=entry.job.id, reasons=tuple(reasons), behind=head.job.id if head else None))
    return found


def _in_hindsight(reason: Reason) -> Reason:
    """With no cycle run, nothing is known of protections or claims: only that the cards were taken."""
    if reason.code != ReasonCode.HIGHER_PRIORITY:
        return reason
    facts = {name: reason.facts[name] for name in ("cards", "model", "free_cards", "jobs_ahead")}
    return replace(reason, text=wording.too_few(facts), facts=facts)
