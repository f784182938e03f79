"""Reads and imports a file of rates."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from django.conf import settings

from budgets.imports.summary import Summary, importing_previewed
from budgets.imports.units import period_of
from budgets.models import Rate
from budgets.models.hardware import UNKNOWN_MODEL
from budgets.pricing import (
    MAX_PRICE,
    MAX_SPEED,
    MAX_WEIGHT,
    clusters_of_cards,
    first_open_usage,
    named_models_of_cards,
    rates_of,
    store_rate,
    store_speed,
    uncovered_usage_warning,
)
from budgets.quarters import Quarter
from budgets.rollup import reprice
from common import clock
from common.errors import Refused
from common.typos import suggestion, unknown_among
from people.access import require_admin
from people.models import User
from tabular import BadFile, Fault, Source
from tabular.cells import is_unset, label, optional, required_label
from tabular.faults import quoted
from tabular.layout import Layout
from tabular.table import open_table

MAX_ROWS = 1_000

_LAYOUT = Layout(
    columns={
        "model": ("gpu model",),
        "cluster": (),
        "from": ("since", "valid from", "effective from"),
        "weight": (),
        "price": (f"{settings.CURRENCY} a card-hour",),  # As the Rates page exports it.
        "speed": ("relative speed",),
    },
    required=(("model",), ("from",), ("weight",)),
    advice="A file of rates has the columns model, from and weight.",
    numbers=("weight", "price", "speed"),
    times=("from",),
)


@dataclass(frozen=True, slots=True)
class RateRow:
    row: int
    model: str
    cluster: str  # Empty for the whole site.
    since: date | None  # None for a first rate, which covers all the usage that it can.
    weight: Decimal
    price: Decimal | None
    speed: Decimal | None


def read_rates(source: Source) -> list[RateRow]:
    """Every rate of the file, or BadFile with all of its faults."""
    rates: list[RateRow] = []
    with open_table(source, _LAYOUT) as table:

        def day(text: str) -> date | None:
            if "q" in text.casefold():
                return Quarter.parse(period_of(text)).first_day
            at_s = table.times.read(text)
            return None if at_s is None else datetime.fromtimestamp(at_s, source.zone).date()

        def thousandths(text: str, most: int) -> Decimal:
            value = table.numbers.read(text, most=most)
            if round(value, 3) != value:
                table.note(row, "number", "rounded to three decimals.")
            return round(value, 3)

        parse = table.row_parser(
            {
                "model": required_label,
                "cluster": lambda text: "" if is_unset(text) or text.strip().lower() in ("all", "*") else label(text),
                "from": day,
                "weight": lambda text: thousandths(text, MAX_WEIGHT),
                "price": optional(lambda text: thousandths(text, MAX_PRICE)),
                "speed": optional(lambda text: thousandths(text, MAX_SPEED)),
            }
        )
        for row, cells in table:
            if not table.skips_total(row, cells) and (values := parse(row, cells)):
                rates.append(RateRow(row, *values))
            if len(rates) > MAX_ROWS:
                table.fault(None, None, f"has more than {MAX_ROWS:,} rates. Split it.")
                break
        if not rates and not table.faults:
            table.fault(None, None, "has a header and no rates. Add a row for each model.")
    return rates


def import_rates(*, actor: User | None, source: Source, dry_run: bool = False, confirm: str | None = None) -> Summary:
    """Rates that the file lacks stand. The usage since each rate that it changes is charged again."""
    require_admin(actor, "import rates")
    rows = read_rates(source)
    with importing_previewed(
        source, "rate", dry_run, actor=actor, cause="Rates were imported", confirm=confirm
    ) as summary:
        outcomes: Counter[str] = Counter()
        faults: list[Fault] = []
        changed: list[Rate] = []
        firsts: dict[tuple[str, str, date], int] = {}
        speeds: dict[str, RateRow] = {}
        for row, since in [(row, row.since or _first_day(row)) for row in rows]:
            try:
                if (
                    other := firsts.setdefault((row.model.casefold(), row.cluster.casefold(), since), row.row)
                ) != row.row:
                    raise Refused(
                        f"{quoted(row.model)} has another rate from {since} in row {other}. Keep one.", field="since"
                    )
                rate, outcome = store_rate(
                    actor=actor, model=row.model, cluster=row.cluster, since=since, weight=row.weight, price=row.price
                )
                is_new_speed = _store_speed(actor, rate, row, speeds)
            except Refused as error:
                faults.append(Fault(row.row, "from" if error.field == "since" else error.field, str(error)))
                continue
            outcomes["changed" if is_new_speed and outcome == "unchanged" else outcome] += 1
            if outcome != "unchanged":
                changed.append(rate)
            if not row.since:
                summary.notes.append(f"Row {row.row} has no day, and is the rate of {rate}.")
        if faults:
            raise BadFile(source.name, faults)
        for model_id in {rate.model_id for rate in changed}:
            reprice(model_id, min(rate.since for rate in changed if rate.model_id == model_id))
        summary.count(outcomes["new"], outcomes["changed"], outcomes["unchanged"])
        summary.warnings += dict.fromkeys(filter(None, map(uncovered_usage_warning, changed)))
        _warn_of_names(source, rows)
    return summary


def _store_speed(actor: User | None, rate: Rate, row: RateRow, firsts: dict[str, RateRow]) -> bool:
    """An empty cell leaves the model's speed as it is. `firsts` collects the first row that gives each model one."""
    if row.speed is None:
        return False
    if (first := firsts.setdefault(row.model.casefold(), row)).speed != row.speed:
        message = f"{quoted(row.model)} has another speed in row {first.row}. A model has one, for every day."
        raise Refused(message, field="speed")
    return store_speed(actor=actor, model=rate.model, speed=row.speed)


def _first_day(row: RateRow) -> date:
    """An earlier rate keeps its day, so that the same file means the same rate after a closing."""
    days = [rate.since for rate in rates_of(row.model, row.cluster)]
    return min([*days, first_open_usage(row.model, row.cluster) or date.max, clock.today()])


def _warn_of_names(source: Source, rows: list[RateRow]) -> None:
    """A rate card may well list cards that are yet to come, so these are no faults."""
    models = {row.model for row in rows if row.model.casefold() != UNKNOWN_MODEL}
    clusters = {row.cluster for row in rows if row.cluster}
    for kind, names, known in (("model", models, named_models_of_cards()), ("cluster", clusters, clusters_of_cards())):
        for name in unknown_among(sorted(names), known):
            source.warn(
                f"no card has the {kind} {quoted(name)}, so its rate prices nothing yet.{suggestion(name, known)}"
            )
