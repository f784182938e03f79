"""Gives every word of a question a meaning: a name, a time, a number, a phrase of the vocabulary, or none."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from assistant.asker import Asker
from assistant.passages import manual_words
from assistant.understanding import times, vocabulary
from assistant.understanding.filler import LIKE_NAMES
from assistant.understanding.names import Name, Names
from assistant.understanding.words import NUMBER_WORDS, SHORTHAND, clauses_of, is_slip, near
from engine.units import HOUR_S
from scheduler_bridge.state.policy import DEFAULTS

KNOWN = dict.fromkeys([*vocabulary.WORDS, *times.WORDS])
_BEFORE_A_NAME = {"did", "does", "has", "project", "team", "user", "portfolio", "account"}
_PREPOSITIONS = {"for", "of", "is", "on", "by", "in", "from", "about", "under", "with", "than", "vs"}
_SPANNED = {"we", "me", "it", "site", "anywhere", "project", "portfolio", "cluster", "award", "cost_centre", "ever"}
_SPANNED |= {"day", "week", "month", "quarter_end", "lately", "limit"}
_NUMBER = r"(\d{1,9}(?:\.\d{1,3})?k?)"
_HOURS = {"minute": 1 / 60, "min": 1 / 60, "h": 1, "hour": 1, "day": 24, "week": 168}
_BOUNDS = {
    "above": "more than|over|above|greater than|longer than|larger than|bigger than|exceeding|>|at least|>=|≥",
    "below": "less than|fewer than|under|below|shorter than|smaller than|<|at most|<=|≤",
}
_INCLUSIVE = ("at least", "at most", ">=", "<=", "≥", "≤")
_RANKED = "most|least|biggest|largest|smallest|longest|highest|lowest|heaviest|worst|best|top|latest|newest|costliest"
_RANKED += "|hungriest|priciest|dearest|busiest|cheapest|fastest|slowest|oldest|leading|main"
_REMARK = re.compile(r"(i|we|my|our|the|it|this|there|someone|sorry|just|quick|one|a)\b")
_ASKS = re.compile(
    r"\b(what|which|who|whose|how|why|when|where|show|tell|give|list|need(?! to (?!know|see))|know|wonder\w*)\b"
    r"|^((and|so|but|ok|please) )*(is|are|was|were|do|does|did|has|have|can|could|will|would|any)\b"
)
_KEPT = {"me", "we", "it", "job", "latest", "site", "unsupported", "ambiguous", "funded", "unfunded", "debug"}
_KEPT |= {"interactive", "batch", "card_hours", "gpu_hours", "least", "most", "median", "mean", "p90"}
_KEPT |= {"failed", "cancelled", "timeout", "preempted", "idle", "waste", "project", "user", "model", "cluster"}
_POLITE = {"you", "please", "our", "we", "summarize", "summarise", "check", "list", "explain", "compare", "look"}
_DONE_BY_USERS = {"use", "using", "run", "running", "submit", "start", "waste", "wait", "waiting", "job", "jobs", "get"}
_DONE_BY_USERS |= {"past", "now", "lately", "preempted", "me"}
_SUBJECTS = {"it", "we", "me", "site", "who", "anywhere", "not", "job", "jobs", "past", "ever"}
_KINDS = {
    "project": ("project", "portfolio", "account"),
    "user": ("user",),
    "cluster": ("cluster",),
    "award": ("award", "grant"),
    "cost_centre": ("cost_centre",),
    "node": ("node",),
}


@dataclass(slots=True)
class Tag:
    words: list[str]
    senses: tuple[str, ...] = ()
    slots: dict[str, Any] = field(default_factory=dict)
    is_unknown: bool = False
    clause: int = 0

    @property
    def text(self) -> str:
        return " ".join(self.words)


class Tagged:
    def __init__(self, asker: Asker, question: str) -> None:
        clauses = clauses_of(question)
        self.typed = [word for clause in clauses for word in clause]
        self.slips: dict[str, str] = {}  # Each is told to the asker.
        self.names = Names(asker, [part for word in self.typed for part in dict.fromkeys([word, *word.split("-")])])
        numbers = [number for number, clause in enumerate(clauses) for _ in clause]
        tidied = [(part, number) for place, number in enumerate(numbers) for part in self._tidied(place).split()]
        self.words = [word for word, _ in tidied]
        self.times = times.Times(
            is_past=bool({"did", "was", "were", "used", "spent", "had"} & set(self.words)),
            is_comparing=bool({"compare", "compared", "grow", "grew", "change", "changed"} & set(self.words)),
        )
        self.tags: list[Tag] = []
        place = 0
        while place < len(self.words):
            self.tags.append(replace(self._tag_at(place), clause=tidied[place][1]))
            place += len(self.tags[-1].words)
        self._absorb_kinds()
        self._drop_the_speaker()
        self._keep_directions()
        self._keep_having()
        if _POLITE & set(self.words):  # As in "can you look it up for me?"
            self.tags = [tag for tag in self.tags if tag.text != "for me"]

    def _drop_the_speaker(self) -> None:
        """An "I" that does nothing with cards or jobs in its own clause only speaks, and is no filter."""
        for place, tag in enumerate(self.tags):
            if tag.words[0] == "i" and "me" in tag.senses:
                rest = [
                    other
                    for other in self.tags[place + 1 :]
                    if other.clause == tag.clause and (other.senses or other.slots)
                ]
                is_asked = place and self.tags[place - 1].clause == tag.clause
                if not is_asked and not (rest and _DONE_BY_USERS & set(rest[0].senses)):
                    tag.senses = ()

    def _keep_directions(self) -> None:
        """In "over the weekend" and "under Vision" the word says nothing, but in "under target" it does."""
        for place, tag in enumerate(self.tags):
            if tag.text in ("over", "under"):
                rest = (
                    other
                    for other in self.tags[place + 1 :]
                    if other.slots or set(other.senses) - {"it", "we", "which"}
                )
                if (first := next(rest, None)) and not first.slots and not _SPANNED & set(first.senses):
                    tag.senses = ("unsupported",)

    def _keep_having(self) -> None:
        """In "does ocr have" and "has ocr got" it is the verb, and elsewhere it only makes a tense."""
        seen: set[str] = set()
        for tag in self.tags:
            if (tag.text == "have" and seen & {"do", "does", "did"}) or (tag.text == "got" and seen & {"has", "have"}):
                tag.senses = (*tag.senses, "have")
            seen.add(tag.text)

    def in_second_senses(self) -> list[Tag]:
        return [replace(tag, senses=vocabulary.SECOND.get(tuple(tag.words), tag.senses)) for tag in self.tags]

    def without_remarks(self) -> list[Tag]:
        """A remark is a clause that asks nothing. Only its names, times, conditions and subject are kept."""
        tags = []
        for _, group in groupby(self.tags, lambda tag: tag.clause):
            clause = list(group)
            text = " ".join(tag.text for tag in clause)
            is_filter = any(tag.slots for tag in clause) and any("not" in tag.senses for tag in clause)
            is_remark = (
                (_REMARK.match(text) or any("aside" in tag.senses for tag in clause))
                and not _ASKS.search(text)
                and not is_filter
            )
            kept = _KEPT if any("job" in tag.senses or "job" in tag.slots for tag in clause) else _KEPT - {"me", "it"}
            tags += (
                [replace(t, senses=tuple(s for s in t.senses if s in kept)) for t in clause] if is_remark else clause
            )
        return tags

    def _tidied(self, place: int) -> str:
        word = self.typed[place]
        if word in self.names.known or word in KNOWN:
            return word
        if word in SHORTHAND or word in NUMBER_WORDS:
            return SHORTHAND.get(word) or str(NUMBER_WORDS[word])
        parts = re.split("[-/]", word)
        if len(parts) > 1 and self._is_compound(plain := " ".join(SHORTHAND.get(part, part) for part in parts).split()):
            return " ".join(plain)
        if any(self.names.at_start_of(self.typed[start:])[1] > place - start for start in range(place + 1)[-4:]):
            return word
        if (meant := self._meant(place)) and not self.names.odd_one(word):
            self.slips[word] = meant
            return meant
        return word

    def _is_compound(self, parts: list[str]) -> bool:
        """As in "card-hours" or "per-user". Other words with a hyphen may be names, whatever their parts are."""
        if not parts or not all(part in KNOWN or part.isdigit() or self._is_model(part) for part in parts):
            return False
        is_phrase = tuple(parts) in vocabulary.PHRASES or parts[-2:] == ["to", "date"]
        return (
            is_phrase
            or parts[0] in ("per", "top", "most", "least", "best", "worst", "longest")
            or self._is_model(parts[0])
        )

    def _is_model(self, word: str) -> bool:
        return any(name.slot == "model" for name in self.names.known.get(word, ()))

    def _meant(self, place: int) -> str | None:
        """Where a name may stand, only a plain slip is mended: any other word may be a name that is hidden."""
        word, before, after = self.typed[place], self.typed[place - 1 : place], self.typed[place + 1 : place + 2]
        names = [name for name in near(word, list(self.names.known)) if len(name) > 4 and is_slip(word, name)]
        if len(names) == 1 and not names[0].startswith(word):
            return names[0]
        words = near(word, list(KNOWN))
        if words and word in manual_words():  # It is a word of its own, or at most another form of a known one.
            words = [meant for meant in words if word in (f"{meant}s", f"{meant}d", f"{meant}ed")]
        if {*before} & (_BEFORE_A_NAME | _PREPOSITIONS) or after == ["'s"] or len(word) < 6:
            words = [meant for meant in words if is_slip(word, meant) and after != ["'s"]]
        return words[0] if words else None

    def _tag_at(self, place: int) -> Tag:
        words, before = self.words[place:], self.words[place - 1] if place else ""
        options = filter(None, [self._time(words), self._quantity(words, before), self._phrase(words), _setting(words)])
        plain = max(options, key=lambda tag: len(tag.words), default=None)
        names, length = self.names.at_start_of(words)
        after = words[length] if length < len(words) else ""
        if names and (plain is None or length > len(plain.words) or _is_name(plain, length, before, after)):
            if name := _chosen(names, before, after):
                return Tag(words[:length], slots={name.slot: name.value})
            return Tag(words[:length], ("ambiguous",))
        if plain:
            plain.is_unknown |= _may_be_hidden(plain, before, "".join(words[1:2]))
            return plain
        is_id = re.fullmatch(r"\d+([_+]\d+)?", words[0]) or (before == "job" and re.search(r"\d", words[0]))
        name = Name("job", words[0]) if is_id else self.names.odd_one(words[0])
        return Tag(words[:1], slots={name.slot: name.value}) if name else Tag(words[:1], is_unknown=True)

    def _phrase(self, words: list[str]) -> Tag | None:
        """A time keeps its first word, so "our budget last quarter" does not ask whether the budget lasts."""
        found = _phrase(words)
        if found and (last := len(found.words) - 1) and words[last] in ("last", "next", "this"):
            return _phrase(words[:last]) if self._time(words[last:]) else found
        return found

    def _time(self, words: list[str]) -> Tag | None:
        found = self.times.at_start_of(words[:14])
        return found and Tag(words[: found.length], slots={found.slot: found.value}, is_unknown=not found.value)

    def _quantity(self, words: list[str], before: str) -> Tag | None:
        text = " ".join(words[:7]) + " "
        is_after_cards = before in ("gpu", "gpus", "card", "cards") or self._is_model(before)
        if is_after_cards and re.match(r"over \d+ (hours|days) ", text):  # A length of time, as in a quote.
            return None
        if bound := _bound(text):
            return bound
        if (match := re.fullmatch(r"first ([1-9]\d?) ", text)) and {"rank", "sort", "order"} & set(self.words):
            return Tag(words[:2], slots={"limit": int(match[1])})
        if match := re.match(
            r"(top|bottom|last|latest|worst|best) ([1-9]\d{0,2}) (?!gpus|cards|hours|h |minutes)", text
        ):
            return Tag(words[:2], vocabulary.PHRASES[match[1],], {"limit": int(match[2])})
        if before == "for" and (match := re.match(r"(?:an?|one) (?:full |whole )?(hour|day|week) ", text)):
            return Tag(match[0].split(), slots={"hours": float(_HOURS[match[1]])})
        if not (match := re.match(rf"(?:{_NUMBER}|one|a single) ", text)) or (before == "job" and len(words[0]) > 2):
            return None
        number, rest, used = _number(match[1] or "1"), text[match.end() :], match[0].split()
        if unit := re.match(r"(minute|min|h|hour|day|week)s? ", rest):
            return Tag([*used, *unit[0].split()], slots={"hours": number * _HOURS[unit[1]]})
        if not number.is_integer() or not number or re.match(r"(gpu|card) (hours?|h|usage|utilization|memory) ", rest):
            return None
        if number == 1 and self._is_model(rest.partition(" ")[0]) and re.match(r"\S+ (card |gpu )?hour ", rest):
            return Tag(used)
        if unit := re.match(r"(gpu|card)s? ", rest):
            return Tag([*used, *unit[0].split()], ("gpu",), {"gpus": int(number)})
        if self._is_model(rest.partition(" ")[0]) or re.match(r"(free|idle|available|spare) \w", rest):
            return Tag(used, slots={"gpus": int(number)})
        if re.match(r"(jobs|runs|experiments|copies) ", rest) or (number == 1 and rest.startswith("job ")):
            return Tag(used, slots={"count": int(number)})
        if re.match(rf"({_RANKED}|projects|teams|users|people|researchers|portfolios) ", rest) and number < 1000:
            return Tag(used, slots={"limit": int(number)})
        return None

    def _absorb_kinds(self) -> None:
        """In "project ocr" and "the atlas cluster", the word for the kind says nothing more."""
        for place, tag in enumerate(self.tags):
            kinds = {kind for slot in tag.slots for kind in _KINDS.get(slot, ())}
            for beside in (*self.tags[max(0, place - 1) : place], *self.tags[place + 1 : place + 2]):
                is_kind = len(beside.senses) == 1 and beside.senses[0] in kinds and not beside.text.endswith("s")
                is_asked_for = beside is self.tags[place - 1] and self.tags[place - 2].text in ("which", "what", "each")
                if (is_kind and not is_asked_for) or ("project" in kinds and beside.senses == ("it",)):
                    beside.senses = ()


def _phrase(words: list[str]) -> Tag | None:
    for length in range(min(vocabulary.LONGEST, len(words)), 0, -1):
        if (senses := vocabulary.PHRASES.get(tuple(words[:length]))) is not None:
            return Tag(words[:length], senses)
    return None


def _setting(words: list[str]) -> Tag | None:
    """By its name, or by its name's words, as in "preemption margin"."""
    for length in range(min(4, len(words)), 0, -1):
        name = "_".join(words[:length])
        if found := next((key for key in (name, f"{name}_s") if "_" in name and key in DEFAULTS), None):
            return Tag(words[:length], slots={"text": found})
    return None


