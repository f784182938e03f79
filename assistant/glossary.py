"""The manual's glossary, which is the one place where a word is defined. Its page and the assistant both read it."""

import re
from functools import cache
from typing import NamedTuple

from assistant.passages import pages, words_of


class Entry(NamedTuple):
    section: str
    word: str
    meaning: str  # In Markdown, of which it uses only code spans.

    def __str__(self) -> str:
        return f"{self.word}: {self.meaning}"

    @property
    def spans(self) -> list[str]:
        """The meaning as text and code in turns."""
        return self.meaning.split("`")


@cache
def entries() -> dict[str, Entry]:
    """By word, in the glossary's order."""
    found = {}
    for section in pages()["glossary.md"].split("\n## ")[1:]:
        heading, _, table = section.partition("\n")
        for row in table.strip().splitlines()[2:]:
            word, meaning = (cell.strip() for cell in row.strip("|").split("|"))
            found[word] = Entry(heading, word, meaning)
    return found


def entry_for(term: str) -> Entry | None:
    """Whatever its case, hyphens, article or number."""
    return next((entry for word, entry in entries().items() if _key(word) == _key(term)), None)


def _key(term: str) -> str:
    return re.sub(r"^(an?|the) |s$", "", " ".join(words_of(term)))
