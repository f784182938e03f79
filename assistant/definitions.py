"""Which questions ask for a meaning or a rule. In an answer, `{Word}` stands for that entry of the glossary."""

import re
from collections.abc import Iterator

from assistant.glossary import entries

_HOURS = "{Card-hour} {GPU-hour}"
# Terms that never ask for figures when they stand alone, in each of their forms.
TERMS = {
    r"no[ _]matching[ _]spec|fits nowhere": "{Fits nowhere}",
    r"higher[ _]priority": "{Cards in use}",
    r"head[ _]of[ _]line( blocking)?": "{Behind another job}",
    r"fragment(ation|ed)|deployable": "{Fragmentation}",
    r"repack(ing)?": "{Repack}",
    r"(unfunded|borrow(ing)?)( (run|job))?": "{Unfunded}",
    r"(protect(ed|ion)|min(imum)? runtime|funded)( (run|job))?": "{Funded}",
    r"preempt(ion|ed)": "{Preemption}",
    r"topology": "{Split across domains}",
    r"reservation|backfill(ing)?": "{Reservation}",
    r"quota": "{Budget or cap}",
    r"dependency": "{Waits for another job}",
    r"(fast|debug) lane|debug job|(interactive )?session": "{Fast lane}",
    r"(weighted )?(gpu|card) hour|weight": _HOURS,
    r"budget": "{Budget}",
    r"cordon(ed)?|degraded( card)?": "{Degraded}",
    r"fair ?share|priority|scheduling|queue order": "{Fairshare}",
    r"pace( (of|above|over|below|under) [\d.]+)?": "{Pace}",
    r"owed|delivered|delivery|impact": "{Owed} {Delivered} {Impact}",
    r"(verdict )?(did not ask|asked for little|asked and did not get|starved|somewhat behind|served)": "{Verdict}",
    r"occupancy": "{Occupancy}",
    r"availability": "{Availability}",
    r"utilization": "{Utilization}",
    r"idle( (rate|card|card hour))?": "{Idle}",
    r"cost cent(er|re)": "{Cost centre}",
    r"unassigned": "{Unassigned}",
    r"portfolio": "{Portfolio}",
    r"(observe|advise|enforce)( mode)?": "{Mode}",
}
# Questions about the rules, whose words would otherwise ask for figures.
RULES = {
    r"(why|when) (do|does|would|can) (a )?jobs? (get|be) preempted|what happens (if|when) (my|a) job (is|gets) "
    r"preempted|how does preemption work": "{Preemption}",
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
    r"protected|safe)": "{Unfunded}",
    r"(do|does|can|will|is|are) (a |my |our )?funded (job|run)s? (get |be |ever )*(preempted|killed|stopped|protected|"
    r"safe)": "{Funded}",
    r"(do|does) (an )?unfunded (job|run)s? (use|count against|count towards?|come out of) (the |our |my )?budget":
    "{Unfunded}",
    r"what happens to (my |our |the )?(running |waiting )?jobs? (when|if|once) (the|our|my|a) budget (is spent|runs "
    r"out|is gone)": "A run keeps its protection, and after that goes on unfunded. New jobs start unfunded, on spare "
    "cards, or wait, as the project has chosen.",
    r"(do|does|is|are) (an )?unfunded (job|run)s? (free|charged|billed|cost (anything|money))": "{Unfunded} The site "
    "chooses whether its statements bill it.",
    r"when (can|may|does|is) (an? |my |our )?funded (job|run) (get |be )?(preempted|stopped|killed)": "{Funded}",
    r"(do|am|are|will) (i|we) (still |be |get )*(pay|charged|billed) for (gpus|cards) (that )?(my job|a job|i|we) "
    r"(holds? but )?(do|does) not use": _HOURS,
    r"(do|am|are|will) (i|we) (be |get )?(pay|charged|billed) (while|when) (my|a|our) job (waits|is (waiting|queued|"
    r"pending))": "No. A job pays only for the cards that it holds, and a waiting job holds none.",
    r"((are|is) (a |my )?(job|run)s? refunded|do (i|we|jobs) get (a refund|refunded)) (when|if) (a |the )?(card|gpu|"
    r"node|hardware) (fails|crashes|dies|breaks)": "A run that hardware killed is refunded, up to the length of its "
    "protection.",
    r"what happens (to|with) (idle jobs|an idle job|(a )?jobs? that leaves? (their|its) (cards|gpus) idle)": "The "
    "owner of an idle job is warned. Where reclaiming is turned on, the job is then ended.",
    r"what counts as (an )?idle( card| gpu)?": "{Idle}",
    r"(who|which job) (goes|runs) first|how (is|are) (the )?(queue|jobs) (ordered|prioritized|scheduled)|how does "
    r"(the )?(queue|scheduler) work": "{Fairshare}",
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
    if rules := [answer.format_map(entries()) for form, answer in RULES.items() if re.fullmatch(form, _bare(text))]:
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
    answer = next((text for form, text in TERMS.items() if re.fullmatch(f"(an? )?({form})s?", term)), "")
    return answer.format_map(entries())