def _is_name(plain: Tag, length: int, before: str, after: str) -> bool:
    """Whether words that are both a name and plain English are meant as the name."""
    if length < len(plain.words) or before in vocabulary.DETERMINERS:
        return False
    if before in _BEFORE_A_NAME or after in ("'s", "project", "team", "portfolio"):
        return True
    if not plain.senses and not plain.slots:
        return len(plain.text) > 3  # Filler would be dropped unseen.
    if _DONE_BY_USERS & set(vocabulary.PHRASES.get((after,), ())) and not vocabulary.PHRASES.get((before,)):
        return before != "the" and not plain.slots
    return (
        before in ("", "that", "from", "than", "vs", "was", "for", "of", "is", "in", "on", "about", "and")
        and not plain.slots
    )


def _may_be_hidden(plain: Tag, before: str, after: str) -> bool:
    """Whether an ordinary word stands where a name would, as in "how much did hardware use"."""
    if len(plain.words) > 1 or plain.slots:
        return False
    if plain.text in LIKE_NAMES or plain.senses == ("aside",):
        return before in (*_BEFORE_A_NAME, "for", "of", "on", "in") or after in ("'s", "team", "project")
    is_subject = before in ("did", "does", "has") and after in ("use", "used", "spend", "spent", "have")
    return (
        bool(plain.senses)
        and not _SUBJECTS & set(plain.senses)
        and (is_subject or (after == "team" and "gpu" in plain.senses))
    )


