"""The Slurm side of the commands `connect` and `doctor`."""

from argparse import BooleanOptionalAction
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from common.commands import Command
from scheduler_bridge.backends.slurm.connection import Connection
from scheduler_bridge.backends.slurm.setup import proposal as proposing
from scheduler_bridge.backends.slurm.setup.connecting import BACKEND, HISTORY_DAYS, connect, found_on
from scheduler_bridge.backends.slurm.setup.doctor import Diagnosis, diagnose
from scheduler_bridge.models import Cluster


def add_connect_arguments(parser: CommandParser) -> None:
    def path(text: str) -> str:
        return text and str(Path(text).absolute())

    add = parser.add_argument_group("Slurm").add_argument
    add("--slurm-conf", type=path, metavar="FILE", help="Default: the one that Slurm's commands find.")
    add("--bin-dir", type=path, metavar="FOLDER", help="Where Slurm's commands are. Default: on the PATH.")
    add("--rest-url", metavar="URL", help="Read through slurmrestd.")
    add("--token-file", type=path, metavar="FILE", help="It holds the JWT for slurmrestd.")
    add("--token-variable", metavar="NAME", help="Or this environment variable does.")
    add("--commands", action=BooleanOptionalAction, help="With --rest-url, use the commands too. Enforcing needs them.")
    add("--slurm-cluster", metavar="NAME", help="Its ClusterName, where slurmrestd does not tell.")
    add("--qos-prefix", metavar="WORD", help="Begins the names of gpufolio's QOSes. Default: gpufolio.")
    add("--timeout", dest="timeout_s", type=int, metavar="SECONDS", help="For each call. Default: 30.")
    add("--hold", dest="hold_s", type=int, metavar="SECONDS", help="A hold lifts by itself after this. Default: 3600.")
    add("--max-job-writes", type=int, metavar="N", help="For order and comments, in one cycle. Default: 100.")
    add("--order-depth", type=int, metavar="N", help="How many waiting jobs are put in order. Default: 50.")
    add("--history-days", type=int, default=HISTORY_DAYS, metavar="N", help="Of past jobs to read. Default: 90.")
    add("--accept-budgets", action="store_true", help="Make the proposed projects, with their budgets.")
    add("--budgets-out", type=Path, metavar="FILE", help="Save the proposal, to edit and give to import_budgets.")


def run_connect(command: Command, options: dict[str, Any]) -> None:
    known = Cluster.objects.filter(name__iexact=options["name"].strip(), backend=BACKEND).first()
    given = {field.name: options[field.name] for field in fields(Connection) if options.get(field.name) is not None}
    if not known:
        given.setdefault("commands", not given.get("rest_url"))
    connection = replace(Connection.from_json(known.connection if known else {}), **given)
    cluster, site = connect(
        actor=None, name=options["name"], connection=connection, history_days=options["history_days"]
    )
    say = command.stdout.write
    say(f"{cluster} is connected, in {cluster.mode} mode.\n\n")
    for name, value in found_on(cluster, site).items():
        say(f"  {name:<20}{value}")
    proposal = proposing.propose(cluster, site)
    if proposal.projects:
        say(f"\nProposed GPU-hours for {proposal.quarter}, from {proposal.days} days of use:\n\n")
        command.write_rows([each._asdict() for each in proposal.projects], proposing.Project._fields, "table")
    if options["budgets_out"]:
        try:
            options["budgets_out"].write_text(proposal.as_csv(), encoding="utf-8")
        except OSError as error:
            raise CommandError(f"{options['budgets_out']} cannot be written: {error.strerror}.") from error
    if proposal.projects and options["accept_budgets"]:
        summary = proposing.accept(actor=None, proposal=proposal)
        say(f"\n{summary}")
        for warning in summary.warnings:
            command.warn(warning)
    elif proposal.projects:
        say("\nTo take these, run this again with --accept-budgets. To edit them first, with --budgets-out FILE.")
    if faults := diagnose(Connection.from_json(cluster.connection)).faults:
        command.warn(f"Settings to mend before enforcing: {len(faults)}. Run `gpufolio doctor --cluster {cluster}`.")


def run_doctor(command: Command, cluster: Cluster, output_format: str) -> bool:
    """Whether all that the contract needs is there."""
    diagnosis = diagnose(Connection.from_json(cluster.connection))
    if output_format == "table":
        _describe(command, cluster, diagnosis)
    else:
        rows = [
            {"check": each.check, "status": "ok", "why": "", "fix": ""}
            if each.is_met
            else {
                "check": each.check,
                "status": "advice" if each.is_advice else "fault",
                "why": each.why,
                "fix": each.fix,
            }
            for each in diagnosis.findings
        ]
        command.write_rows(rows, ["check", "status", "why", "fix"], output_format)
    return not diagnosis.faults


def _describe(command: Command, cluster: Cluster, diagnosis: Diagnosis) -> None:
    say = command.stdout.write
    say(f"{cluster}: Slurm {diagnosis.version}" if diagnosis.version else f"{cluster}:")
    for each in diagnosis.passed:
        say(f"ok      {each.check}")
    for each in (*diagnosis.advice, *diagnosis.faults):
        say(f"\n{'advice' if each.is_advice else 'FAULT ':<8}{each.check}\n        {each.why}")
        if each.fix:
            say(f"        {f'In {each.place}' if each.place else 'Run'}:")
            say("\n".join(f"          {line}" for line in each.fix.splitlines()))
