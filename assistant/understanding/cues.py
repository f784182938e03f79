"""The wordings that speak for each intent, with their weights.

The text has been through `words`, and names in it stand as JOB, PROJECT, CLUSTER, NODE, MODEL and SPEC.
"""

from assistant.understanding.intents import Intent

A_JOB = r"(JOB|jobs?|my (\S+ ){0,2}(run|training|experiment|task|session|sweep|submission|stuff|work)|mine)"
_IT = rf"({A_JOB}|it|that one|this one)"
CARDS = r"(gpus?|cards?|nodes?|machines?|servers?|hardware|capacity|clusters?|racks?|MODEL|NODE|CLUSTER)"
MONEY = (
    r"(budgets?|allocations?|quota|credits?|hours|funds?|funding|balance|money|allowance|grant|"
    r"(gpu|compute) time|our (time|compute))"
)
_WHY = r"(why|how come|reasons?|explain|cause[sd]?|what gives)"
_WHEN = (
    r"(when|what (time|day|date)|how (much )?(long|longer|soon)|how many (more )?(hours|days|"
    r"weeks|minutes) (until|till|before))"
)
_WAITS = r"(wait(s|ing|ed)?|pending|queued|stuck|blocked|stalled|delayed|on hold|held|in (the )?(queue|line)|hanging)"
_STARTS = (
    r"(start(s|ed|ing)?|begins?|launch\w*|run(s|ning)?|schedul(e|ed|ing)|kick(s|ed)? off|going|go|"
    r"moving|placed|dispatched|picked up|land|through|get(s|ting)? (its |my |the |some |any |"
    r"a )?(gpus?|cards|nodes?|resources|turn|slot))"
)
_SPENDS = (
    r"(spen[dt]\w*|us(e|es|ed|ing)|burn\w*|consum\w*|charged?|billed|eat\w*|ate|drain\w*|chew\w*|"
    r"hog\w*|blew|blow\w*|cost\w*)"
)
_POLITE = r"(^|\b(please|just|now|then|and|can you|could you|would you|will you|(want|need|like) you to|go ahead and) )"
_ALTERS = (
    r"(cancel|scancel|kill|delete|remove|terminate|approve|reject|accept|transfer|move|grant|"
    r"raise|increase|double|bump|boost|"
    r"prioriti[sz]e|preempt|evict|kick|drain|undrain|cordon|uncordon|restart|reboot|reset|resubmit|requeue|submit|set|"
    r"change|release|hold|pause|resume|start|launch|stop|add|extend|top up|refund|repack|defrag\w*|apply|execute|"
    r"put|push|force|mark|shrink|resize|reduce|lower|switch|reserve|create|allocate|assign|disable|shut|fix|free up)"
)
_TERMS = (
    r"(fragmentation|repack\w*|preempt\w*|protect\w*|unfunded|funded|fair ?-?share|topology|reservation|quota|"
    r"higher[ _]priority|no[ _]matching[ _]spec|dependency|backfill\w*|(debug|fast) lane|min\w* runtime|gpu hours?|"
    r"card hours?|deployable|borrow\w*|cordon\w*|degraded|grace (time|period))"
)


def _all(*parts: str) -> str:
    """Each part, anywhere and in any order."""
    return "^" + "".join(rf"(?=.*\b(?:{part})\b)" for part in parts)


def any_of(part: str) -> str:
    return rf"\b(?:{part})\b"


