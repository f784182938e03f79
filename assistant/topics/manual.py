"""What a term means, and how to do something: from the glossary, or else from the manual, in its own words."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import log
from pathlib import Path
from typing import NamedTuple

from assistant.answer import Answer, cannot
from assistant.asked import Asked
from assistant.glossary import definition_of, terms_in

_PACKAGE = Path(__file__).resolve().parent.parent
FOLDERS = (_PACKAGE / "manual", _PACKAGE.parent / "docs")  # In a wheel, and in a checkout.
NOT_FOR_USERS = ("architecture.md", "figures.md", "demo.md", "assistant.md", "python.md", "planner.md", "placement.md")
QUOTED = 3
RARE = log(100)  # A word that one sentence in a hundred has is enough by itself.
MOST_CHARACTERS = 700
NEAR_WORDS = 4  # Words further apart than this, on average, are not about one thing.
# A listed value, such as `cancelled`, says nothing of how to do anything.
_VALUE = re.compile(r"`[a-z]+`(?=,)|`[a-z]+(ed|ing)`")
_STOP = frozenset(re.findall(r"\w+", """
    a an the of in on at to for from by with into as and or so is are am be was were do does did have has can could
    should would may will i we you my our your me us it its this that there how what where when who which please hi
    hello hey thanks tell explain define mean work happen possible way if get some someone one want need go about
    difference between here portal gpufolio use find see up s
"""))  # fmt: skip
_SAME = {
    "gpu": "card", "request": "ask", "create": "make", "new": "make", "generate": "make",
    "team": "project", "download": "export",
    "hour": "time", "colleague": "people", "teammate": "people", "person": "people", "student": "people",
    "user": "people", "notification": "notice", "alert": "notice", "notified": "notice", "apply": "propose",
    "proposal": "propose", "preemption": "preempt", "key": "token",
    "return": "give", "extra": "time", "excel": "xlsx", "sso": "login", "schedule": "plan",
}  # fmt: skip
# These make a passage a better match, and a passage may lack them.
_SOFT = {"check", "submit", "run", "job", "setup", "set", "switch", "turn", "ask", "tak", "declar", "mak", "giv"}
_SOFT |= {"project", "cluster", "unus", "own", "back", "chang"}


class Passage(NamedTuple):
    """A sentence, or a table's row."""

    page: str
    heading: str
    text: str  # With what stands around it.
    title_stems: frozenset[str]
    stems: list[str]


def look_up(asked: Asked) -> Answer:
    text = asked.query.text.casefold()
    if found := terms_in(text) or list(filter(None, [definition_of(text)])):
        return Answer(lines=found)
    text = re.sub(r"command line|\bcli\b|terminal|shell", "login node", text)
    text = re.sub(r"(get|request|ask for) (more|extra|additional) (gpu[ -])?(hours|time|budget)", "ask more time", text)
    if strange := [word for word in _words(text) if {*_stems(word)} - _rarity().keys()]:
        return cannot(f'I could not place "{strange[0][:40]}": the manual does not have that word.')
    wanted = set(_stems(text))
    scored = sorted(((_score(passage, wanted), passage) for passage in _passages()), key=lambda item: -item[0])
    best = [passage for score, passage in scored if score > 0 and score >= 0.6 * scored[0][0]]
    if not best:
        return cannot("I found no passage of the manual that speaks of all that together.")
    return Answer(
        lines=list(dict.fromkeys(f"The manual, under “{p.heading}” ({p.page}): {p.text}" for p in best))[:QUOTED]
    )


def _score(passage: Passage, wanted: set[str]) -> float:
    """0 unless it or its heading has every word. Then the guides come first, and what speaks of little else."""
    present = wanted & {*passage.stems, *passage.title_stems}
    rest = present - passage.title_stems
    is_guide = passage.page.startswith("guides")
    if wanted - present - _SOFT or not (present - _SOFT or (is_guide and present == wanted > {"mak"})):
        return 0
    if len(present) == 1 and rest and _rarity()[min(present)] < RARE:
        return 0
    if passage.page.endswith("api.md") and "api" not in wanted:
        return 0
    places = [passage.stems.index(stem) for stem in rest]
    width = max(places, default=0) - min(places, default=0)
    if width > NEAR_WORDS * len(rest):
        return 0
    weight = sum(
        _rarity()[stem] * (1 + (stem in passage.title_stems) + (stem in passage.stems[:4])) for stem in present
    )
    return weight * (2 if is_guide else 1) / (1 + width / 10)


def _words(text: str) -> list[str]:
    text = re.sub(r"\b(top|back|set)[ -]up\b", r"\1up", text.casefold())
    return re.findall(r"[^\W_]+", re.sub(r"\b(log|sign)[ -]in\b", "login", text))


def _stems(text: str) -> list[str]:
    stems = []
    for word in _words(text):
        singular = re.sub(r"(?<=[^s]{2})s$", "", word.replace("ies", "y") if word.endswith("ies") else word)
        if word not in _STOP and singular not in _STOP and (same := _SAME.get(singular, singular)):
            stems.append(re.sub(r"(?<=...)(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ed|e)$", "", same)))
    return stems


@cache
def _passages() -> list[Passage]:
    folder = next(filter(Path.is_dir, FOLDERS), None)
    pages = [page for page in sorted(folder.rglob("*.md")) if page.name not in NOT_FOR_USERS] if folder else []
    return [
        Passage(name, heading, around, frozenset(_stems(heading)), _stems(_VALUE.sub("", sentence)))
        for name, page in ((page.relative_to(folder or "").as_posix(), page) for page in pages)
        for heading, text in _blocks(page.read_text(encoding="utf-8"))
        for sentence, around in _sentences(text)
    ]


def _sentences(text: str) -> Iterator[tuple[str, str]]:
    """Each with its whole paragraph, or with the rest of a long one."""
    sentences = re.split(r"(?<=[a-z)`][.?!]) (?=[A-Z\d`-])", text)
    for place, sentence in enumerate(sentences):
        yield sentence, text if len(text) <= MOST_CHARACTERS else " ".join(sentences[place : place + 3])


def _blocks(markdown: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list or table's row, with its heading. Code goes with the paragraph before it."""
    markdown = re.sub(
        r"\n+```\w*\n(.*?)```", lambda m: "\n" + " ; ".join(filter(None, m[1].split("\n"))), markdown, flags=re.DOTALL
    )
    markdown, heading = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("**", ""), ""
    for block in re.split(r"\n\s*\n", markdown.strip()):
        if block.startswith("#"):
            first, _, block = block.partition("\n")
            heading = first.lstrip("# ")
        if block.startswith("|"):
            for row in block.splitlines()[2:]:
                yield heading, ": ".join(filter(None, (cell.strip() for cell in re.split(r"(?<!\\)\|", row))))
        else:
            items = re.split(r"(?m)^(?:-|\d+\.) ", block)
            yield from ((heading, " ".join(item.split())) for item in items if item.strip())


@cache
def _rarity() -> dict[str, float]:
    counts = Counter(stem for passage in _passages() for stem in {*passage.stems, *passage.title_stems})
    return {stem: log(1 + len(_passages()) / count) for stem, count in counts.items()}
