"""The portal's own words. No figure stands here, since each is a cluster's own setting."""

import re
from collections.abc import Iterator

_HOURS = (
    "A card-hour is one card held for an hour. Budgets are in GPU-hours, which are card-hours weighted by each model's "
    "rate. A job pays for what it holds, busy or not."
)
_FUNDED = (
    "A funded run is charged to its project's budget, and is protected from preemption for its declared minimum "
    "runtime. After that it runs on until a better claim needs the cards."
)
_UNFUNDED = (
    "An unfunded run takes nothing from the budget, uses only the cards that funded work leaves, and can be preempted "
    "at once. A project that borrows goes on unfunded when its budget is spent."
)
GLOSSARY = {
    r"no[ _]matching[ _]spec": "no_matching_spec means that the job would not fit even if the cluster were empty and "
    "healthy.",
    r"higher[ _]priority": "higher_priority means that the cards are held by protected runs, or go to jobs with a "
    "better claim.",
    r"head[ _]of[ _]line( blocking)?": "head_of_line means that the job fits on free cards, but may not pass a job "
    "ahead of it.",
    r"fragment(ation|ed)|deployable": "Fragmentation is having enough free cards, in the wrong shapes. Deployable "
    "cards "
    "are those that copies of a spec could take right now.",
    r"repack(ing)?": "A repack moves running jobs to gather scattered free cards. An admin must approve it, and the "
    "work "
    "lost is refunded.",
    r"(unfunded|borrow(ing)?)( (run|job))?": _UNFUNDED,
    r"(protect(ed|ion)|min(imum)? runtime|funded)( (run|job))?": _FUNDED,
    r"preempt(ion|ed)": "Preemption takes unfunded runs first, then runs past their protection from projects further "
    "over "
    "their share, and only if the waiting job then starts. The run gets a grace time to checkpoint, and is requeued.",
    r"topology": "topology means that the job would fit now but for its need to stay in one rack or switch domain.",
    r"reservation|backfill(ing)?": "The first job in line gets a reservation, so that large jobs do not starve. "
    "Others may "
    "backfill on its nodes if they are out of the way in time. A project may also ask for a reservation of cards.",
    r"quota": "quota means that a spent budget or a cap forbids the job. It is policy, so more hardware would not "
    "help.",
    r"dependency": "dependency means that the job waits for another job.",
    r"(fast|debug) lane|debug job|(interactive )?session": "The fast lane lets a small, short debug job or an "
    "interactive session go ahead of the queue, one at a time for each user.",
    r"(weighted )?(gpu|card) hour|weight": _HOURS,
    r"budget": "A budget is the GPU-hours that a project may spend in a quarter. It also sets the project's share of "
    "the cards.",
    r"cordon(ed)?|degraded( card)?": "A degraded card has failed a health check. It is cordoned: it takes no new work "
    "until it is healthy again.",
    r"fair ?share|priority|scheduling|queue order": "The project that has lately used least of its budget's share goes "
    "first. A job's priority orders it only inside its own project.",
    r"pace( (of|above|over|below|under) [\d.]+)?": "Pace is use so far ÷ what an even burn of the budget would have "
    "used. Above 1, the budget runs out early.",
    r"owed|delivered|delivery|impact": "Owed is the GPU time that a project's share entitled it to while its jobs "
    "asked "
    "for cards. Delivered is what it got. The cockpit calls delivered ÷ owed impact.",
    r"(verdict )?(did not ask|asked and did not get|starved|somewhat behind|served)": "Delivery's verdict says why a "
    "budget went unused. "
    "A project that asked and did not get had jobs waiting, and got far less than it was owed. One that did not ask "
    "had too few jobs "
    "for its budget. One that is somewhat behind got a little less than it was owed, and otherwise it was served.",
    r"occupancy": "Occupancy is the share of healthy card-hours that jobs held.",
    r"availability": "Availability is the share of installed card-hours that were healthy.",
    r"utilization": "Utilization is the mean activity of held cards, while telemetry measured them.",
    r"idle( (rate|card|card hour))?": "A held card is idle while its activity is below the cluster's idle level. The "
    "idle rate is "
    "the share of measured time that it was. A card that no job holds is free.",
    r"cost cent(er|re)": "A cost centre is who pays for a project's use on a statement. A project inherits its "
    "portfolio's, unless it has its own.",
    r"unassigned": "Unassigned takes the usage of accounts that map to no project. No budget pays for it.",
    r"portfolio": "A portfolio is a branch of the budget tree. It holds projects or other portfolios, and hands time "
    "down to them.",
    r"(observe|advise|enforce)( mode)?": "Under observe, gpufolio only reads a cluster. Under advise, it shows the "
    "changes that "
    "it would make. Under enforce, it makes and records them.",
}  # fmt: skip
# Questions about the rules, whose words would otherwise ask for figures.
RULES = {
    r"(why|when) (do|does|would|can) (a )?jobs? (get|be) preempted|what happens (if|when) (my|a) job (is|gets) "
    r"preempted|how does preemption work": GLOSSARY["preempt(ion|ed)"],
    r"(do|does|are|is|am|will) (i |we )?(get |be |still )*(charged for |pay for )?(an )?idle "
    r"(gpus?|cards?|time|jobs?)( still)?"
    r"( charged| billed| cost (money|anything|us|budget)| count( against (the|our|my) budget)?)?": _HOURS,
    r"(do|does|will|can) (\w+ )?(unused|leftover|unspent|remaining) (budget|(gpu )?hours|time) "
    r"(expire|lapse|(carry|roll) over)( to (the )?next quarter)?|"
    r"what happens to (\w+ )?(unused|leftover|unspent) (budget|(gpu )?hours|time)( at the end "
    r"of the quarter)?": "Unused time lapses at the quarter's end, unless some is carried over when the quarter is "
    "closed.",
    r"how (do|can) i (cancel|kill|stop|resubmit|requeue) (a|my) job|how to (cancel|kill) a job": "Jobs are changed "
    "with the scheduler's own commands, such as scancel or kubectl delete. The portal does not change them for you.",
    r"can (i|we) (still )?(run|submit)( jobs)? (after|when|once|if) (the|our|my) budget (is spent|runs out|is "
    r"gone)": "That is the project's choice: "
    "its jobs either go on unfunded, on spare cards, or wait. Ask what happens when your budget runs out.",
    r"how is the (run out date|forecast) (calculated|computed|worked out)": "The forecast carries a project's recent "
    "daily use "
    "forward. The run-out date is the day on which that reaches zero, and the range is its 80% band.",
    r"how (is|are) (the |a |my |our )?(job 's |job |gpu )?(costs?|usage|charges?|jobs?) (calculated|computed|charged|"
    r"counted|worked out)": f"{_HOURS} Its cost in money is its card-hours times each model's price.",
    r"(do|does|can|will|is|are) (an |my |our )?unfunded (job|run)s? (get |be |ever )*(preempted|killed|stopped|"
    r"protected|safe)": _UNFUNDED,
    r"(do|does|can|will|is|are) (a |my |our )?funded (job|run)s? (get |be |ever )*(preempted|killed|stopped|protected|"
    r"safe)": _FUNDED,
    r"(do|does) (an )?unfunded (job|run)s? (use|count against|count towards?|come out of) (the |our |my )?budget":
    _UNFUNDED,
    r"what happens to (my |our |the )?(running |waiting )?jobs? (when|if|once) (the|our|my|a) budget (is spent|runs "
    r"out|is gone)": "A run keeps its protection, and after that goes on unfunded. New jobs start unfunded, on spare "
    "cards, or wait, as the project has chosen.",
    r"(do|does|is|are) (an )?unfunded (job|run)s? (free|charged|billed|cost (anything|money))": f"{_UNFUNDED} The site "
    "chooses whether its statements bill it.",
    r"when (can|may|does|is) (an? |my |our )?funded (job|run) (get |be )?(preempted|stopped|killed)": _FUNDED,
    r"(do|am|are|will) (i|we) (still |be |get )*(pay|charged|billed) for (gpus|cards) (that )?(my job|a job|i|we) "
    r"(holds? but )?(do|does) not use": _HOURS,
    r"(do|am|are|will) (i|we) (be |get )?(pay|charged|billed) (while|when) (my|a|our) job (waits|is (waiting|queued|"
    r"pending))": "No. A job pays only for the cards that it holds, and a waiting job holds none.",
    r"((are|is) (a |my )?(job|run)s? refunded|do (i|we|jobs) get (a refund|refunded)) (when|if) (a |the )?(card|gpu|"
    r"node|hardware) (fails|crashes|dies|breaks)": "A run that hardware killed is refunded, up to the length of its "
    "protection.",
    r"what happens (to|with) (idle jobs|an idle job|(a )?jobs? that leaves? (their|its) (cards|gpus) idle)": "The "
    "owner of an idle job is warned. Where reclaiming is turned on, the job is then ended.",
    r"what counts as (an )?idle( card| gpu)?": GLOSSARY["idle( (rate|card|card hour))?"],
    r"(who|which job) (goes|runs) first|how (is|are) (the )?(queue|jobs) (ordered|prioritized|scheduled)|how does "
    r"(the )?(queue|scheduler) work": GLOSSARY["fair ?share|priority|scheduling|queue order"],
}  # fmt: skip
_ASKING = (
    r"(?:what (?:is|are)|define|explain|meaning of|definition of|what is meant by|what do you mean by) (?:exactly "
    r")?(.+?)",
    r"what (?:does|do|is) (?:it mean (?:when|if|that) (?:a|my) job is |the (?:reason|term|word) |the )?(.+?)"
    r"(?: column| figure| reason| number)? mean",
    r"what does it mean (?:when|if|that) (?:a|my) (?:job|card|node) is (.+?)",
    r"how (?:does|do) (?:the )?(.+?) work",
    r"what does (?:the )?(.+?) do",
    r"how (?:is|are) (?:the )?(.+?) (?:calculated|computed|defined|measured)",
    r"(?:what is the )?difference between (.+?)",
    r"what is the (fast lane|debug lane)",
    r"(.+? vs .+?)",
)


def terms_in(text: str) -> list[str]:
    """The definitions, if the question asks for these and for nothing else."""
    if rules := [answer for form, answer in RULES.items() if re.fullmatch(form, _bare(text))]:
        return rules
    for terms in terms_asked(text):
        if all(found := [definition_of(term) for term in terms]):
            return list(dict.fromkeys(found))
    return []


def terms_asked(text: str) -> Iterator[list[str]]:
    """Each way to read the question as one for the meaning of some terms."""
    for match in filter(None, (re.fullmatch(form, _bare(text)) for form in _ASKING)):
        yield [match[1]]
        yield re.split(" and | vs | or ", match[1])


def _bare(text: str) -> str:
    text = re.sub(
        r"^((hi|hey|hello|please|sorry|quick question|(can|could) you|tell me) )+"
        r"|( (please|here|exactly|thanks|to me|for me))+$",
        "",
        text,
    )
    return re.sub(r"^(?:explain )?what (.+) (?:is|means)$", r"what is \1", text).replace("what exactly", "what")


def definition_of(term: str) -> str:
    return next((text for form, text in GLOSSARY.items() if re.fullmatch(f"(an? )?({form})s?", term)), "")