CUES: dict[Intent, list[tuple[int, str]]] = {
    Intent.CHANGE: [
        (
            12,
            (
                rf"^(?!.*\b(how|why|when|should|would it|what|which|"
                rf"if)\b.*\b{_ALTERS}\b).*?{_POLITE}{_ALTERS}\b(?! (time|date|estimate|eta|up|options?|plan|"
                rf"proposal|suggestions?|for|on|or)\b)(?= \w)"
            ),
        ),
        (
            12,
            (
                rf"{_POLITE}give (me|us|PROJECT|JOB|my \w+) (\S+ ){{0,2}}(more|extra|\d+|top|higher|highest|"
                rf"admin)\b(?! (details?|info\w*))"
            ),
        ),
        (
            12,
            (
                rf"{_POLITE}(make (me|JOB|my job|it) (an? )?(admin|operator|first|top)|do it\b|go ahead\b|"
                rf"run (the|a|that) repack)"
            ),
        ),
        (-12, r"^(start|launch) (of|JOB$)"),
    ],
    Intent.DEFINE: [
        (12, rf"\bwhat (is|are) (a |an |the )?{_TERMS}( (runs?|jobs?|time|work))?( exactly| here| anyway)?$"),
        (12, _all(r"means?|meaning|define|definition|difference between|stands? for", _TERMS)),
        (
            12,
            (
                rf"\bhow (does|do|is|are) (the |a )?({_TERMS}|queue|order|priority|scheduling|"
                rf"budgets?)( \w+)? (work|decided|calculated)\b"
            ),
        ),
        (12, rf"^(explain|tell me about) (the )?{_TERMS}$"),
        (-12, any_of("JOB")),
    ],
    Intent.STOPPED: [
        (
            11,
            any_of(
                r"preempt(ed|ion|ions)?|evict(ed|ion)|kicked (out|from)|(got|was|get|been) kicked|booted|"
                r"bumped|requeued|interrupted|terminated|killed|sigterm|yanked|thrown off"
            ),
        ),
        (
            11,
            _all(
                _IT,
                (
                    r"stopped|restart(ed)?|die|died|dead|crash\w*|cancell?ed|fail|failed|vanish\w*|disappear\w*|"
                    r"cut (off|short)|los[te] (its|my|the) \w+|back (in|into|to) (the )?(queue|pending|waiting)"
                ),
            ),
        ),
        (11, rf"\b(why|what|who|how come) .*\b(did|made|caused) .*{_IT}\b.*\b(stop|end)\b"),
        (7, r"\b(who|what) (took|stole|kicked|displaced|replaced) (my|our|its|JOB)\b"),
        (4, _all("what happened", _IT)),
        (4, _all(_IT, "was running|were running")),
        (4, any_of("refund(ed)?")),
        (-11, any_of(r"(start|run|resume|restart) again|when will")),
    ],
    Intent.RUNS_OUT: [
        (8, _all("afford", f"{MONEY}|PROJECT|we")),
        (-8, _all("JOB", _WAITS)),
        (
            8,
            any_of(
                r"(runs?|running|ran) (\S+ )?(out|dry|low)|exhaust\w*|deplet\w*|runway|burn ?-?(rate|down)|"
                r"overspend\w*|overshoot\w*|(hit|reach)\w* (zero|0)|go broke|dr(y|ies) up"
            ),
        ),
        (
            8,
            _all(
                rf"{MONEY}|PROJECT|we",
                (
                    r"(will|going to|does|can|long) (\S+ ){0,4}(last|hold out)(?! (week|month|quarter|night|\d))|"
                    r"lasts|forecast\w*|projected|projection|on (track|pace|course)|make it (to|through|until|"
                    r"till)|(current|this|that) (rate|pace)|too (fast|quickly)|over budget"
                ),
            ),
        ),
        (8, _all(MONEY, r"enough", r"quarter|until|till|end|rest|through|month")),
        (7, _all(_WHEN, rf"{MONEY}|PROJECT|we", r"gone|empty|spent|used up|out|zero|ends?|finished|through")),
        (7, _all(r"how (many (days|weeks)|long)", MONEY, "left|remain\\w*|have")),
        (3, _all(_WHEN, r"budgets?|allocation|credits")),
    ],
    Intent.FRAGMENTATION: [
        (
            8,
            any_of(
                r"(de)?frag\w*|repack\w*|scattered|stranded|consolidat\w*|compact\w*|rearrang\w*|"
                r"(re)?shuffl\w*|rebalanc\w*|bin ?-?pack\w*|contiguous|deployable|migrat\w*"
            ),
        ),
        (8, _all(r"spread|split|strewn|all over|bits and pieces", rf"{CARDS}|free")),
        (
            9,
            any_of(
                r"(which|what) (\S+ ){0,2}jobs? (\S+ ){0,4}mov(e|ed)|mov(e|ing) (\S+ ){0,2}jobs|"
                r"cheapest (moves?|way)|what (\S+ ){1,3}(to |be )?moved?"
            ),
        ),
        (
            9,
            _all(
                r"free up|clear|open up|make (room|space)|get",
                r"(whole|full|entire|complete|empty) (\S+ ){0,2}(nodes?|machines?)|block",
            ),
        ),
        (8, any_of(r"make (room|space)|free up")),
    ],
    Intent.REMEDIES: [
        (
            8,
            _all(
                (
                    r"sooner|faster|quicker|earlier|speed (\S+ ){0,2}up|hurry|expedite|unblock|unstick|unstuck|"
                    r"jump|skip|shorten|cut the wait|reduce (the|my) wait|move up|get ahead"
                ),
                rf"{_IT}|{_STARTS}|queue|line|wait|things|this",
            ),
        ),
        (
            7,
            any_of(
                r"what (else )?(can|could|should|do|must) (i|we) (do|change|try|tweak)|anything (else )?(i|"
                r"we) (can|could|should) (do|change|try)|what would (help|make|get|it take)|would (it|that|"
                r"this) help|(my|our|the|any) options|workarounds?|remed(y|ies)|how (do|can) (i|we) fix (it|"
                r"that|this|JOB)"
            ),
        ),
        (4, _all(r"tips?|advice|suggest\w*|recommend\w*|ideas?|tricks?|fix|options", rf"{_IT}|any")),
        (
            9,
            _all(
                r"would|if|should|could|will|can|does",
                (
                    r"fewer|less (gpus?|cards)|smaller|shorter|(another|different|other) (gpu|model|card|type)|"
                    r"instead|debug (lane|queue)|switch\w*|only (ask\w*|request\w*|use\w*)|(ask\w* for|request\w*|"
                    r"with|drop\w* (it )?to) (just |only )?(\d+ (gpus?|cards|MODEL)|MODEL)|a transfer"
                ),
            ),
        ),
        (8, rf"\b(how (do|can|could|should) (i|we)|how to|any way to|help me|way to) (get|make) (\S+ ){{0,2}}{_IT}\b"),
    ],
    Intent.START: [
        (6, _all(_WHEN, _IT)),
        (3, _all(_WHEN, rf"{_STARTS}|{_WAITS}|turn")),
        (
            7,
            any_of(
                r"eta|(start|wait(ing)?|queue) time|(estimated|expected|predicted|likely) (\S+ )?(start|wait)|"
                r"start estimate|how much longer"
            ),
        ),
        (6, _all(r"estimate|expect\w*|predict\w*", _IT)),
        (
            7,
            _all(
                r"will|going to|chance|likely|should|is|does",
                _IT,
                _STARTS,
                (
                    r"today|tonight|tomorrow|soon|before|by|within|this (week|morning|afternoon|evening|weekend)|"
                    r"overnight|ever|in the next"
                ),
            ),
        ),
        (
            6,
            any_of(
                r"(place|position|spot|where (\S+ ){1,3}|far (back|down)) ?in (the )?(line|queue)|"
                r"queue position|(ahead|in front) of"
            ),
        ),
        (-3, any_of(_WHY)),
    ],
    Intent.SPENDING: [
        (8, _all("where", rf"{MONEY}|PROJECT", rf"go|gone|went|going|{_SPENDS}|disappear\w*|end(ed)? up")),
        (
            8,
            _all(
                r"who|whom|which (\S+ )?(users?|jobs?|runs?|people|person|members?|projects?|teams?|models?)|what",
                _SPENDS,
                rf"{MONEY}|PROJECT|most|we|our",
            ),
        ),
        (7, _all(r"how (much|many)", r"spen[dt]|used?|burn(ed|t)?|consumed?|charged")),
        (
            7,
            any_of(
                r"breakdown|break (\S+ ){0,3}down|spending|usage|consumption|expenses|charges|(top|biggest|"
                r"largest|heaviest|main|most expensive|costliest) (\d+ )?(spenders?|users?|consumers?|jobs?|"
                r"runs?)|(by|per) (user|person|model|job)|spend"
            ),
        ),
        (
            7,
            _all(
                rf"{_WHY}|what happened",
                MONEY,
                (
                    rf"low|lower|drop\w*|gone|shr[iau]nk\w*|fell|down|so (fast|quickly|little)|happened|"
                    rf"disappear\w*|{_SPENDS}"
                ),
            ),
        ),
        (-2, any_of(r"left|remain\w*")),
    ],
    Intent.SICK: [
        (6, _all(CARDS, "the matter|trouble")),
        (
            7,
            _all(
                rf"{CARDS}|any|anything|what|which",
                (
                    r"sick|degraded|broken|unhealthy|health|healthy|fault\w*|failing|drain(ed|ing)|cordon\w*|"
                    r"offline|unavailable|defective|flaky|out of (service|order|action|rotation)|maintenance|"
                    r"quarantined|overheat\w*|throttl\w*|disabled|excluded"
                ),
            ),
        ),
        (
            6,
            _all(
                CARDS,
                (
                    r"(?<!break )down|bad|dead|died|fail(ed|ures?)|errors?|problems?|issues?|wrong|ok|okay|"
                    r"not working|marked|flagged|taken out"
                ),
            ),
        ),
        (7, any_of(r"xid|ecc|(hardware|gpu|node|card) (health|status)|anything down")),
        (5, _all("NODE", r"what happened|what is (up|going on)|status|fine|working")),
        (-4, any_of(r"JOB|budgets?")),
    ],
    Intent.IDLE: [
        (6, _all(_WHY, CARDS, "idle|unused")),
        (7, _all(_WHY, CARDS, r"not (\S+ ){0,2}full|partly|half")),
        (
            7,
            _all(
                rf"{CARDS}|any|anything|what|so much|rate|time|jobs?",
                (
                    r"idle|idling|unused|under ?-?(used|utili[sz]ed)|doing nothing|not (being |getting )?(used|"
                    r"utili[sz]ed|busy|doing|in use)|wast\w*|(nobody|no one) (is )?us\w*|unoccupied|unallocated"
                ),
            ),
        ),
        (8, _all(CARDS, r"utili[sz]ation|occupancy|usage (is )?(so )?low|low usage")),
        (6, any_of(r"utili[sz]ation|occupancy|idle")),
        (7, _all(_WHY, CARDS, r"free|empty|sitting|available|open|nothing (is )?running")),
        (-4, any_of(rf"JOB|my (\S+ )?job|{MONEY}")),
    ],
    Intent.WAITING: [
        (6, _all(_WHY, _WAITS)),
        (6, _all(_WHY, _IT)),
        (4, _all(_IT, _WAITS)),
        (6, _all(rf"{_IT}|nothing|i|we", rf"(not|never|yet to|nothing) (\S+ ){{0,4}}{_STARTS}")),
        (
            7,
            any_of(
                r"holding (\S+ ){0,3}(up|back)|hold ?-?up|blocking|blocker|(keeping|stopping|preventing|"
                r"delaying) (my|JOB|it|our)|waiting (for|on)$|taking (so long|forever|ages)"
            ),
        ),
        (5, _all(r"wrong|matter|problem|deal|issue|what is up|going on|sitting|sits|forever|ages|submitted", A_JOB)),
        (
            4,
            _all(
                _IT,
                (
                    r"(policy|quota|budget|priority|share) or|or (\S+ ){0,2}(policy|quota|budget|hardware)|"
                    r"because of|due to"
                ),
            ),
        ),
        (4, _all("scheduler|slurm|squeue", r"says?|reason")),
        (3, _all("JOB", rf"{_WHY}|{_WAITS}")),
    ],
    Intent.BALANCE: [
        (7, _all(MONEY, r"left|remain\w*|still have|leftover|to spare|available|unspent|unused")),
        (5, any_of(r"balances?|budgets?|allocation|credits|allowance")),
        (4, any_of(r"quota|funding|funds|gpu hours")),
        (5, _all(r"how (much|many)|what", r"we|i|PROJECT", r"left|remain\w*|have got")),
        (4, _all(r"how (much|many)", MONEY)),
        (-4, _all(A_JOB, rf"{_WAITS}|{_STARTS}")),
    ],
    Intent.FREE: [
        (6, _all(CARDS, r"free|available|availability|open|spare|empty|vacant|room")),
        (5, _all(r"how (busy|full|loaded|many)", CARDS)),
        (
            4,
            any_of(r"(what|anything) (is )?(free|available)|cluster status|(status|state) of (the )?(cluster|CLUSTER)"),
        ),
        (-4, any_of(MONEY)),
    ],
    Intent.QUEUE: [
        (6, _all(r"list|show|what|which|how many|any|all|status", r"jobs")),
        (
            6,
            any_of(
                r"(what|who) is (\S+ )?(running|waiting|queued|pending|in the queue)( now|"
                r" right now)?( on CLUSTER)?$|how (long|big|deep|busy) is the (\S+ )?queue|queue (length|"
                r"status|depth)|(show|list|see) (me )?(the |my |our )?queue"
            ),
        ),
        (3, any_of(r"(my|our) (\S+ )?jobs|the queue|squeue")),
        (-4, any_of(f"JOB|{_WHY}")),
    ],
    Intent.STATUS: [
        (
            5,
            _all(
                _IT,
                (
                    r"status|state|how is|where is|doing|progress|protected|protection|tell me about|details|info|"
                    r"finish\w*|done|funded|unfunded"
                ),
            ),
        ),
        (5, rf"^(is|has|did) {_IT} (still )?(running|started|start|finished)"),
    ],
    Intent.HELP: [
        (
            9,
            any_of(
                r"what (else )?(can|do) you (do|answer|help|know|tell)|who are you|what are you|"
                r"what (\S+ ){0,3}can i ask|how do (i use (you|this)|you work)|your capabilities"
            ),
        ),
        (4, r"^(help( me)?|hi|hello|hey|good (morning|afternoon|evening))( there| please)?$"),
    ],
    Intent.THANKS: [
        (
            4,
            (
                r"^(ok |okay |great |cool )?(thanks|thank you|cheers|great|cool|ok|okay|bye|got it)( a lot|"
                r" so much| very much)?$"
            ),
        )
    ],
}
