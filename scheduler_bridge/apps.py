from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_save


class SchedulerBridgeConfig(AppConfig):
    name = "scheduler_bridge"

    def ready(self) -> None:
        from budgets.accounts import accounts_reassigned
        from scheduler_bridge.logins.namesakes import link_namesakes
        from scheduler_bridge.reassignment import move_jobs

        accounts_reassigned.connect(move_jobs)
        post_save.connect(link_namesakes, sender=settings.AUTH_USER_MODEL)
