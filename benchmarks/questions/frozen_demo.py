"""The demo with its clock stopped, so that a question has one answer."""

import gc
import os
from pathlib import Path

import django
from django.core.management import call_command


def enter_demo(home: Path) -> None:
    """Builds it there, unless an earlier run did. Models can be imported from then on."""
    os.environ.update(GPUFOLIO_HOME=str(home), DJANGO_SETTINGS_MODULE="portal.demo_settings", GPUFOLIO_DATABASE_URL="")
    home.mkdir(parents=True, exist_ok=True)
    django.setup()
    from common import clock
    from dashboards.advice.delivery import watch_delivery
    from dashboards.summaries.keeping import summarize
    from demo.build import build
    from demo.clock import LabClock
    from scheduler_bridge.control.futures import keep_futures

    call_command("migrate", verbosity=0)
    stopped_at = home / "clock"
    if not stopped_at.exists():
        gc.disable()
        live = build()
        gc.enable()
        summarize()
        watch_delivery()
        keep_futures()
        stopped_at.write_text(str(live.clock.now_s))
    clock.use(LabClock(int(stopped_at.read_text())))
