"""Seeded damage to sound input. For a longer search, raise GPUFOLIO_TEST_MUTATIONS."""

import copy
import os
import re
from random import Random

COUNT = int(os.environ.get("GPUFOLIO_TEST_MUTATIONS", "25"))
TEXTS = (
    "", " ", "0", "-1", "0.5", "1e999", "nan", "9" * 25, "9" * 5000, "٣", "²", "\0", "é" * 600, "\n", '"', "|", ",",
    "/", ":", "=", "[", "n[1-99999999]", "n[3-1]", "gres/gpu=99999999999", "gpu:a100_9g.0gb:1", "0001-01-01T00:00:00",
    "9999-12-31T23:59:59Z", "2026-02-30", "Unknown", "=1+1",
)  # fmt: skip
VALUES = (*TEXTS, None, True, 0, -1, 0.5, 2**31, 2**63, 10**30, float("inf"), float("nan"), [], {}, [[]], "\ud800")


def damaged_texts(text):
    """Each has one or two words, numbers or marks replaced, doubled or dropped."""
    pieces = re.findall(r"[^\W_]+|[\W_]", text)
    for seed in range(COUNT):
        draw, changed = Random(seed), list(pieces)
        for _ in range(draw.randint(1, 2)):
            place = draw.randrange(len(changed))
            changed[place] = draw.choice(
                (draw.choice(TEXTS), draw.choice(TEXTS), draw.choice(pieces), changed[place] * 2, "")
            )
        yield "".join(changed)


def damaged_bytes(content):
    for seed in range(COUNT):
        draw = Random(seed)
        place = draw.randrange(len(content))
        yield content[:place] + draw.randbytes(draw.randint(0, 3)) + content[place + draw.choice((1, 1, 3, 10**6)) :]


def damaged_json(value):
    """Each has one member replaced or dropped."""
    for seed in range(COUNT):
        draw, changed = Random(seed), copy.deepcopy(value)
        holder, key = draw.choice(list(_members(changed)))
        if draw.random() < 0.1:
            del holder[key]
        else:
            holder[key] = draw.choice(TEXTS if isinstance(holder[key], str) and draw.random() < 0.6 else VALUES)
        yield changed


def _members(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _members(value[key])
