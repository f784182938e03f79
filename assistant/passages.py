"""The manual, cut into passages, and the stems of its words."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import log
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).resolve().parent
FOLDERS = (_PACKAGE / "manual", _PACKAGE.parent / "docs")  # In a wheel, and in a checkout.
NOT_FOR_USERS = (
    "architecture.md",
    "figures.md",
    "demo.md",
    "assistant.md",
    "python.md",
    "look-ahead.md",
    "placement.md",
)
MOST_CHARACTERS = 700
# A listed value, such as `cancelled`, says nothing of how to do anything.
_VALUE = re.compile(r"`[a-z]+`(?=,)|`[a-z]+(ed|ing)`")
_STOP = frozenset(re.findall(r"\w+", """
    a an the of in on at to for from by with into as and or so is are am be was were do does did have has can could
    should would may will i we you my our your me us it its this that there how what where when who which please hi
    hello hey thanks tell explain define mean work happen possible way if get some one want need go about being
    difference between here portal gpufolio use find see up s
"""))  # fmt: skip
_SAME = {
    "gpu": "card", "request": "ask", "create": "make", "new": "make", "generate": "make",
    "team": "project", "download": "export",
    "hour": "time", "colleague": "people", "teammate": "people", "person": "people", "someone": "people",
    "somebody": "people", "student": "people",
    "user": "people", "notification": "notice", "alert": "notice", "notified": "notice", "apply": "propose",
    "proposal": "propose", "preemption": "preempt", "key": "token",
    "return": "give", "extra": "time", "excel": "xlsx", "sso": "login", "schedule": "plan",
}  # fmt: skip


class Passage(NamedTuple):
    """A sentence, or a table's row."""

    page: str
    heading: str
    text: str  # With what stands around it.
    title_stems: frozenset[str]
    stems: list[str]


def words_of(text: str) -> list[str]:
    text = re.sub(r"\b(top|back|set)[ -]up\b", r"\1up", text.casefold()).replace("n't", " not")
    return re.findall(r"[^\W_]+", re.sub(r"\b(log|sign)[ -]in\b", "login", text))


def stems_of(text: str) -> list[str]:
    stems = []
    for word in words_of(text):
        singular = re.sub(r"(?<=[^s]{2})s$", "", word.replace("ies", "y") if word.endswith("ies") else word)
        if word not in _STOP and singular not in _STOP and (same := _SAME.get(singular, singular)):
            stems.append(re.sub(r"(?<=...)(.)\1$", r"\1", re.sub(r"(?<=...)(ing|ed|e)$", "", same)))
    return stems


@cache
def pages() -> dict[str, str]:
    folder = next(filter(Path.is_dir, FOLDERS), None)
    pages = [page for page in sorted(folder.rglob("*.md")) if page.name not in NOT_FOR_USERS] if folder else []
    return {page.relative_to(folder or "").as_posix(): page.read_text(encoding="utf-8") for page in pages}


@cache
def manual_words() -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", " ".join(pages().values()).lower()))


@cache
def passages() -> list[Passage]:
    return [
        Passage(name, heading, around, frozenset(stems_of(heading)), stems_of(_VALUE.sub("", sentence)))
        for name, page in pages().items()
        for heading, text in _blocks(page)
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
def rarity() -> dict[str, float]:
    counts = Counter(stem for passage in passages() for stem in {*passage.stems, *passage.title_stems})
    return {stem: log(1 + len(passages()) / count) for stem, count in counts.items()}
