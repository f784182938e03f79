"""Tidies a question: case, contractions, shorthand and typos."""

import re
from collections.abc import Collection
from functools import lru_cache

from rapidfuzz.distance import OSA

_words = str.split

# Typos are mended toward these. Of two that are as near, the earlier wins.
KEYWORDS = _words("""
    waiting wait waits pending queued queue stuck blocked blocking start starts started starting running scheduled
    when where what which why how many much long job jobs budget budgets balance hours remaining remain left
    preempted preempt preemption evicted killed stopped interrupted requeued restarted cancelled terminated kicked
    idle idling unused empty sitting utilization free available sick degraded broken healthy unhealthy health
    failing failed faulty drained draining cordoned down offline fragmentation fragmented defragment repack
    repacking scattered spent spend spending used using usage burned burning consumed consuming allocation quota
    credits funding funded unfunded last lasts exhausted depleted forecast quarter sooner faster quicker earlier
    speed fewer smaller priority estimate estimated expected position reason status happened cluster clusters node
    nodes cards gpus project projects protected protection topology reservation dependency transfer cancel approve
    increase explain mean means breakdown yesterday today week month anything options another debug hardware
    tomorrow begin holding taking
""")
# Ordinary words, which are never taken for typos or for names.
COMMON = frozenset(
    _words("""
    a about actually after again against ago ahead all almost already also always am an and any anyone are around as
    ask asked at away back bad be because been before behind being best better big biggest bit both but by call came
    can card care case cause caused change check close come compute cost could current currently date day days did
    die died do does doing done due each early eat eating else end ends enough entire eta even ever every everyone
    everything exactly experiment far fast few find first fit fix for from full get gets getting give given go goes
    going gone good got gpu group had has have he hello help her here hey hi high his hit hold home hour i idea if
    in instead into is it its just keep keeps kill know lab lane large late later latest least less let life lift
    like line list little live load look looks lose lost lot low made main make makes may maybe me might min mine
    minutes model money more morning most move my need needs never new next night no not nothing now of off ok okay
    old on once one ones only or other others our ours out over own pace past per place please point quick rack rate
    ready real really rest right run runs said same say second see seems send set she short should show since sit
    slow so some someone something soon spare spot stand state stay still stop such suit sure take team tell than
    thank thanks that the their them then there these they thing things think third this those though through till
    time to too top total training try turn two under until up us use user users very want wanted was waste way we
    weak well went were while white who whole will with without work working would write wrong year launch
    yet you your
""")
)
KNOWN = COMMON | frozenset(KEYWORDS)
SHORTHAND = {
    "y": "why", "wy": "why", "whyy": "why", "hwy": "why", "wyh": "why", "wen": "when", "whn": "when", "wat": "what",
    "wht": "what", "wut": "what", "whats": "what is", "wheres": "where is", "whos": "who is", "whens": "when is",
    "whys": "why is", "hows": "how is", "hw": "how", "hwo": "how", "jb": "job", "jbo": "job", "jon": "job",
    "ojb": "job", "hrs": "hours", "q": "queue", "que": "queue", "pd": "pending", "u": "you", "r": "are", "ur": "your",
    "pls": "please", "plz": "please", "thx": "thanks", "ty": "thanks", "abt": "about", "bal": "balance",
    "prio": "priority", "teh": "the", "rn": "now", "otu": "out", "rnu": "run", "dwn": "down", "idl": "idle",
    "lft": "left", "im": "i am", "cant": "can not", "cannot": "can not", "wont": "will not", "gonna": "going to",
    "shud": "should", "wil": "will", "alloc": "allocation",
    **{f"{verb}nt": f"{verb} not" for verb in ("is", "are", "has", "have", "does", "did", "do", "was")},
}  # fmt: skip
_CONTRACTIONS = (
    (r"\bwon't\b", "will not"),
    (r"\bcan't\b", "can not"),
    (r"n't\b", " not"),
    (r"\b(what|where|when|why|how|who|it|that|there)'s\b", r"\1 is"),
    (r"'d\b", " did"),
    (r"'ll\b", " will"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'m\b", " am"),
    (r"'s\b", " 's"),
    (r"\b(job|jobid)(?=\d)", "job "),
    (r"#\s*(?=\d)", " job "),
    (r"\bpre-", "pre"),
    (r"\bre-(?=pack|queu|start|submit)", "re"),
    (r"\b(gpu|card)-(?=hour|hrs|time)", r"\1 "),
    (r"\b(\d+)(?:-|x|×)?(?=gpus?\b|cards?\b)", r"\1 "),
    (r"\b(\d+)[x×](?=[a-z])", r"\1 "),
)
_TOKEN = re.compile(r"'s\b|\w+(?:[-./+]\w+)*")


def tokens_of(question: str) -> list[str]:
    text = question.casefold().replace("’", "'")
    for pattern, plain in _CONTRACTIONS:
        text = re.sub(pattern, plain, text)
    return _TOKEN.findall(text)


def mended(token: str) -> str:
    if token in SHORTHAND:
        return SHORTHAND[token]
    return token if token in KNOWN or not token.isalpha() else _nearest_keyword(token)


def nearest(token: str, among: Collection[str]) -> str | None:
    """One slip is allowed from four letters on, and two from eight. People rarely miss the first letter."""
    if len(token) < 4:
        return None
    allowed = 1 if len(token) < 8 else 2
    near = {w: OSA.distance(token, w, score_cutoff=allowed) for w in among if w[0] == token[0] or w[:2] == token[1::-1]}
    best = min(near, key=near.__getitem__, default=None)
    return best if best is not None and near[best] <= allowed else None


@lru_cache(maxsize=4096)
def _nearest_keyword(token: str) -> str:
    return nearest(token, KEYWORDS) or token
