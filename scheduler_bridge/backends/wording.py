"""Engine actions as changes, in words."""

import json
from dataclasses import asdict

from engine.actions import Action, Cause, Cordon, End, Preempt, SetFunding, Start, Uncordon
from scheduler_bridge.backends.base import Change

# None names another job or project, since a job's owner reads these too.
CAUSES = {
    Cause.IN_ORDER: "It was next in line.",
    Cause.LANE: "Debug jobs and interactive sessions have a fast lane.",
    Cause.EXEMPTION: "An approved exception has first claim on the cards.",
    Cause.RESERVATION: "The cards were reserved for the first job in line.",
    Cause.PROMISE: "The runs that were preempted for it have left.",
    Cause.BACKFILL: "It fits in without delaying the job that the cards are kept for.",
    Cause.SPARE_CARDS: "Funded work left these cards free.",
    Cause.REPACK: "An admin approved a repack, which moves jobs to gather free cards and refunds the work lost.",
    Cause.PLANNED: "It was its project's turn, and look-ahead scheduling had it start now.",
    Cause.LENT: "The cards are lent to it, without charge, until serving or the fast lane needs them.",
    Cause.UNFUNDED: "It ran unfunded, and a funded job needed the cards.",
    Cause.OVER_SHARE: "Its protection had ended, and a project further below its share needed the cards.",
    Cause.LOWER_PRIORITY: "A job with a higher priority needed the cards.",
    Cause.FORBIDDEN_POOL: "It started in a pool that its project may not use.",
    Cause.SICK: "The hardware is sick.",
    Cause.BUDGET_SPENT: "Its project's budget is spent, and its protection has ended.",
    Cause.BUDGET_AVAILABLE: "Its project has budget for it.",
    Cause.IDLE: "It left its cards idle.",
    Cause.OVERLONG: "It ran past the fast lane's time limit.",
    Cause.RECOVERED: "The hardware is healthy again.",
}


def cause_text(cause: str) -> str:
    return next((text for known, text in CAUSES.items() if known == cause), cause)


def change_for(action: Action) -> Change:
    return Change(
        kind=action.kind,
        text=_text(action),
        reason=cause_text(action.cause),
        job_id=getattr(action, "job_id", ""),
        group=f"for {action.for_job_id}" if isinstance(action, Preempt) and action.for_job_id else "",
        data=json.loads(json.dumps(asdict(action))),
    )


def _text(action: Action) -> str:
    match action:
        case Start():
            nodes = ", ".join(spot.node_id for spot in action.spots)
            return f"Start job {action.job_id} on {nodes}, {'funded' if action.funded else 'unfunded'}"
        case Preempt():
            return f"Preempt job {action.job_id}" + (f" for job {action.for_job_id}" if action.for_job_id else "")
        case SetFunding():
            return f"Go on with job {action.job_id} {'funded' if action.funded else 'unfunded'}"
        case End():
            return f"End job {action.job_id}"
        case Cordon(whole_node=True):
            return f"Cordon {action.node_id}"
        case Cordon():
            return f"Cordon card {', '.join(map(str, action.cards))} of {action.node_id}"
        case Uncordon():
            return f"Lift the cordon on {action.node_id}"
