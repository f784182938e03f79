"""Keeps an agent going through whatever the API server does."""

import logging
import time
from collections.abc import Callable
from typing import NoReturn

from scheduler_bridge.backends.base import BackendUnavailable
from scheduler_bridge.backends.kubernetes.api import Api

logger = logging.getLogger(__name__)
RECONNECT_S = 300  # A pod's token is rotated, and is read anew with the kubeconfig.
TIMEOUT_S = 10


def repeat(step: Callable[[Api], None], kubeconfig: str, every_s: float) -> NoReturn:
    said = ""
    while True:
        try:
            with Api(kubeconfig, timeout_s=TIMEOUT_S) as api:
                reconnect_at = time.monotonic() + RECONNECT_S
                while time.monotonic() < reconnect_at:
                    step(api)
                    said = ""
                    time.sleep(every_s)
        except (BackendUnavailable, OSError) as error:
            if str(error) != said:
                logger.warning("%s", said := str(error))
            time.sleep(every_s)
