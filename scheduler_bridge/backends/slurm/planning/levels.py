"""Gives a line of jobs falling levels, changing as few as it can."""

from collections.abc import Sequence
from itertools import pairwise


def falling_levels(present: Sequence[int], highest: int) -> list[int]:
    """Each from 1 to `highest`, which is no less than their number. A present level of 0 is none."""
    count = len(present)
    # Two levels can both stay if there is room between them for the jobs between them.
    chains: list[list[int]] = []
    for place, level in enumerate(present):
        if count - place <= level <= highest - place:
            before = (chain for chain in chains if present[chain[-1]] - level >= place - chain[-1])
            chains.append([*max(before, key=len, default=[]), place])
    kept = [(place, present[place]) for place in max(chains, key=len, default=[])]
    gap = max(1, highest // (8 * count + 1))  # Leaves room both between jobs and beyond either end.
    if not kept:
        return [min(highest, highest * 3 // 4 + count) - place * gap for place in range(count)]
    levels = list(present)
    for (first, upper), (last, lower) in pairwise([(-1, highest + 1), *kept, (count, 0)]):
        even = (upper - lower) // (last - first)
        for place in range(first + 1, last):
            if first < 0:
                levels[place] = lower + (last - place) * min(gap, even)
            else:
                levels[place] = upper - (place - first) * (min(gap, even) if last == count else even)
    return levels
