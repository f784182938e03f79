"""Probes for a load balancer or a service manager. They need no login, and give no detail."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, JsonResponse

from portal.database import is_behind

logger = logging.getLogger(__name__)
BROKER_TIMEOUT_S = 2


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    """The process answers. Restarting it would not mend a database that is away, so that is not checked."""
    return JsonResponse({"status": "ok"})


@login_not_required
def readyz(request: HttpRequest) -> JsonResponse:
    checks = {"database": _passes(_check_database)}
    if settings.CELERY_BROKER_URL:
        checks["broker"] = _passes(_check_broker)
    ready = all(checks.values())
    return JsonResponse({"status": "ok" if ready else "not ready", "checks": checks}, status=200 if ready else 503)


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except Exception as error:
        logger.warning("Not ready: %s", error)
        return False
    return True


def _check_database() -> None:
    connection.ensure_connection()
    if is_behind():
        raise RuntimeError("the database's schema is out of date")


def _check_broker() -> None:
    from common.workers import app

    with app.connection_for_write(connect_timeout=BROKER_TIMEOUT_S) as broker:
        broker.ensure_connection(max_retries=0, timeout=BROKER_TIMEOUT_S)
