"""Completes the engine's reasons with what it cannot know: the site's time zone, and what a scheduler's codes mean."""

import re

from common.templatetags.figures import when
from engine.reasons import Reason, ReasonCode
from engine.scheduling import wording
from scheduler_bridge.models import Job

_TIMES = {
    "protection_ends_s": "The first protection ends at {}.",
    "reserved_from_s": "That job is due to start at {}.",
    "expected_start_s": "The runs on them have until {} to leave.",
}
_SLURM_CODES = {  # The first that matches the start of the code.
    "Resources": "It waits for free resources",
    "Priority": "Jobs with a higher priority go first",
    "BeginTime": "Its earliest start time has not come",
    "DependencyNeverSatisfied": "A job that it depends on did not end as required",
    "Dependency": "It waits for another job",
    "JobHeld": "It is on hold",
    "JobArrayTaskLimit": "Its array already runs as many tasks as it may",
    "Licenses": "It waits for a licence",
    "ReqNodeNotAvail": "A node that it needs is down, drained or reserved",
    "Reservation": "It waits for a reservation",
    "Partition(Down|Inactive)": "Its partition is closed",
    "Partition": "It asks for more than its partition allows",
    "BadConstraints": "No node meets its constraints",
    "Invalid(Account|QOS)|(Account|QOS)NotAllowed": "Its account or QOS is not allowed here",
    "QOS": "A limit of its QOS holds it back",
    "Assoc|Max.*PerAccount": "A limit on its account or user holds it back",
}


def reason_text(reason: Reason) -> str:
    if reason.code == ReasonCode.SCHEDULER and "reason" in reason.facts:
        return scheduler_text(str(reason.facts["reason"]))
    for name, sentence in _TIMES.items():
        if at_s := reason.facts.get(name):
            return f"{reason.text} {sentence.format(when(int(at_s)))}"
    return reason.text


def brief_reason(job: Job) -> str:
    """For a table. Where too few cards are free, it keeps to what matters most."""
    if not job.reasons:
        return ""
    text, facts = job.reasons[0]["text"], job.reasons[0].get("facts", {})
    if "rivals_ahead" not in facts:
        return text
    if facts.get("percent_of_share", 0) > 100:
        cause = wording.standing(facts["percent_of_share"])
    elif facts["protection_ends_s"]:
        held = f"{facts['protected_cards']:,} of {facts['healthy_cards']:,} cards"
        cause = f"Protected runs hold {held}, the first until {when(facts['protection_ends_s'])}."
    else:
        cause = wording.too_few(facts)
    return f"{cause} {facts['rivals_ahead']:,} ahead for these cards." if facts["rivals_ahead"] else cause


def scheduler_text(said: str) -> str:
    """Its own words stay beside ours, as people meet them in `squeue`."""
    meaning = next((words for code, words in _SLURM_CODES.items() if re.match(code, said)), "")
    return f'{meaning}: the scheduler says "{said}".' if meaning else f'The scheduler says "{said}".'
