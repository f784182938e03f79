import json
import re
from datetime import date
from typing import Any

from django.core.management.base import CommandParser

from budgets.periods import parse_period
from common.commands import Command as BaseCommand
from common.commands import add_format_argument, progress_bar
from common.errors import Refused
from common.templatetags.figures import UNKNOWN, amount, span
from engine.capacity.changes import Named
from engine.policy import PolicyName
from replays.buy_or_rent.in_command import compare_now
from replays.buy_or_rent.question import LIFE_YEARS, POLICIES, TARGET_HOURS, Question, Step, step_from
from replays.buy_or_rent.results import result_of
from replays.buy_or_rent.suggesting import suggested_options
from replays.changes import CHECKPOINT_PERCENT
from replays.inputs.scope import latest_days
from replays.measures import percentage
from scheduler_bridge.clusters import find_cluster
from tabular.faults import quoted

_STEP = re.compile(r"(buy|rent|retire) ([0-9]{1,9}) ([^=]+?)((?: \w+=\S*)*)", re.IGNORECASE)
_TERMS = {"price": float, "purchase": float, "after_hours": float, "node_cards": int}
_EXAMPLE = '"retire 64 V100 and buy 32 H100 purchase=30000" or "rent 64 H100 price=3.5 after_hours=4"'


class Command(BaseCommand):
    help = "Replay a cluster's history with cards bought, rented or retired, and compare cost, work and waits."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--cluster", required=True)
        add("--period", help="A quarter or a month. Default: the latest quarter with jobs.")
        add("--from", type=date.fromisoformat, metavar="DAY", help="In place of the period's first day.")
        add("--to", type=date.fromisoformat, metavar="DAY", help="In place of its last day.")
        add("--option", action="append", default=[], help=f"As in {_EXAMPLE}. Repeat it. Default: more of the same.")
        add("--speed", action="append", default=[], metavar="MODEL=SPEED", help="In place of the rate card's.")
        add("--growth-percent", type=int, default=0, help="More demand of the same kind.")
        add("--target-hours", type=float, default=TARGET_HOURS, help="For the p90 wait. Default: %(default)s.")
        add(
            "--named-models",
            choices=[*map(str, Named)],
            default=str(Named.FASTER),
            help="The new models that a job tied to a model or partition may use. Default: %(default)s.",
        )
        add("--life-years", type=float, default=LIFE_YEARS, help="To write off a purchase. Default: %(default)s.")
        add("--policy", choices=[*map(str, POLICIES)], default=str(PolicyName.FAIRSHARE))
        add("--checkpoint-percent", type=int, default=CHECKPOINT_PERCENT, help="Default: %(default)s.")
        add_format_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        question = _question(options)
        with progress_bar("Replaying") as show:
            task = compare_now(question, lambda share: show(round(100 * share), 100))
        result = result_of(task)
        assert result
        if options["format"] == "json":
            self.stdout.write(json.dumps({"id": task.pk, "question": task.arguments, **result}, indent=2))
        elif options["format"] == "csv":
            self.write_rows(result["options"], list(result["options"][0]), "csv")
        else:
            self._write_table(result)

    def _write_table(self, result: dict[str, Any]) -> None:
        rows = [_for_people(row) for row in result["options"]]
        self.stdout.write(f"{result['answer']}\n\n")
        self.write_rows(rows, list(rows[0]), "table")
        self.stdout.write("")
        for key, remedy in (("idle", "Reclaiming idle cards"), ("fragmented", "Repacking")):
            gain = result["free"][key]
            size = gain and f"at most {amount(gain['card_hours'])} card-hours, or {amount(gain['cards'])} cards"
            self.stdout.write(f"{remedy} would give for free: {size or UNKNOWN}.")
        for note in result["notes"]:
            self.stderr.write(note, style_func=str)


def _for_people(row: dict[str, Any]) -> dict[str, Any]:
    unit_cost = row["cost_per_extra_card_hour"]
    return {
        "option": row["option"],
        "p90 wait": span(row["p90_wait_s"]),
        "started": percentage(row["started"]),
        "jobs done": row["completed_jobs"],
        "delivered": percentage(row["owed_delivered"]),
        "work": amount(row["work"]),
        "extra cost": amount(row["extra_cost"]),
        "for an extra card-hour": "–" if unit_cost is None and row["extra_cost"] is not None else amount(unit_cost),
    }


def _question(options: dict[str, Any]) -> Question:
    cluster = find_cluster(options["cluster"])
    period = parse_period(options["period"]) if options["period"] else None
    first_day, last_day = (period.first_day, period.last_day) if period else latest_days([cluster])
    asked = [re.split(r" (?:and|\+) ", " ".join(text.split())) for text in options["option"]]
    return Question(
        cluster=cluster.name,
        first_day=options["from"] or first_day,
        last_day=options["to"] or last_day,
        options=tuple(tuple(map(_step, texts)) for texts in asked) or suggested_options(cluster),
        speeds=dict(map(_speed, options["speed"])),
        named_models=Named(options["named_models"]),
        policy=PolicyName(options["policy"]),
        **{name: options[name] for name in ("growth_percent", "target_hours", "life_years", "checkpoint_percent")},
    )


def _step(text: str) -> Step:
    if not (match := _STEP.fullmatch(text)):
        raise Refused(f"{quoted(text)} is not a change. Write an option as in {_EXAMPLE}.")
    values = {"action": match[1].lower(), "cards": int(match[2]), "model": match[3]}
    for term in match[4].split():
        name, _, value = term.partition("=")
        try:
            values[name] = _TERMS[name](value)
        except (KeyError, ValueError):
            raise Refused(f"{quoted(term)} is not understood. Give a number for: {', '.join(_TERMS)}.") from None
    return step_from(values)


def _speed(text: str) -> tuple[str, float]:
    model, _, speed = text.rpartition("=")
    try:
        return model.strip(), float(speed)
    except ValueError:
        raise Refused(f"{quoted(text)} is not a speed. Write it as in H100=2.5.") from None
