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
NOT_FOR_USERS = ("architecture.md", "figures.md", "demo.md", "assistant.md", "python.md")
QUOTED = 2
MOST_CHARACTERS = 700
NEAR_WORDS = 30  # Words further apart than this are not about one thing.
_STOP = frozenset(re.findall(r"\w+", """
    a an the of in on at to for from by with into as and or so is are am be was were do does did have has can could
    should would may will i we you my our your me us it its this that there how what where when who which please hi
    hello hey thanks tell explain define mean work happen possible way if get some someone one want need go about
    difference between here portal gpufolio use find see new up out s more
"""))  # fmt: skip
_SAME = {
    "gpu": "card", "request": "ask", "create": "make", "generate": "make", "team": "project", "download": "export",
    "hour": "time", "colleague": "member", "teammate": "member", "person": "member", "student": "member",
    "notification": "notice", "alert": "notice", "notified": "notice", "apply": "propose", "proposal": "propose",
    "preemption": "preempt", "key": "token", "cli": "terminal", "shell": "terminal", "return": "give", "unused": "",
}  # fmt: skip


class Passage(NamedTuple):
    page: str
    heading: str
    text: str
    title_stems: frozenset[str]
    stems: list[str]


def look_up(asked: Asked) -> Answer:
    text = asked.query.text.casefold()
    if found := terms_in(text) or list(filter(None, [definition_of(text)])):
        return Answer(lines=found)
    wanted = set(_stems(text))
    if strange := [word for word in re.findall(r"\w+", text) if {*_stems(word)} - _rarity().keys()]:
        return cannot(f'I could not place "{strange[0][:40]}": the manual does not have that word.')
    scored = sorted(((_score(passage, wanted), passage) for passage in _passages()), key=lambda item: -item[0])
    best = [passage for score, passage in scored[:QUOTED] if score > 0 and score >= 0.7 * scored[0][0]]
    if not best:
        return cannot("I found no passage of the manual that speaks of all that together.")
    return Answer(lines=[f"The manual, under “{p.heading}” ({p.page}): {p.text[:MOST_CHARACTERS]}" for p in best])


def _score(passage: Passage, wanted: set[str]) -> float:
    """0 unless it has every word, close together or in its heading. Then short passages, and guides, come first."""
    rest = wanted - passage.title_stems
    if not wanted or not rest <= set(passage.stems) or (len(wanted) == 1 and rest):
        return 0
    places = [place for place, stem in enumerate(passage.stems) if stem in rest]
    ends = (
        next((end for end in places if end >= start and rest <= {*passage.stems[start : end + 1]}), None)
        for start in places
    )
    width = min((end - start for start, end in zip(places, ends, strict=True) if end is not None), default=0)
    if width > min(NEAR_WORDS, 5 * len(rest)):
        return 0
    weight = sum(_rarity()[stem] * (1 + (stem in passage.title_stems) + (stem in passage.stems[:6])) for stem in wanted)
    return weight * (1.5 if passage.page.startswith("guides") else 1) / (1 + width / 10)


def _stems(text: str) -> list[str]:
    stems = []
    for word in re.findall(r"[^\W_]+", text.casefold()):
        singular = re.sub(r"(?<=[^s]{2})s$", "", word.replace("ies", "y") if word.endswith("ies") else word)
        if word not in _STOP and singular not in _STOP and (same := _SAME.get(singular, singular)):
            stems.append(re.sub(r"(?<=...)(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ed|e)$", "", same)))
    return stems


@cache
def _passages() -> list[Passage]:
    folder = next(filter(Path.is_dir, FOLDERS), None)
    pages = [page for page in sorted(folder.rglob("*.md")) if page.name not in NOT_FOR_USERS] if folder else []
    return [
        Passage(page.relative_to(folder or "").as_posix(), heading, text, frozenset(_stems(heading)), _stems(text))
        for page in pages
        for heading, text in _blocks(page.read_text(encoding="utf-8"))
    ]


def _blocks(markdown: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list or table's row, with its heading. Code goes with the paragraph before it."""
    markdown = re.sub(
        r"\n+```\w*\n(.*?)```", lambda m: " " + " ; ".join(filter(None, m[1].split("\n"))), markdown, flags=re.DOTALL
    )
    markdown, heading = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown).replace("**", ""), ""
    for block in re.split(r"\n\s*\n", markdown.strip()):
        if block.startswith("#"):
            first, _, block = block.partition("\n")
            heading = first.lstrip("# ")
        if block.startswith("|"):
            for row in block.splitlines()[2:]:
                yield heading, ": ".join(filter(None, (cell.strip() for cell in re.split(r"(?<!\\)\|", row))))
        elif block:
            yield heading, " ".join(block.split())


@cache
def _rarity() -> dict[str, float]:
    counts = Counter(stem for passage in _passages() for stem in {*passage.stems, *passage.title_stems})
    return {stem: log(1 + len(_passages()) / count) for stem, count in counts.items()}
