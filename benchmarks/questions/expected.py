"""What an answer must say to be right."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Protocol

GPU_HOURS, CARD_HOURS, MONEY, PERCENT = r"(weighted )?GPU-hour", r"(\w+ )?card-hour", "USD", "%"
MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
DATES = re.compile(rf"\b(\d\d? (to \d\d? )?{MONTH}( \d{{4}})?|{MONTH} \d{{4}}|\d{{4}}-\d\d(-\d\d)?|\d\d?:\d\d)\b")
NUMBER = re.compile(r"(?<![\w.,#-])-?\d+(,\d{3})*(?P<decimals>\.\d+)?(?![\w-]|[.,]\d)")
DURATION = re.compile(r"\b(?:\d+(?:\.\d+)? (?:d|h|min|s|days?|hours?|minutes?)\b ?)+")
SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
NOTHING = r"\b(no|none|nothing|nobody|not)\b"


class Expected(Protocol):
    def is_in(self, answer: str) -> bool: ...


@dataclass(frozen=True)
class Figure:
    """A whole number token that rounds from the value, with its unit after it or, as a label, before it."""

    value: float
    unit: str = ""

    def is_in(self, answer: str) -> bool:
        if self.value == 0 and re.search(NOTHING, answer, re.I):
            return True
        text = DATES.sub("", answer).replace("−", "-")
        for token in NUMBER.finditer(text):
            half_a_digit = 0.5 / 10 ** (len(token["decimals"] or ".") - 1)
            allowed = min(half_a_digit, 0.05 * abs(self.value) + 0.05) + 0.0002 * abs(self.value)
            is_near = abs(float(token[0].replace(",", "")) - self.value) <= allowed
            before, after = text[: token.start()], text[token.end() :]
            if is_near and (re.match(f" ?{self.unit}", after) or re.search(f"[:,] {self.unit}s $", before)):
                return True
        return False

    def __repr__(self) -> str:
        return f"{self.value:,.2f} {self.unit.rpartition(')?')[2]}".strip()


@dataclass(frozen=True)
class Duration:
    seconds: float

    def is_in(self, answer: str) -> bool:
        for phrase in DURATION.findall(answer):
            terms = [(float(number), SECONDS[unit]) for number, unit in re.findall(r"([\d.]+) (\w)", phrase)]
            allowed = min(terms[-1][1], max(60, 0.05 * self.seconds))
            if abs(sum(number * unit for number, unit in terms) - self.seconds) <= allowed:
                return True
        return False


@dataclass(frozen=True)
class Says:
    pattern: str

    def is_in(self, answer: str) -> bool:
        return bool(re.search(self.pattern, answer, re.I))


@dataclass(frozen=True)
class Ranking:
    """The first of the rivals that the answer names are these, in this order."""

    names: list[str]
    rivals: list[str]

    def is_in(self, answer: str) -> bool:
        found = {name: match.start() for name in self.rivals if (match := re.search(word(name).pattern, answer))}
        return sorted(found, key=lambda name: found[name])[: len(self.names)] == self.names

    def __repr__(self) -> str:
        return " > ".join(self.names)


class AnyOf(list[Expected]):
    def is_in(self, answer: str) -> bool:
        return any(part.is_in(answer) for part in self)

    def __repr__(self) -> str:
        return f"({' or '.join(map(repr, self))})"


class AllOf(list[Expected]):
    def is_in(self, answer: str) -> bool:
        return all(part.is_in(answer) for part in self)


# A reply that is not a refusal is right here only if it opens by saying that there is no such thing.
REFUSAL = Says(r"\A[^.\n]*\b(there is no|there are no|no such|cannot|can't|not find|no (project|job|user|node))\b")


def word(name: str) -> Says:
    return Says(rf"(?<![\w-]){re.escape(name)}(?![\w-])")


def day(when: date) -> Says:
    return Says(rf"\b{when.day} {when:%b}|{when:%Y-%m-%d}")


def all_named(names: list[str]) -> Expected:
    """A long list may be cut short, if the answer says how long it is."""
    if not names:
        return Figure(0)
    named = AllOf(map(word, names))
    return named if len(names) <= 5 else AnyOf([named, AllOf([Figure(len(names)), AnyOf(named)])])
