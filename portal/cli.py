"""The `gpufolio` entry point."""

import gc
import os
import sys
import tempfile

from assistant import remote

# Django's own commands that read or change the schema themselves, or never touch it.
SCHEMA_COMMANDS = {"check", "collectstatic", "makemigrations", "migrate", "showmigrations", "spectacular", "sqlmigrate"}


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["version"]):
        print(f"gpufolio {_version()}")
    elif remote.is_wanted(arguments):  # From a login node: no settings, no home and no database.
        sys.exit(remote.main(arguments))
    elif arguments == ["mcp"]:  # It too needs none of those.
        from assistant import mcp_server

        sys.exit(mcp_server.main())
    elif arguments[:1] == ["demo"]:
        # A home of its own, so that the demo can never reach real data.
        with tempfile.TemporaryDirectory(prefix="gpufolio-demo-", ignore_cleanup_errors=True) as home:
            for name in [name for name in os.environ if name.startswith("GPUFOLIO_")]:
                del os.environ[name]
            os.environ.update(GPUFOLIO_HOME=home, DJANGO_SETTINGS_MODULE="portal.demo_settings")
            _run(arguments)
    else:
        os.environ["DJANGO_SETTINGS_MODULE"] = os.environ.get("GPUFOLIO_SETTINGS", "portal.settings")
        _run(arguments)


def _version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("gpufolio")
    except PackageNotFoundError:
        return "(not installed)"


def _open_database(name: str, arguments: list[str]) -> None:
    """If the command needs it, with the options that its own parser finds. `--help` ends here."""
    from django.core.management import CommandError, get_commands, load_command_class

    from common.commands import Command
    from portal.database import prepare_database
    from upkeep.calendar import check_calendar

    if name not in get_commands() or name in SCHEMA_COMMANDS:
        return
    command = load_command_class(get_commands()[name], name)
    try:
        options = vars(command.create_parser("gpufolio", name).parse_args(arguments))
    except CommandError:  # Running the command will print its usage.
        return
    if isinstance(command, Command) and not command.needs_database(options):
        return
    prepare_database()
    if not isinstance(command, Command) or command.checks_calendar:
        check_calendar()


def _run(arguments: list[str]) -> None:
    gc.disable()  # Imports leave next to no garbage, and looking for it would take a fifth of the start-up.
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    from portal.overview import overview

    try:
        django.setup()
        gc.freeze()
        gc.enable()
        if arguments in ([], ["help"], ["--help"], ["-h"]):
            print(overview())
            return
        _open_database(arguments[0], arguments[1:])
        execute_from_command_line(["gpufolio", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"gpufolio: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As in `gpufolio report … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
