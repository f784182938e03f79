"""Slurm's compressed lists of hosts and of array tasks."""

import re
from itertools import product
from math import prod

from tabular import limits
from tabular.faults import quoted

MAX_HOSTS = 100_000

_HOST = r"(?:[^\[\],;\s]|\[[^\[\]]*\])++"
_PLAIN_HOST = re.compile(rf"[\w.-]{{1,{limits.ID_CHARS}}}")
_LIST = re.compile(rf"(?:[,;\s]|{_HOST})*+")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18})(?::([1-9]\d{0,8}))?)?", re.ASCII)


def expand(text: str, limit: int = MAX_HOSTS) -> list[str]:
    """`gpu[01-02],big` is gpu01, gpu02 and big. Raises ValueError before it builds more than `limit` names."""
    if limit > 0 and _PLAIN_HOST.fullmatch(text):
        return [text]
    if not _LIST.fullmatch(text):
        raise ValueError(f"{quoted(text)} has a bracket out of place. Write a list as in gpu[01-04,07].")
    hosts: list[str] = []
    for host in re.findall(_HOST, text):
        pieces = re.split(r"\[(.*?)\]", host, flags=re.DOTALL)  # Text and ranges by turns.
        if len(pieces) > 2 * limits.ID_CHARS:
            raise _too_long(host)
        ranges = [_ranges(piece, text) for piece in pieces[1::2]]
        if len(hosts) + prod(sum(len(numbers) for numbers, _ in group) for group in ranges) > limit:
            raise ValueError(f"{quoted(text)} lists more than {limit:,} names. Check its ranges.")
        choices = [[piece] for piece in pieces]
        choices[1::2] = [[f"{n:0{width}}" for numbers, width in group for n in numbers] for group in ranges]
        if sum(max(map(len, choice)) for choice in choices) > limits.ID_CHARS:
            raise _too_long(host)
        hosts += map("".join, product(*choices))
    return hosts


def _too_long(host: str) -> ValueError:
    return ValueError(f"{quoted(host)} gives a name of over {limits.ID_CHARS} characters. Shorten it.")


def _ranges(inside: str, text: str) -> list[tuple[range, int]]:
    """Each range between one pair of brackets, with the width that its zeros pad it to."""
    ranges = []
    for part in inside.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{quoted(text)} has the bad range {quoted(part)}. Write a list as in gpu[01-04,07].")
        ranges.append((range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)), len(match[1])))
    return ranges
