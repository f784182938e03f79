from django.apps import AppConfig
from django.conf import settings


class PortalConfig(AppConfig):
    name = "portal"

    def ready(self) -> None:
        if settings.CELERY_BROKER_URL:  # Celery is slow to import, so only sites that use it pay.
            from portal.celery import app

            app.set_default()
