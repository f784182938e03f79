"""What users declare in a job's comment, and health checks in a node's. Only numbers and known words come out."""

import re
from typing import NamedTuple

from engine.units import DAY_S, HOUR_S, MINUTE_S

SIGNALS = ("USR1", "USR2", "TERM", "INT", "HUP")
_UNITS_S = {"s": 1, "m": MINUTE_S, "": MINUTE_S, "h": HOUR_S, "d": DAY_S}  # A bare number is minutes, as in --time.
_MIN_RUNTIME = re.compile(r"min-runtime=(\d{1,6}(?:\.\d{1,3})?)([smhd]?)", re.ASCII)


class Declared(NamedTuple):
    min_runtime_s: int | None = None
    checkpoint_signal: str = ""
    job_class: str = ""
    has_fault: bool = False


def declared_by(comment: str) -> Declared:
    """As in `gpufolio min-runtime=2h checkpoint`. Text before `gpufolio` or after a semicolon is the user's own."""
    declared = Declared()
    for word in _words(comment):
        name, _, value = word.partition("=")
        if match := _MIN_RUNTIME.fullmatch(word):
            declared = declared._replace(min_runtime_s=round(float(match[1]) * _UNITS_S[match[2]]))
        elif name == "checkpoint" and (signal := value.upper().removeprefix("SIG") or "USR1") in SIGNALS:
            declared = declared._replace(checkpoint_signal=signal)
        elif name == "class" and value in ("training", "batch", "quantization", "serving"):
            declared = declared._replace(job_class=value)
        else:
            declared = declared._replace(has_fault=True)
    return declared


def sick_cards(comment: str, cards: int) -> tuple[int, ...]:
    """As in `gpufolio sick=0,3`, or `gpufolio sick` for the whole node."""
    for word in _words(comment):
        name, _, value = word.partition("=")
        if name == "sick":
            listed = {int(number) for number in re.findall(r"\d{1,4}", value)} & set(range(cards))
            return tuple(sorted(listed or range(cards)))
    return ()


def _words(comment: str) -> list[str]:
    match = re.search(r"(?:^|[\s;])gpufolio[:\s]([^;]*)", comment.lower())
    return match[1].split() if match else []
