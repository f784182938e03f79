"""What a term means, and how to do something: from the glossary, or else from the manual, in its own words."""

import re

from assistant.answer import Answer, cannot
from assistant.asked import Asked
from assistant.definitions import definition_of, terms_asked, terms_in
from assistant.glossary import entry_for
from assistant.manual_index import passages_for
from assistant.passages import Passage, passages, rarity, stems_of, words_of

QUOTED = 3
_EVENTS = "webhook|metric|event"
NEAR_WORDS = 4  # Words further apart than this, on average, are not about one thing.
# These make a passage a better match, and a passage may lack them.
_SOFT = {"check", "submit", "run", "job", "setup", "set", "switch", "turn", "ask", "tak", "declar", "mak", "giv"}
_SOFT |= {"project", "cluster", "unus", "own", "back", "chang"}


def look_up(asked: Asked) -> Answer:
    text = asked.query.text.casefold()
    if found := terms_in(text) or list(filter(None, [definition_of(text)])) or _in_glossary(text):
        return Answer(lines=found)
    text = re.sub(r"command line|\bcli\b|terminal|shell", "login node", text)
    wanted = set(stems_of(text.replace("find out", "find")))
    if known := passages_for(wanted):
        return _quoted(known)
    if strange := [word for word in words_of(text) if {*stems_of(word)} - rarity().keys()]:
        return cannot(f'I could not place "{strange[0][:40]}": the manual does not have that word.')
    if re.search(r"\b(not|no|never|without|\w+n't)\b", text):
        return cannot('I search the manual by its words, and cannot heed a "not". Ask it the other way round.')
    among = [passage for passage in passages() if _may_tell(passage, text)]
    scored = sorted(((_score(passage, wanted), passage) for passage in among), key=lambda item: -item[0])
    best = [passage for score, passage in scored if score > 0 and score >= 0.6 * scored[0][0]]
    if best and (section := next((p for p in among if wanted - _SOFT <= p.title_stems), None)):
        best.insert(1, section)  # A guide's sentence often only points to the section on the matter.
    return _quoted(best) if best else cannot("I found no passage of the manual that speaks of all that together.")


def _quoted(found: list[Passage]) -> Answer:
    lines = dict.fromkeys(f"The manual, under “{p.heading}” ({p.page}): {p.text}" for p in found)
    return Answer(lines=list(lines)[:QUOTED])


def _in_glossary(text: str) -> list[str]:
    for terms in terms_asked(text):
        if all(found := [entry_for(term) for term in terms]):
            return list(map(str, found))
    return []


def _may_tell(passage: Passage, text: str) -> bool:
    """Lists of terms, routes and events have many words in passing. What happens to a job is in the contract."""
    for page, subject in (("glossary", "glossary"), ("reference/api", r"\bapi\b"), ("reference/integrations", _EVENTS)):
        if passage.page.startswith(page):
            return bool(re.search(subject, text))
    if re.search(r"what happens.*\b(job|run)", text):
        return passage.page.startswith(("guides", "contract"))
    return True


def _score(passage: Passage, wanted: set[str]) -> float:
    """0 unless it or its heading has every word. Then the guides come first, and what speaks of little else."""
    present = wanted & {*passage.stems, *passage.title_stems}
    rest, telling = present - passage.title_stems, present - _SOFT
    is_guide = passage.page.startswith("guides")
    if wanted - present - _SOFT or not telling:
        return 0
    if len(telling) == 1 and (wanted - present) & {"project", "cluster"}:
        return 0
    if len(telling) == 1 and not telling & passage.title_stems and not (is_guide and present == wanted):
        return 0  # One word in passing says nothing of what a passage is about.
    if passage.heading == "Settings" and len(telling) < 3:
        return 0
    places = [passage.stems.index(stem) for stem in rest]
    width = max(places, default=0) - min(places, default=0)
    if width > NEAR_WORDS * len(rest):
        return 0
    weight = sum(rarity()[stem] * (1 + (stem in passage.title_stems) + (stem in passage.stems[:4])) for stem in present)
    return weight * (2 if is_guide else 1) / (1 + width / 10)
