"""Work that runs on a timer: inside `serve`, or from Celery beat when a broker is set."""

from django.conf import settings

# The dotted path of a function that takes no arguments, and the seconds between its runs.
PERIODIC = {
    "background.worker.recover_and_wake": min(10, settings.CYCLE_S),
    "budgets.charges.accrue": settings.CYCLE_S,
    "scheduler_bridge.telemetry.collecting.collect_all": 60,
    "scheduler_bridge.control.futures.keep_futures": 10,
    "dashboards.summaries.keeping.keep_up": 10,
    "dashboards.advice.delivery.watch_delivery": 60,
    "budgets.checkpoints.keep_checkpoints": 60,
    "budgets.planning.continuing.start_quarter": 60,
    "budgets.planning.decisions.lapse_requests": 300,
    "budgets.planning.exemptions.settle_exemptions": 300,
    "dashboards.summaries.forecast_basis.keep_basis": 300,
    "dashboards.advice.alerts.warn_of_budgets": 600,
    "budgets.awards.warnings.warn_of_ending_awards": 3600,
    "people.delivery.sending.deliver": settings.CYCLE_S,
    "people.events.sending.deliver_events": settings.CYCLE_S,
    "people.tokens.warn_of_ending_tokens": 3600,
    "budgets.staging.sweep_abandoned": 60,
    "importing.uploads.changes.discard_expired": 3600,
    "upkeep.retention.delete_expired": 3600,
}
