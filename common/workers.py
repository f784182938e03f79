"""The Celery app. It is slow to load, so modules of tasks are imported only where one is sent."""

from celery import Celery

app = Celery("gpufolio")
app.config_from_object("django.conf:settings", namespace="CELERY")
