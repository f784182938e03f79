"""A question as typed values. The rules, a language model, the API and MCP all make one, and the portal answers it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

ME = "me"
OURS = "ours"
LATEST = "latest"
KEY_MARK = "@"  # Before the portal's own key of a job, since schedulers reuse their ids.
MAX_LENGTH = 500
MAX_NUMBER = 10**9


def _slot(about: str, default: Any = "") -> Any:
    return field(default=default, metadata={"about": about})


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """Names are text. Each is looked up within the asker's rights when the query is answered."""

    __pydantic_config__ = {"extra": "forbid"}  # For MCP, which would otherwise drop a slot that it does not know.

    measure: str = field(metadata={"about": "What is asked."})
    project: str = _slot(f'A project or portfolio, by name, path or account. "{OURS}" is all that the asker may see.')
    user: str = _slot(f'A user of a scheduler, or "{ME}".')
    job: str = _slot(f'A job\'s id or name, or "{LATEST}".')
    cluster: str = _slot("A cluster's name.")
    node: str = _slot("A node's name.")
    model: str = _slot("A GPU model, as in H100.")
    award: str = _slot("An award's reference.")
    cost_centre: str = _slot("A cost centre's name.")
    period: str = _slot("A quarter, month, day or days: 2026Q4, 2026-10, 2026-10-05 or 2026-10-05..2026-10-11.")
    at: str = _slot("A past moment, in the site's zone unless it names one: 2026-10-05T14:00.")
    state: str = _slot("Keeps only what is in this state. Each measure lists its own.")
    job_class: str = _slot("batch, training, debug, interactive or serving.")
    figure: str = _slot("The figure to lead with, rank by and hold to a bound. Each measure lists its own.")
    by: str = _slot("What to group by. Each measure lists its own.")
    order: str = _slot("most or least, to rank the groups.")
    limit: int | None = _slot("How many groups to give.", None)
    above: float | None = _slot("Keeps groups whose figure is greater. Shares are from 0 to 1, times in seconds.", None)
    below: float | None = _slot("Keeps groups whose figure is less.", None)
    gpus: int | None = _slot("The cards of one job.", None)
    hours: float | None = _slot("How long one job would run.", None)
    count: int | None = _slot("How many such jobs.", None)
    text: str = _slot("A term, a setting's name or a how-to question, in English.")
    compare: str = _slot("The slot that has a second value: project, user, job, cluster, model, period or state.")
    against: str = _slot("That second value.")

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in ("", None)}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """From JSON or from the texts of an address. A ValueError names what is wrong."""
        if strange := sorted(values.keys() - SLOTS.keys()):
            raise ValueError(f'A query has no slot "{strange[0][:40]}". It has: {", ".join(SLOTS)}.')
        given = {name: _value(name, value) for name, value in values.items() if value not in ("", None)}
        if "measure" not in given:
            raise ValueError("Give a measure.")
        return cls(**given)


SLOTS: dict[str, str] = {slot.name: slot.metadata["about"] for slot in fields(Query)}
NUMBERS: dict[str, type] = {"limit": int, "gpus": int, "count": int, "hours": float, "above": float, "below": float}


def _value(name: str, value: Any) -> Any:
    if not isinstance(value, str | int | float) or len(text := str(value).strip()) > MAX_LENGTH:
        raise ValueError(f"{name} must be a number, or a text of at most {MAX_LENGTH} characters.")
    if name not in NUMBERS:
        return "".join(filter(str.isprintable, text))
    try:
        number = NUMBERS[name](text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= MAX_NUMBER or (number == 0 and name not in ("above", "below")):
        raise ValueError(f"{name} must be a {'whole ' if NUMBERS[name] is int else ''}number from 1 to {MAX_NUMBER:,}.")
    return number
