from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from common import commands
from people.onboarding import first_admin_link
from portal import server
from portal.timers import Timers


class Command(commands.Command):
    help = "Run the portal and its control loop. The first time, it prints a link that sets up the admin."

    def add_arguments(self, parser: CommandParser) -> None:
        server.add_port_argument(parser)
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")

    def handle(self, *args: Any, **options: Any) -> None:
        server.end_on_sigterm()
        listener, url = server.listen(options["host"], options["port"])
        url = settings.PUBLIC_URL or url
        self.stdout.write(f"gpufolio is at {url}/")
        if link := first_admin_link():
            self.stdout.write(f"There is no admin yet. Set one up at {url}{link}")
        self.stdout.flush()
        timers = Timers()
        if settings.CELERY_BROKER_URL:
            self.stderr.write("A broker is set, so Celery's worker and beat run the control loop.", style_func=str)
        else:
            timers.start_site_work()
        server.run(listener, timers)
