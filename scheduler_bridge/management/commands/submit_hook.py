from typing import Any

from django.conf import settings

from common import commands
from scheduler_bridge.backends.slurm.submit_hook import USUAL_FOLDER, hook_script


class Command(commands.Command):
    help = "Print the job_submit.lua that tells Slurm's users what each job costs."

    def needs_database(self, options: dict[str, Any]) -> bool:
        return False

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(hook_script(settings.HOOK_DIR or USUAL_FOLDER), ending="")