def _chosen(names: list[Name], before: str, after: str) -> Name | None:
    """Of a user and a project of one name, say, the one whose kind stands beside it."""
    kinds = {sense for word in (before, after) for sense in vocabulary.PHRASES.get((word,), ())}
    fitting = names if len(names) == 1 else [name for name in names if kinds & {*_KINDS.get(name.slot, ())}]
    return fitting[0] if len(fitting) == 1 else None


def _number(text: str) -> float:
    return float(text.removesuffix("k")) * (1000 if text.endswith("k") else 1)


def _bound(text: str) -> Tag | None:
    """Its sense is its unit, which must be that of the figure that it bounds."""
    units = {
        "%|percent": ("in_share", 0.01),
        "gpu hours?": ("in_gpu_hours", 1),
        "card hours?": ("in_card_hours", 1),
        "gpus?|cards?": ("in_cards", 1),
        "dollars": ("in_cost", 1),
        "hours?|h": ("in_seconds", HOUR_S),
        "minutes?": ("in_seconds", 60),
        "days?": ("in_seconds", 24 * HOUR_S),
    }
    for slot, signs in _BOUNDS.items():
        if start := re.match(rf"({signs}) (\$ )?(?:{_NUMBER}|an?|one) ", text):
            for pattern, (sense, size) in units.items():
                unit = re.match(f"({pattern}) ", text[start.end() :])
                if (unit and not start[2]) or (start[2] and sense == "in_cost"):
                    slack = (1e-9 if slot == "below" else -1e-9) if start[1] in _INCLUSIVE else 0
                    words = (start[0] + (unit[0] if unit else "")).split()
                    return Tag(words, (sense,), {slot: _number(start[3] or "1") * size + slack})
    return None
