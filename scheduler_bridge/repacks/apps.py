from django.apps import AppConfig


class RepacksConfig(AppConfig):
    name = "scheduler_bridge.repacks"

    def ready(self) -> None:
        from people.inbox import register
        from scheduler_bridge.repacks.inbox import awaiting_approval

        register(awaiting_approval)
