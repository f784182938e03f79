"""The names in a question, among those that the asker may see. Nothing hidden is looked up, so nothing can leak."""

import re
from collections import Counter
from typing import NamedTuple

from django.db.models.functions import Lower

from assistant.asker import Asker
from budgets.models import GpuModel
from scheduler_bridge.models import Cluster, Node

MOST_WORDS = 4
# The makers' usual numbering, so that a model which the site lacks is told apart from a job's id.
_LIKE_A_MODEL = re.compile(r"((?:[abhlptvk]|g[bh]|mi|rtx)\d{1,4}[a-z]??)s?")


class Name(NamedTuple):
    slot: str
    value: str


class Names:
    def __init__(self, asker: Asker, words: list[str]) -> None:
        self._asker = asker
        spellings = {spelling for place in range(len(words)) for spelling, _ in _spellings(words[place:])}
        nodes = Node.objects.annotate(lowered=Lower("name")).filter(lowered__in=spellings)
        models = dict(GpuModel.objects.values_list("key", "name"))
        kinds = {
            "user": {name.casefold(): name for name in asker.users_called(spellings)},
            "award": dict(asker.awards().values_list("key", "reference")),
            "cost_centre": _by_code(asker.cost_centres()),
            "node": dict(nodes.values_list("lowered", "name")),
            "project": {name: name for name in asker.projects_by_name()},
            "model": {f"{key}s": name for key, name in models.items()} | models,
            "cluster": {name.casefold(): name for name in Cluster.objects.values_list("name", flat=True)},
        }
        self.known: dict[str, list[Name]] = {}
        for slot, names in kinds.items():
            for spelling, value in names.items():
                self.known.setdefault(spelling, []).append(Name(slot, value))

    def at_start_of(self, words: list[str]) -> tuple[list[Name], int]:
        """All that go by the longest name there, and its length in words."""
        found = ((self.known[spelling], length) for spelling, length in _spellings(words) if spelling in self.known)
        return next(found, ([], 0))

    def odd_one(self, word: str) -> Name | None:
        """For a word that is nothing else: a job's id or name, or a model that the site does not have."""
        if self._asker.jobs_called(word).exists():
            return Name("job", word)
        model = _LIKE_A_MODEL.fullmatch(word)
        return Name("model", model[1].upper()) if model else None


def _by_code(names: set[str]) -> dict[str, str]:
    """ "CC-100 Vision" also goes by CC-100, if no other does."""
    codes = Counter(name.split()[0].casefold() for name in names)
    short = {code: name for name in names if codes[code := name.split()[0].casefold()] == 1 and re.search(r"\d", code)}
    return short | {name.casefold(): name for name in names}


def _spellings(words: list[str]) -> list[tuple[str, int]]:
    """The longest first. "long context" may be the project long-context."""
    lengths = range(min(MOST_WORDS, len(words)), 0, -1)
    return [(gap.join(words[:length]), length) for length in lengths for gap in (" ", "-", "_", "/")]
