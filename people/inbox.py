"""What awaits a user's decision. Each app that asks for decisions registers a source, in its `AppConfig.ready`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from people.models import User


@dataclass(frozen=True, slots=True)
class Item:
    kind: str  # A word or two for people, such as "Repack".
    title: str
    detail: str
    url: str  # The page on which to decide.
    at_s: int  # When the wait began.
    # If set, the inbox has buttons that post `decision=approve` or `decision=decline` here.
    decide_url: str = ""


Source = Callable[[User], Iterable[Item]]
_sources: list[Source] = []


def register(source: Source) -> Source:
    """Every page counts the items, so a source should cost one query when it has none."""
    if source not in _sources:
        _sources.append(source)
    return source


def awaiting(user: User) -> list[Item]:
    """The longest wait first."""
    return sorted((item for source in _sources for item in source(user)), key=lambda item: item.at_s)
