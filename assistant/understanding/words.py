"""Splits a question into words, and finds the word that a slip of the fingers was meant for."""

import re
from collections.abc import Collection

from rapidfuzz import process
from rapidfuzz.distance import OSA

SHORTHAND = {
    "y": "why", "wy": "why", "hwy": "why", "wyh": "why", "wen": "when", "whn": "when", "wat": "what", "wht": "what",
    "wut": "what", "whats": "what is", "wats": "what is", "wheres": "where is", "whos": "who is", "whens": "when is",
    "whys": "why is", "hows": "how is", "hw": "how", "hwo": "how", "jb": "job", "jbo": "job", "ojb": "job",
    "jbs": "jobs", "hrs": "hours", "hr": "hour", "que": "queue", "pd": "pending", "u": "you", "r": "are",
    "ur": "your", "pls": "please", "plz": "please", "thx": "thanks", "ty": "thanks", "abt": "about", "teh": "the",
    "bal": "balance", "prio": "priority", "rn": "now", "atm": "now", "otu": "out", "rnu": "run", "dwn": "down",
    "idl": "idle", "lft": "left", "im": "i am", "ive": "i have", "weve": "we have", "cant": "can not",
    "cannot": "can not", "wont": "will not", "gonna": "going to", "wanna": "want to", "shud": "should", "wil": "will",
    "alloc": "allocation", "qtr": "quarter", "wk": "week", "mins": "minutes", "avg": "average", "proj": "project",
    "mch": "much", "mny": "many", "hav": "have", "fre": "free", "usd": "dollars", "yday": "yesterday",
    "thats": "that is",
    "gpuh": "gpu hours", "gpuhours": "gpu hours", "cardhours": "card hours", "util": "utilization", "v": "vs",
    "utilisation": "utilization", "utilised": "utilized", "theres": "there is", "&": "and", "fro": "for", "ot": "to",
    "avail": "available", "num": "number", "pct": "percent", "ppl": "people", "mo": "month", "ytd": "this year",
    "mtd": "this month", "qtd": "this quarter", "centre": "center", "centres": "centers", "frag": "fragmentation",
    **{f"{verb}nt": f"{verb} not" for verb in ("is", "are", "has", "have", "does", "did", "do", "was", "were")},
}  # fmt: skip
NUMBER_WORDS = {
    "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9, "ten": 10, "eleven": 11,
    "twelve": 12, "fourteen": 14, "fifteen": 15, "sixteen": 16, "twenty": 20, "thirty": 30, "fifty": 50, "ninety": 90,
}  # fmt: skip
_REWRITES = (
    (r"[’‘]", "'"),
    (r"\bwon't\b", "will not"),
    (r"\bcan't\b", "can not"),
    (r"n't\b", " not"),
    (r"\b(what|where|when|why|how|who|it|that|there|here|let|everything)'s\b", r"\1 is"),
    (r"\b(i|we)'d\b", r"\1 would"),
    (r"'d\b", " did"),
    (r"'ll\b", " will"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"'m\b", " am"),
    (r"\b(job|jobid)(?=\d)", "job "),
    (r"(?<![\w#])# ?of\b", "number of"),
    (r"#\s*(?=\d)", " job "),
    (r"\b(break|breaks|split|add|look|pull) (?!down|out|up)([^,.?]{1,60}?) (down|up)\b", r"\1 \3 \2"),
    (r"\b(holding) (job \d+|\d+|my job) (back|up)\b", r"\1 up \2"),
    (r"\bpre-(?=empt)", "pre"),
    (r"\bre-(?=pack|queu|start|submit)", "re"),
    (r"(?<=\d),(?=\d{3}\b)", ""),
    (r"([a-z]\d*) [x×] (?=\d)", r"\1 "),
    (r"(?<![\w-])(\d+) ?[x×] ?(?=[a-z]|\d+[a-z])", r"\1 "),
    (r"(?<![\w-])(\d+(?:\.\d+)?)-?(gpus?|cards?|nodes?|hours?|hrs?|h|days?|min|minutes?|weeks?|am|pm)\b", r"\1 \2"),
    (r"\b([ap])\.m\b\.?", r"\1m"),
    (r"/ ?(?=(?:hour|hr|h|day)\b)", " per "),
    (r"(?<=\d) ?[–—] ?(?=\d)|(?<=\d)\.\.(?=\d)|(?<=\d) - (?=\d)", " to "),
    (r"(?<![\w-])(\d{1,2})-(\d{1,2})(?![\w:-])", r"\1 to \2"),
)
_CLAUSE_END = re.compile(
    r"[.!?;:,]+(?:\s|$)|\s[-–—]+\s|—|\s(?=(?:and|so|but) (?:i |we )?(?:just |was |am |would )?"
    r"(?:need|want|wonder|like to|what|how|which|who|why|when|can|could)\w*\b)"
    r"|(?:(?<=asking)|(?<=asked)|(?<=asked me)|(?<=asking me)|(?<=wants to "
    r"know))\s(?=(?:how|what|which|who|why|when|if)\b)"
)
# Signs that change a question's meaning are words too, so that they cannot be dropped unseen.
_WORD = re.compile(r"'s\b|\d[\d-]*t?\d*(?::\d\d)+z?|\w+(?:[-./+@]\w+)*|[%$€£<>≤≥&÷]=?|!=|(?<!\S)-(?=\w)")


def clauses_of(question: str) -> list[list[str]]:
    """The words of each."""
    text = question.casefold()
    for pattern, plain in _REWRITES:
        text = re.sub(pattern, plain, text)
    return [words for clause in _CLAUSE_END.split(text) if (words := _WORD.findall(clause))]


def is_slip(typed: str, meant: str) -> bool:
    """Two letters swapped, or one left out or doubled. Names that merely look alike differ in other ways."""
    if OSA.distance(typed, meant) != 1:
        return False
    if len(typed) > len(meant):
        return any(typed == meant[:place] + letter + meant[place:] for place, letter in enumerate(meant))
    return len(typed) < len(meant) or sorted(typed) == sorted(meant)


def near(typed: str, among: Collection[str]) -> list[str]:
    """The likeliest first. One wrong letter is allowed from five letters on, and two from ten, after a right start."""
    if len(typed) < 4 or any(map(str.isdigit, typed)):
        return []
    found = process.extract(typed, among, scorer=OSA.distance, score_cutoff=1 if len(typed) < 10 else 2, limit=None)
    ranked = sorted((distance, not is_slip(typed, word), place, word) for word, distance, place in found)
    return [
        word
        for distance, is_odd, _, word in ranked
        if (word[0] == typed[0] or word[:2] == typed[1::-1]) and not (is_odd and len(typed) < 5)
        if distance == 1 or word[:3] == typed[:3]
    ]
