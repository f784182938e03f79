import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from django.core.management.base import CommandParser
from django.utils.timezone import get_default_timezone

from budgets.imports.command import add_reading_arguments, source_from
from common import commands
from common.errors import Refused
from common.templatetags.figures import amount, span
from engine.policy import Policy, PolicyName
from engine.simulation.lending import lending
from engine.simulation.referee import RUN_COLUMNS, run_rows
from engine.simulation.simulate import simulate
from replays import output_files
from replays.inputs.files import read_scenario, with_serving
from replays.measures import MEASURES, percentage
from replays.summary import share_of_owed, summarise
from scheduler_bridge.state.policy import checked_settings
from tabular import Source
from tabular.dates import parse_datetime
from tabular.faults import quoted
from tabular.times import unix_seconds

FILES = {
    "jobs": "sacct output, or the columns job, account, gpus, submit, and either duration or start and end.",
    "nodes": "As for import_nodes.",
    "budgets": "As for import_budgets.",
}
SERVING_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "utilization": ("Useful share of the cards, with serving", percentage),
    "work": ("Work done, priority-weighted card-hours", amount),
    "value": ("Value: that, less the shortfall's cost", amount),
    "shortfall": ("Serving's shortfall", lambda share: f"{share:.2%}"),
    "won_back": ("Won back from serving's peak, card-hours", amount),
}


class Command(commands.Command):
    help = "Replay a file of jobs under a policy. It writes the runs, prints the figures, and needs no database."

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def add_arguments(self, parser: CommandParser) -> None:
        for name, text in FILES.items():
            parser.add_argument(f"--{name}", required=True, metavar="FILE", help=text)
        parser.add_argument("--serving", metavar="FILE", help="A serving demand curve, with the columns time and gpus.")
        parser.add_argument(
            "--serving-peak", type=int, metavar="GPUS", help="What the service is sized for. Default: the curve's peak."
        )
        parser.add_argument("--policy", required=True, type=str.lower, choices=[*map(str, PolicyName)])
        parser.add_argument("--until", required=True, metavar="TIME", help="The end, as in 2026-10-01T00:00:00Z.")
        parser.add_argument("--runs", required=True, metavar="OUT", help="The CSV file of runs to write.")
        parser.add_argument(
            "--set",
            action="append",
            default=[],
            dest="changes",
            metavar="SETTING=VALUE",
            help="Change a setting of the policy, as in grace_s=60. May be repeated.",
        )
        parser.add_argument(
            "--checkpoint-percent",
            type=int,
            default=100,
            metavar="PERCENT",
            help="The share of jobs that keep their work when preempted. The rest start over. Default: 100.",
        )
        parser.add_argument("--format", choices=["table", "json"], default="table", help="Default: table.")
        add_reading_arguments(parser)
        group = parser.add_argument_group("for one file", "--columns is for the jobs, and the rest for all files.")
        for name in (*FILES, "serving"):
            group.add_argument(f"--{name}-sheet", metavar="SHEET")
            if name != "jobs":
                group.add_argument(f"--{name}-columns", metavar="COLUMNS")

    def handle(self, *args: Any, **options: Any) -> None:
        policy, until_s = _policy(options["policy"], options["changes"]), _until_s(options)
        sources = {name: _source(name, options) for name in FILES}
        serving = None if options["serving"] is None else _source("serving", options)
        peak = options["serving_peak"]
        if peak is not None and (peak < 0 or not serving):
            raise Refused("--serving-peak takes a number of GPUs from 0 up, and needs --serving.")
        if not 0 <= (percent := options["checkpoint_percent"]) <= 100:
            raise Refused("--checkpoint-percent takes a whole number from 0 to 100.")
        every_source = list(sources.values())
        if serving:
            every_source.append(serving)
        output_files.check_writable(options["runs"], [source.path for source in every_source])
        with self.reading(every_source, "Nothing was replayed"):
            with commands.progress_bar(sources["jobs"].path.name) as sources["jobs"].on_progress:
                scenario, trace = read_scenario(**sources, until_s=until_s, checkpoint_percent=percent)
            if serving:
                scenario = with_serving(scenario, serving, peak, forecast=policy.name == PolicyName.PLANNER)
        with commands.progress_bar(f"Replaying under {policy.name}") as report:
            replay = simulate(scenario, policy, lambda share: report(round(100 * share), 100))
        output_files.write_rows(options["runs"], RUN_COLUMNS, run_rows(scenario, replay))
        found = {
            "policy": policy.name,
            "checkpoint_percent": percent,
            "jobs": len(scenario.jobs),
            "never_started": len(trace.unstarted),
            "left_out": trace.left_out,
            **summarise(scenario, replay),
        }
        if serving:
            found["serving"] = asdict(lending(scenario, replay, policy.shortfall_cost))
        if options["format"] == "json":
            self.stdout.write(json.dumps(found, indent=2))
        else:
            self._write_tables(found)

    def _write_tables(self, found: dict[str, Any]) -> None:
        totals = [{"figure": "Jobs replayed", "value": amount(found["jobs"])}]
        totals += [{"figure": "Jobs taken to checkpoint", "value": f"{found['checkpoint_percent']}%"}]
        totals += [{"figure": measure.label, "value": measure.show(found[measure.key])} for measure in MEASURES]
        if serving := found.get("serving"):
            totals += [{"figure": label, "value": show(serving[key])} for key, (label, show) in SERVING_FIGURES.items()]
        teams = [
            {"project": team["team"]}
            | {f"{key} (GPU-hours)": float(team[key]) for key in ("budget", "owed", "delivered", "charged")}
            | {"of owed": percentage(share_of_owed(team))}
            | {"p90 wait": span(team["waits"]["p90_s"]) if team["waits"] else "–"}
            for team in found["teams"]
        ]
        waits = [
            {"class": name, "jobs": wait["jobs"], "started": percentage(wait["started"])}
            | {"median wait": span(wait["p50_s"]), "p90 wait": span(wait["p90_s"])}
            for name, wait in found["waits_by_class"].items()
        ]
        models = [
            {"project": team["team"], "model": each["model"]}
            | {f"{key} (GPU-hours)": float(each[key]) for key in ("owed", "delivered")}
            | {"of owed": percentage(share_of_owed(each))}
            for team in found["teams"]
            for each in team.get("models", ())
        ]
        sections: list[list[dict[str, Any]]] = [totals, teams, models, waits]
        for number, rows in enumerate(filter(None, sections)):
            if number:
                self.stdout.write("")
            self.write_rows(rows, list(rows[0]), "table")


def _source(name: str, options: dict[str, Any]) -> Source:
    columns = options["columns" if name == "jobs" else f"{name}_columns"]
    sheet = options[f"{name}_sheet"] or options["sheet"]
    return source_from(options[name], options | {"columns": columns, "sheet": sheet})


def _policy(name: str, changes: list[str]) -> Policy:
    settings = {}
    for change in changes:
        setting, equals, value = change.partition("=")
        if not equals or setting.strip() == "name":
            raise Refused(f"--set {quoted(change)} is not a setting with a value. Write it as in --set grace_s=60.")
        settings[setting.strip()] = value
    return replace(Policy(**checked_settings(settings)), name=PolicyName(name))


def _until_s(options: dict[str, Any]) -> int:
    try:
        moment = parse_datetime(options["until"], options["date_order"])
        return int(unix_seconds(moment, options["timezone"] or get_default_timezone()))
    except ValueError as error:
        raise Refused(f"--until {error}") from error
