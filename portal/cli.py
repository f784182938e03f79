"""The `gpufolio` entry point."""

import gc
import os
import sys
import tempfile

from assistant import remote

# These read or change the schema themselves, or never touch it.
NEED_NO_DATABASE = {
    "check", "collectstatic", "help", "kubernetes", "makemigrations", "migrate", "pack", "restore", "showmigrations",
    "simulate", "spectacular", "sqlmigrate",
}  # fmt: skip


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["version"]):
        print(f"gpufolio {_version()}")
    elif remote.is_wanted(arguments):  # From a login node: no settings, no home and no database.
        sys.exit(remote.main(arguments))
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


def _needs_database(arguments: list[str]) -> bool:
    if {"-h", "--help"} & set(arguments):
        return False
    if arguments[0] == "evolve":  # Only for --cluster, which may be shortened.
        return any(argument.startswith("--cl") for argument in arguments)
    return arguments[0] not in NEED_NO_DATABASE


def _run(arguments: list[str]) -> None:
    gc.disable()  # Imports leave next to no garbage, and looking for it would take a fifth of the start-up.
    import django
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line, get_commands
    from django.urls import set_urlconf

    from portal.database import prepare_database
    from portal.overview import overview

    try:
        django.setup()
        gc.freeze()
        gc.enable()
        if arguments in ([], ["help"], ["--help"], ["-h"]):
            print(overview())
            return
        if arguments[0] in get_commands() and _needs_database(arguments):
            prepare_database()
            if arguments[0] != "backup":  # It copies rows as they are.
                from upkeep.calendar import check_calendar

                check_calendar(adopt=arguments[0] == "rebuild_usage")
        if get_commands().get(arguments[0]) in set(settings.GPUFOLIO_APPS) - {"portal"}:  # Its commands serve pages.
            set_urlconf("portal.links")
        execute_from_command_line(["gpufolio", *arguments])
    except ImproperlyConfigured as error:
        sys.exit(f"gpufolio: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # As in `gpufolio report … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
