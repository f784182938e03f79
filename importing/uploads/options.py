"""The options of an import, as the page and the API both take them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.core.exceptions import ValidationError

from budgets.imports.command import source_from
from budgets.quarters import Quarter
from common.errors import Refused
from tabular import Source

DECIMALS = [("point", "Point: 1,234.5"), ("comma", "Comma: 1.234,5")]
DATE_ORDERS = [("dmy", "Day first"), ("mdy", "Month first")]
HELP = {
    "cluster": "The name of the cluster that the nodes or jobs are on. A new name adds a cluster.",
    "as_typed": "Otherwise, a file with jobs that are stored on another cluster is refused.",
    "model": "The GPU model of nodes for which the file names none, such as H100.",
    "correct_past": "A changed model was a mistake, not a swap: correct past charges and supply too.",
    "replace": "Retire the nodes, or unfund the projects, that the file does not list.",
    "period": "For budgets. Import this quarter alone, or name one for the file, as in 2026Q4.",
    "columns": "The column names, with commas between, for a file with no header.",
    "timezone": "Of times that state no offset, such as Europe/Berlin. Default: the site's.",
    "encoding": "Such as cp1252 or shift_jis.",
    "delimiter": "The character between columns, or the word tab.",
    "decimal": "For numbers such as 1,234.",
    "date_order": "For dates such as 03/04/2026.",
    "sheet": "The name of a workbook's sheet.",
}


def check_zone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValidationError("That is not a time zone. Use a name such as Europe/Berlin.") from None


def check_quarter(name: str) -> None:
    try:
        Quarter.parse(name)
    except Refused as error:
        raise ValidationError(str(error)) from None


def quarter_in(options: Mapping[str, Any]) -> Quarter | None:
    return Quarter.parse(options["period"]) if options.get("period") else None


def source_with(path: Path, name: str, options: Mapping[str, Any]) -> Source:
    given = {option: value for option, value in options.items() if value}
    if "timezone" in given:
        given["timezone"] = ZoneInfo(given["timezone"])
    return replace(source_from(str(path), given), name=name)
