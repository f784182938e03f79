import json
from typing import Any

from django.core.management.base import CommandParser

from budgets.balances import Spending, balances
from budgets.charges import accrue
from budgets.models import DailyUsage, QuarterUsage
from budgets.periods import parse_period
from budgets.quarters import Quarter
from budgets.statements import lines
from budgets.statements.months import last_ended
from budgets.statements.reading import statements_of
from budgets.statements.rows import write_statements
from budgets.usage import GROUPINGS, totals
from common import commands
from common.templatetags.figures import amount, when
from engine.units import DECIMALS, HOUR_S, in_cards
from scheduler_bridge.clusters import find_cluster
from scheduler_bridge.models import Job


class Command(commands.Command):
    help = "Print usage, balances, delivery, statements, jobs, fragmentation or a past moment, as a table, JSON or CSV."

    def add_arguments(self, parser: CommandParser) -> None:
        reports = parser.add_subparsers(dest="report", required=True)

        usage = reports.add_parser("usage", help="Card-hours, funded or not, the largest first.")
        usage.add_argument("--by", choices=list(GROUPINGS), default="project", help="Default: project.")
        usage.add_argument("--period", metavar="P", help="Such as 2026Q4 or 2026-08. Default: all time.")
        commands.add_format_argument(usage)

        balance = reports.add_parser("balances", help="GPU-hours for each project and portfolio.")
        balance.add_argument("--period", metavar="P", help="Such as 2026Q4 or 2026-08. Default: the current quarter.")
        commands.add_format_argument(balance)

        delivery = reports.add_parser("delivery", help="GPU-hours owed and delivered, by project and portfolio.")
        delivery.add_argument("--period", metavar="P", help="Such as 2026Q4 or 2026-08. Default: the current quarter.")
        commands.add_format_argument(delivery)

        statement = reports.add_parser("statement", help="What a month costs: as it was issued, or else its draft.")
        statement.add_argument(
            "--by", choices=list(lines.GROUPINGS), default="cost_centre", help="Default: cost_centre."
        )
        statement.add_argument("--period", metavar="P", help="Such as 2026-08 or 2026Q3. Default: last month.")
        commands.add_format_argument(statement)

        fragmentation = reports.add_parser("fragmentation", help="Free against deployable cards for each spec.")
        fragmentation.add_argument("--cluster", required=True, metavar="NAME")
        commands.add_format_argument(fragmentation)

        moment = reports.add_parser("moment", help="What was free, what ran, and why jobs waited, at a past time.")
        moment.add_argument("--cluster", required=True, metavar="NAME")
        moment.add_argument("--at", required=True, metavar="TIME", help="As in 2026-10-01T09:30Z.")
        commands.add_format_argument(moment)

        days: dict[str, Any] = {"default": "", "metavar": "P", "help": "2026Q4, 2026-08 or 2026-08-03..2026-08-16."}
        advice = reports.add_parser("advice", help="What enforce would have stopped while a cluster was advised.")
        advice.add_argument("--period", **days)
        scorecard = reports.add_parser("scorecard", help="Two periods side by side: by default, around enforce.")
        scorecard.add_argument("--before", **days)
        scorecard.add_argument("--after", **days)
        for report in (advice, scorecard):
            report.add_argument("--cluster", default="", metavar="NAME")
            commands.add_format_argument(report)

        brief = reports.add_parser("brief", help="Who got what was promised, what was wasted, and what to do.")
        brief.add_argument("--period", default="", metavar="P", help="Such as 2026Q4 or 2026-08. Default: the latest.")
        brief.add_argument("--format", choices=["table", "json"], default="table", help="Default: table.")

        jobs = reports.add_parser("jobs", help="What each job held, left idle and cost, the most idle first.")
        jobs.add_argument("--period", metavar="P", help="Such as 2026Q4 or 2026-08. Default: the current quarter.")
        jobs.add_argument("--cluster", metavar="NAME")
        commands.add_format_argument(jobs)

    def handle(self, *args: Any, **options: Any) -> None:
        accrue()
        getattr(self, f"report_{options['report']}")(options)

    def report_usage(self, options: dict[str, Any]) -> None:
        period = None if options["period"] is None else parse_period(options["period"])
        quarter = Quarter.containing(period.first_day) if period else None
        table: Any = DailyUsage.objects if options["by"] == "day" or period != quarter else QuarterUsage.objects
        usage = table.during(period) if period else table.all()
        # Scripts know the raw figure as `gpu_hours`. People, who read the table, get only its true name.
        names = ["card_hours"] if options["format"] == "table" else ["gpu_hours", "card_hours"]
        rows = [
            {"name": total.name} | dict.fromkeys(names, round(total.card_hours, DECIMALS))
            for total in totals(usage, options["by"], quarter)
        ]
        self.write_rows(rows, ["name", *names], options["format"])

    def report_balances(self, options: dict[str, Any]) -> None:
        period = Quarter.current() if options["period"] is None else parse_period(options["period"])
        if isinstance(period, Quarter):
            found: dict[str, Spending] = {balance.path: balance for balance in balances(period).values()}
        else:
            from dashboards.delivery import deliveries  # It has a month's part of each budget, and loads pandas.

            found = {node.path: Spending(budget=node.budget, used=node.used) for node in deliveries(period).values()}
        amounts = ["budget", "used", "remaining"]
        rows = [
            {"path": path} | {name: round(getattr(balance, name) / HOUR_S, DECIMALS) for name in amounts}
            for path, balance in found.items()
        ]
        self.write_rows(rows, ["path", *amounts], options["format"])

    def report_delivery(self, options: dict[str, Any]) -> None:
        from dashboards.delivery import deliveries  # It loads pandas.

        def in_hours(seconds: int | None) -> float | None:
            return None if seconds is None else round(seconds / HOUR_S, DECIMALS)

        period = Quarter.current() if options["period"] is None else parse_period(options["period"])
        found, amounts = deliveries(period).values(), ["budget", "asked", "owed", "delivered", "used"]
        if any(node.covered is None for node in found):
            self.warn(f"what was owed in {period} is unknown, as no cluster has both nodes and jobs on record then.")
        rows = [
            {"path": node.path}
            | {name: in_hours(getattr(node, name)) for name in amounts}
            | {"of_owed": None if node.ratio is None else round(node.ratio, 4), "verdict": node.verdict.value}
            for node in found
        ]
        self.write_rows(rows, ["path", *amounts, "of_owed", "verdict"], options["format"])

    def report_statement(self, options: dict[str, Any]) -> None:
        period = last_ended() if options["period"] is None else parse_period(options["period"])
        write_statements(self, statements_of(period), options["by"], options["format"])

    def report_advice(self, options: dict[str, Any]) -> None:
        from dashboards.reports.printing import print_advice  # It loads pandas.

        print_advice(self, options)

    def report_scorecard(self, options: dict[str, Any]) -> None:
        from dashboards.reports.printing import print_scorecard  # It loads pandas.

        print_scorecard(self, options)

    def report_brief(self, options: dict[str, Any]) -> None:
        from dashboards.reports.printing import print_brief  # It loads pandas.

        print_brief(self, options)

    def report_fragmentation(self, options: dict[str, Any]) -> None:
        from scheduler_bridge.state.fragmentation import spec_fits  # It loads the whole engine.

        rows = [
            {"spec": fit.spec, "free": in_cards(fit.free_parts), "deployable": in_cards(fit.deployable_parts)}
            for fit in spec_fits(find_cluster(options["cluster"]))
        ]
        self.write_rows(rows, ["spec", "free", "deployable"], options["format"])

    def report_jobs(self, options: dict[str, Any]) -> None:
        from dashboards.job_report.rows import JobRows  # It loads pandas.

        period = Quarter.current() if options["period"] is None else parse_period(options["period"])
        jobs = Job.objects.all() if options["cluster"] is None else find_cluster(options["cluster"]).jobs.all()
        names, figures = (
            ["job", "cluster", "user"],
            ["card_hours", "idle_card_hours", "utilization", "coverage", "cost"],
        )
        rows = [
            {name: row[name] for name in names} | {name: row[name] and round(row[name], DECIMALS) for name in figures}
            for row in JobRows(jobs, period)
        ]
        self.write_rows(rows, [*names, *figures], options["format"])

    def report_moment(self, options: dict[str, Any]) -> None:
        from dashboards.moment_report import moment_report  # These load the whole engine.
        from scheduler_bridge.state.moments import past_time_s

        report = moment_report(find_cluster(options["cluster"]), at_s := past_time_s(options["at"]))
        if options["format"] == "json":
            self.stdout.write(json.dumps(report, indent=2))
            return
        if options["format"] == "table":
            held, free = amount(report["held"]), amount(report["free"])
            self.stdout.write(f"{report['cluster']} at {when(at_s)}. Cards held: {held}. Cards free: {free}.\n\n")
        blank = dict.fromkeys(("job", "state", "project", "user", "cards", "since", "nodes", "reason", "source"), "")
        jobs = [job | {"state": "waiting"} for job in report["waiting"]]
        jobs += [job | {"state": "running", "nodes": ",".join(job["nodes"])} for job in report["running"]]
        rows = [blank | {name: value for name, value in job.items() if value is not None} for job in jobs]
        self.write_rows(rows, list(blank), options["format"])
        for note in report["notes"]:
            self.stderr.write(note)
