from django.apps import AppConfig


class SchedulerBridgeConfig(AppConfig):
    name = "scheduler_bridge"

    def ready(self) -> None:
        from budgets.accounts import accounts_reassigned
        from scheduler_bridge.reassignment import move_jobs

        accounts_reassigned.connect(move_jobs)
