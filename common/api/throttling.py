import logging
import time

from django.conf import settings
from django.core.cache import cache
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

logger = logging.getLogger(__name__)


class Throttle(BaseThrottle):
    """So many requests for each user in each minute of the clock. DRF's own would fail with the cache."""

    def allow_request(self, request: Request, view: object) -> bool:
        key = f"requests:{request.user.pk}:{int(time.time() // 60)}"
        try:
            count = 1 if cache.add(key, 1, timeout=120) else cache.incr(key)
        except Exception as error:
            logger.warning("Requests are not throttled, as the cache failed: %s", error)
            return True
        return count <= settings.API_REQUESTS_A_MINUTE

    def wait(self) -> float:
        return 60 - time.time() % 60
