import gc
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from common import commands
from portal import server
from portal.timers import Timers


class Command(commands.Command):
    help = "Open the portal on a generated lab. It runs on loopback, apart from your data, and keeps nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        server.add_port_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.DEMO:
            raise CommandError("Start the demo with `gpufolio demo`, which keeps it away from real data.")
        from dashboards.advice.delivery import watch_delivery
        from demo.build import build
        from demo.live import STEP_EVERY_S
        from scheduler_bridge.control.futures import keep_futures

        server.end_on_sigterm()
        listener, url = server.listen("127.0.0.1", options["port"])
        self.stderr.write("Generating a lab, and running its history through the engine", style_func=str)
        gc.disable()  # The build makes many objects and no garbage, so collecting only slows it.
        live = build()
        gc.enable()
        self.stdout.write(f"The demo is at {url}/  Its data is generated. Ctrl+C ends it.")
        self.stdout.flush()
        timers = Timers()
        timers.every(STEP_EVERY_S, live.step)
        timers.every(15 * STEP_EVERY_S, watch_delivery)
        timers.every(15 * STEP_EVERY_S, keep_futures)
        server.run(listener, timers)
